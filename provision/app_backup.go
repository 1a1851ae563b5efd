package provision

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"dodo/apps"
	"dodo/deploy/apply"
	"dodo/deploy/helm"
	"dodo/deploy/volume"
	"dodo/provision/task"
	"dodo/store"
)

const backupStep task.Kind[backupArgs] = "app.backup"

const (
	// stallTimeout ends a backup whose reader has stopped, as it takes room on the disk meanwhile.
	stallTimeout = 2 * time.Minute
	// resumeTimeout bounds starting an app again after its job was cut short.
	resumeTimeout = 5 * time.Second
)

type backupArgs struct {
	appRef
	// Stream finds the connection that the backup goes to, while that lasts.
	Stream string `json:"stream"`
}

type stream struct {
	ctx context.Context
	// w is closed once it has the whole backup.
	w io.WriteCloser
}

// BackUpApp starts the job that writes a backup of an app to w, until ctx ends. The job
// does not wait for w. Once it has ended, the caller must call finish, which does.
func (a *Actor) BackUpApp(ctx context.Context, env, name string, w io.Writer, opts Options) (
	job Job, finish func() error, err error,
) {
	pipe, err := newDiskPipe(a.outgoing(), spareRoom)
	if err != nil {
		return job, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	id, drained := rand.Text(), make(chan error, 1)
	a.streams.Store(id, stream{ctx, pipe})
	go func() {
		defer a.streams.Delete(id)
		defer cancel()
		drained <- pipe.drain(impatientWriter{ctx, w})
	}()
	job, err = a.operate(env, name, "Back up", opts, func(ref appRef) *task.Task { return backupTask(ref, id) })
	if err != nil {
		pipe.Abort()
		return job, nil, err
	}
	return job, func() error {
		pipe.Abort()
		return <-drained
	}, nil
}

func backupTask(ref appRef, stream string) *task.Task {
	return backupStep.Step("Pause it, copy its volumes, and start it again", backupArgs{ref, stream})
}

var errNoReader = errors.New("the connection that asked for the backup is gone; ask for it again")

// backUp is one step, so that whatever ends it, a crash included, starts the app again.
func (s *Service) backUp(ctx context.Context, run *task.Run, args backupArgs) error {
	at, record, err := s.current(args.appRef)
	if err != nil {
		return err
	} else if record.Held {
		return heldError(args.Env, record)
	} else if record.Refilled {
		return fmt.Errorf("%s has restored data, and the release that goes with it has not started; mend that first with: ssh dodo env sync %s", args.App, args.Env)
	}
	return s.onCluster(ctx, run, at, func(ctx context.Context, c *cluster) error {
		release, err := c.Helm.Installed(ctx, at.space(), args.App, record.Applied.Patches, record.Release)
		if errors.Is(err, helm.ErrNotDeployed) {
			return fmt.Errorf("%w; mend that first with: ssh dodo env sync %s", err, args.Env)
		} else if err != nil {
			return err
		}
		// A second attempt could only append to half an archive.
		found, _ := s.streams.LoadAndDelete(args.Stream)
		copyErr := errNoReader
		if to, ok := found.(stream); ok {
			copyErr = s.writeBackup(ctx, run, c, at, record, release, to)
		}
		ready, cancel := withinReason(ctx, run)
		defer cancel()
		return errors.Join(copyErr, resume(ready, run, c, at, args.App, release, s.secretsOf(ctx, at, record)))
	})
}

// resume starts a paused app even if ctx has ended, and otherwise waits until it is ready.
func resume(ctx context.Context, run *task.Run, c *cluster, at site, app string, release apply.Set, hide redactor) error {
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
	defer cancel()
	if err := errors.Join(release.Scale(brief, nil), c.Volumes.StopMover(brief, at.space(), app)); err != nil || ctx.Err() != nil {
		return err
	}
	err := release.Scale(ctx, hide.progress(run))
	if err == nil {
		run.Note("")
	}
	return err
}

// pause stops an app, so that its volumes hold still.
func pause(ctx context.Context, run *task.Run, c *cluster, at site, app string, release apply.Set) error {
	if err := release.Stopped().Scale(ctx, nil); err != nil {
		return err
	}
	return c.Workloads.AwaitStopped(ctx, at.space(), app, run.Await)
}

func (s *Service) writeBackup(ctx context.Context, run *task.Run, c *cluster, at site, record store.App, release apply.Set, to stream) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(to.ctx, func() { cancel(errNoReader) })()
	backup, err := s.describeBackup(ctx, c, at, record)
	if err != nil {
		return err
	}
	var claims []string
	for _, v := range backup.Volumes {
		claims = append(claims, v.Name)
	}
	var mover *volume.Mover
	if len(claims) > 0 {
		bounded, cancel := withinReason(ctx, run)
		defer cancel()
		if err = pause(bounded, run, c, at, record.Name, release); err == nil {
			mover, err = c.Volumes.StartMover(bounded, at.space(), record.Name, claims, run.Await)
		}
		if err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(impatientWriter{ctx, to.w}, 256<<10)
	w, err := apps.NewBackupWriter(out, backup)
	if err == nil {
		err = addVolumes(ctx, run, w, mover, claims)
	}
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return to.w.Close()
}

func addVolumes(ctx context.Context, run *task.Run, w *apps.BackupWriter, mover *volume.Mover, claims []string) error {
	for _, claim := range claims {
		run.Await("copying "+claim, false)
		err := mover.Read(ctx, claim, func(h *tar.Header, content io.Reader) error { return w.Add(claim, h, content) })
		if err != nil {
			return err
		}
	}
	return w.Finish()
}

// describeBackup gathers what runs now, which is what the data goes with.
func (s *Service) describeBackup(ctx context.Context, c *cluster, at site, record store.App) (b apps.Backup, err error) {
	b = apps.Backup{App: record.Name, Domain: at.env.Domain, Created: time.Now().UTC(), Secrets: map[string][]byte{}}
	b.HelmNumbers = record.Applied.HelmNumbers
	a, err := s.loadRevision(ctx, at, record.Name, record.Applied)
	if err != nil {
		return b, err
	}
	tree, err := treeOf(s.repos.Get(at.env.Name), record.Applied)
	if err != nil {
		return b, err
	}
	v, err := s.vault(at.env)
	if b.Chart = a.chart.Archive; err == nil {
		b.File, err = tree.Read(at.appPath(record.Name))
	}
	for i := 0; i < len(record.Applied.Secrets) && err == nil; i++ {
		b.Secrets[record.Applied.Secrets[i]], err = v.read(tree, record.Applied.Secrets[i])
	}
	if err != nil {
		return b, err
	}
	made, err := c.Helm.ChartSecrets(ctx, at.space(), record.Name)
	if err != nil {
		return b, err
	}
	for _, secret := range made {
		b.ChartSecrets = append(b.ChartSecrets, apps.ChartSecret(secret))
	}
	volumes, err := c.Volumes.List(ctx, at.space(), record.Name)
	for _, volume := range volumes {
		b.Volumes = append(b.Volumes, apps.Volume(volume))
	}
	return b, err
}

// impatientWriter gives up on a write that blocks, which SSH's own cannot.
type impatientWriter struct {
	ctx context.Context
	w   io.Writer
}

func (i impatientWriter) Write(p []byte) (int, error) {
	own, written := append([]byte{}, p...), make(chan error, 1)
	go func() {
		_, err := i.w.Write(own)
		written <- err
	}()
	select {
	case err := <-written:
		if store.IsFull(err) {
			return 0, errNoRoom
		}
		if err != nil {
			return 0, errNoReader
		}
		return len(p), nil
	case <-time.After(stallTimeout):
		return 0, fmt.Errorf("nothing has read the backup for %s", stallTimeout)
	case <-i.ctx.Done():
		return 0, context.Cause(i.ctx)
	}
}
