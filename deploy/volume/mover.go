package volume

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/volume/busybox"
	"dodo/deploy/workload"
	"dodo/store"
	"dodo/store/util/guard"
	"dodo/store/util/text"
)

// moverImage is what the scripts of package busybox are written for.
const moverImage = "busybox:1.35"

// Mover is one pod for each of some volumes, through which they are copied.
type Mover struct {
	conn *kube.Conn
	ns   kube.Namespace
	pods map[string]string // by claim
}

// moverLabel is apart from every app's, as no app's name has a dot.
func moverLabel(app string) string { return app + ".mover" }

// StartMover mounts the claims. The caller must call StopMover, even after an error.
func (c *Client) StartMover(
	ctx context.Context, ns kube.Namespace, app string, claims []string, progress kube.Progress,
) (*Mover, error) {
	if err := c.StopMover(ctx, ns, app); err != nil {
		return nil, err
	}
	m := &Mover{conn: c.conn, ns: ns, pods: map[string]string{}}
	var configs []any
	for _, claim := range claims {
		m.pods[claim] = ns.OwnName(app, "mover "+claim)
		configs = append(configs, coreac.Pod(m.pods[claim], ns.Name()).WithSpec(moverSpec(claim)))
	}
	waiter, err := workload.NewWaiter(ctx, c.conn, ns, moverLabel(app), progress)
	if err != nil {
		return nil, err
	}
	pods, err := apply.AsAdmin(c.conn, ns, moverLabel(app)).Apply(ctx, object.FromConfigs(configs...))
	if err != nil {
		return nil, err
	}
	return m, waiter.Until(ctx, pods, workload.IsReady)
}

// moverSpec runs as root, to read and restore any owner's files.
func moverSpec(claim string) *coreac.PodSpecApplyConfiguration {
	resources := coreac.ResourceRequirements().
		WithRequests(corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("1m"),
			corev1.ResourceMemory: resource.MustParse("8Mi"),
		}).
		WithLimits(corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")})
	container := coreac.Container().WithName("mover").WithImage(moverImage).
		WithCommand("sleep", "86400").
		WithWorkingDir("/data").
		WithVolumeMounts(coreac.VolumeMount().WithName("data").WithMountPath("/data")).
		WithResources(resources)
	data := coreac.Volume().WithName("data").
		WithPersistentVolumeClaim(coreac.PersistentVolumeClaimVolumeSource().WithClaimName(claim))
	return coreac.PodSpec().
		WithRestartPolicy(corev1.RestartPolicyNever).
		WithAutomountServiceAccountToken(false).
		WithTerminationGracePeriodSeconds(0).
		WithActiveDeadlineSeconds(int64((24 * time.Hour).Seconds())).
		WithVolumes(data).
		WithContainers(container)
}

// StopMover removes the pods of StartMover, also those that a crash left.
func (c *Client) StopMover(ctx context.Context, ns kube.Namespace, app string) error {
	list, err := c.conn.Admin.Core.Pods(ns.Name()).List(ctx, kube.OfApp(moverLabel(app)))
	if err != nil {
		return err
	}
	for _, item := range list.Items {
		pod := store.Object{APIVersion: "v1", Kind: "Pod", Namespace: ns.Name(), Name: item.Name}
		if err := apply.AsAdmin(c.conn, ns, app).Delete(ctx, pod); err != nil {
			return err
		}
		if err := c.conn.AwaitGone(ctx, pod, nil); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mover) run(ctx context.Context, claim, script string, stdin io.Reader, stdout io.Writer) error {
	var stderr text.Head
	streams := remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &stderr}
	if err := m.conn.Exec(ctx, m.ns, m.pods[claim], "mover", []string{"sh", "-ec", script}, streams); err != nil {
		return fmt.Errorf("volume %s: %w: %s", claim, err, text.FirstLine(string(stderr)))
	}
	return nil
}

// Read calls each with every entry of a volume. Names are relative, and "./" is its root.
func (m *Mover) Read(ctx context.Context, claim string, each func(*tar.Header, io.Reader) error) error {
	out, in := io.Pipe()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return in.CloseWithError(m.run(ctx, claim, busybox.PackScript, nil, in))
	})
	group.Go(func() (err error) {
		defer func() { _ = out.CloseWithError(err) }()
		defer guard.Catch(&err)
		err = busybox.ReadPacked(out, each)
		if errors.Is(err, busybox.ErrCutOff) {
			return fmt.Errorf("volume %s: %w", claim, err)
		}
		return err
	})
	return group.Wait()
}

// Stage unpacks what fill writes beside a volume's content, which it leaves as it is.
func (m *Mover) Stage(ctx context.Context, claim string, fill func(*busybox.Unpacker) error) error {
	out, in := io.Pipe()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := writeEntries(in, fill)
		_ = in.CloseWithError(err)
		if errors.Is(err, io.ErrClosedPipe) {
			return nil // the other side has the cause
		}
		return err
	})
	group.Go(func() error {
		defer func() { _ = out.Close() }()
		return m.run(ctx, claim, busybox.UnpackScript, out, io.Discard)
	})
	return group.Wait()
}

func writeEntries(to io.Writer, fill func(*busybox.Unpacker) error) error {
	entries := busybox.NewUnpacker(to)
	if err := fill(entries); err != nil {
		return err
	}
	return entries.Close()
}

// Unstage frees the room that Stage took, where it can. The next Stage does so too.
func (m *Mover) Unstage(ctx context.Context) {
	for claim := range m.pods {
		_ = m.run(ctx, claim, busybox.UnstageScript, nil, io.Discard)
	}
}

// Swap replaces a volume's content with what was staged.
func (m *Mover) Swap(ctx context.Context, claim string) error {
	return m.run(ctx, claim, busybox.SwapScript, nil, io.Discard)
}
