package unsplit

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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/volume/busybox"
	"dodo/store"
	"dodo/store/util/guard"
	"dodo/store/util/text"
)

// moverImage is what the scripts of package volume are written for.
const moverImage = "busybox:1.35"

// Mover is one pod for each of some volumes, through which they are copied.
type Mover struct {
	*Cluster
	space Space
	pods  map[string]string // by claim
}

// moverLabel is apart from every app's, as no app's name has a dot.
func moverLabel(app string) string { return app + ".mover" }

// StartMover mounts the claims. The caller must call StopMover, even after an error.
func (c *Cluster) StartMover(ctx context.Context, space Space, app string, claims []string, progress Progress) (*Mover, error) {
	if err := c.StopMover(ctx, space, app); err != nil {
		return nil, err
	}
	m := &Mover{c, space, map[string]string{}}
	var configs []any
	for _, claim := range claims {
		m.pods[claim] = space.ownName(app, "mover "+claim)
		// It runs as root, to read and restore any owner's files.
		configs = append(configs, coreac.Pod(m.pods[claim], space.Namespace()).WithSpec(coreac.PodSpec().
			WithRestartPolicy(corev1.RestartPolicyNever).WithAutomountServiceAccountToken(false).WithTerminationGracePeriodSeconds(0).
			WithActiveDeadlineSeconds(int64((24 * time.Hour).Seconds())).
			WithVolumes(coreac.Volume().WithName("data").WithPersistentVolumeClaim(coreac.PersistentVolumeClaimVolumeSource().WithClaimName(claim))).
			WithContainers(coreac.Container().WithName("mover").WithImage(moverImage).WithCommand("sleep", "86400").WithWorkingDir("/data").
				WithVolumeMounts(coreac.VolumeMount().WithName("data").WithMountPath("/data")).
				WithResources(coreac.ResourceRequirements().
					WithRequests(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("8Mi")}).
					WithLimits(corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")})))))
	}
	w, err := c.newWaiter(ctx, space, moverLabel(app), progress)
	if err != nil {
		return nil, err
	}
	set := c.own(space, moverLabel(app), configs...)
	pods, err := set.applyAll(ctx, set.objects)
	if err != nil {
		return nil, err
	}
	return m, w.until(ctx, pods, isReady)
}

// StopMover removes the pods of StartMover, also those that a crash left.
func (c *Cluster) StopMover(ctx context.Context, space Space, app string) error {
	list, err := c.admin.core.Pods(space.Namespace()).List(ctx, ofApp(moverLabel(app)))
	for i := 0; err == nil && i < len(list.Items); i++ {
		pod := store.Object{APIVersion: "v1", Kind: "Pod", Namespace: space.Namespace(), Name: list.Items[i].Name}
		if err = c.own(space, app).delete(ctx, pod); err == nil {
			err = c.awaitGone(ctx, pod, func(*unstructured.Unstructured) {})
		}
	}
	return err
}

func (m *Mover) run(ctx context.Context, claim, script string, stdin io.Reader, stdout io.Writer) error {
	var complaint text.Head
	err := m.exec(ctx, m.space, m.pods[claim], "mover", Command{Args: []string{"sh", "-ec", script}, Stdin: stdin, Stdout: stdout, Stderr: &complaint})
	if err != nil {
		return fmt.Errorf("volume %s: %w: %s", claim, err, text.FirstLine(string(complaint)))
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
		entries := busybox.NewUnpacker(in)
		err := fill(entries)
		if err == nil {
			err = entries.Close()
		}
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
