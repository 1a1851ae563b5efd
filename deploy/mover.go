package deploy

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/store"
	"dodo/store/guard"
	"dodo/store/text"
)

const (
	moverImage = "busybox:1.35"
	staging    = ".dodo-restore"
	// endMark follows a whole archive. One that is cut off between two files
	// would otherwise look whole.
	endMark = "dodo-end-of-volume"
)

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
		return in.CloseWithError(m.run(ctx, claim, "tar -cf - . && printf "+endMark, nil, in))
	})
	group.Go(func() (err error) {
		defer func() { _ = out.CloseWithError(err) }()
		defer guard.Catch(&err)
		for entries := tar.NewReader(out); err == nil; {
			var header *tar.Header
			if header, err = entries.Next(); err == nil && !slices.Contains([]string{staging, "lost+found"}, topOf(header.Name)) {
				err = each(header, entries)
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
		rest, err := io.ReadAll(io.LimitReader(out, 1<<20))
		if err == nil && !bytes.HasSuffix(rest, []byte(endMark)) {
			err = fmt.Errorf("volume %s: the copy was cut off", claim)
		}
		return err
	})
	return group.Wait()
}

func topOf(name string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(name, "./"), "/")
	return top
}

// Stage unpacks what fill writes beside a volume's content, which it leaves as it is.
func (m *Mover) Stage(ctx context.Context, claim string, fill func(*tar.Writer) error) error {
	out, in := io.Pipe()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		entries := tar.NewWriter(in)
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
		// What does not fit must not stay, or the volume would be full.
		script := fmt.Sprintf(`rm -rf %[1]s; mkdir %[1]s; tar -xpf - -C %[1]s || { rm -rf %[1]s; exit 1; }; cat >/dev/null`, staging)
		return m.run(ctx, claim, script, out, io.Discard)
	})
	return group.Wait()
}

// Unstage frees the room that Stage took, where it can. The next Stage does so too.
func (m *Mover) Unstage(ctx context.Context) {
	for claim := range m.pods {
		_ = m.run(ctx, claim, "rm -rf "+staging, nil, io.Discard)
	}
}

// Swap replaces a volume's content with what was staged.
func (m *Mover) Swap(ctx context.Context, claim string) error {
	return m.run(ctx, claim, fmt.Sprintf(`test -d %[1]s
		find . -mindepth 1 -maxdepth 1 ! -name %[1]s ! -name lost+found -exec rm -rf {} +
		chown "$(stat -c %%u:%%g %[1]s)" .; chmod "$(stat -c %%a %[1]s)" .
		find %[1]s -mindepth 1 -maxdepth 1 -exec mv {} . ';'
		rmdir %[1]s`, staging), nil, io.Discard)
}
