package volume

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/remotecommand"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/deploy/volume/busybox"
	"dodo/deploy/workload"
	"dodo/store"
	"dodo/store/util/guard"
	"dodo/store/util/text"
)

// Mover is the pods through which some volumes are copied.
type Mover struct {
	conn *kube.Conn
	ns   kube.Namespace
	pods map[string]string // by claim
}

// moverLabel is apart from every app's, as no app's name has a dot.
func moverLabel(app string) string { return app + ".mover" }

// MoverRequest names claims of an app's release.
type MoverRequest struct {
	Release *manifest.Manifest
	App     string
	Claims  []string
	// ResticImage or RsyncImage, if there is one, takes the place of busybox.
	ResticImage, RsyncImage string
	// Near, with rsync, names an app on whose node new volumes should be.
	Near string
}

// StartMover mounts claims, beside any pods that have them. The caller must call StopMover, even after an error.
func (c *Client) StartMover(ctx context.Context, req MoverRequest, progress kube.Progress) (*Mover, error) {
	ns, app := req.Release.Namespace, req.App
	if err := c.StopMover(ctx, ns, app); err != nil {
		return nil, err
	}
	live, err := c.locate(ctx, ns, app)
	if err != nil {
		return nil, err
	}
	m := &Mover{conn: c.conn, ns: ns, pods: map[string]string{}}
	var configs []any
	for _, group := range live.byNode(place(req.Release, req.Claims, live.unbound)) {
		name := ns.OwnName(app, "mover "+group.claims[0])
		for _, claim := range group.claims {
			m.pods[claim] = name
		}
		pod := moverPod(name, app, group)
		if req.ResticImage != "" {
			runRestic(pod, req.ResticImage, live.sizeOf(group.claims))
		}
		if req.RsyncImage != "" {
			runRsync(pod, req.RsyncImage, req.Near)
		}
		configs = append(configs, pod)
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
	args := []string{"sh", "-ec", "cd " + Root + claim + "\n" + script}
	if err := m.conn.Exec(ctx, m.ns, m.pods[claim], moverContainer, args, streams); err != nil {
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
