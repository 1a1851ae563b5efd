package appbackup

import (
	"context"
	"crypto/rand"
	"io"
	"slices"
	"time"

	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

// stallTimeout ends a backup whose reader has stopped, as it takes room on the disk meanwhile.
const stallTimeout = 2 * time.Minute

var errNoReader = errs.Canceled.Errorf("the connection that asked for the backup is gone").Hint("ask for it again")

// stream is where a backup goes, while ctx lasts.
type stream struct {
	ctx context.Context
	// w is closed once it has the whole backup.
	w io.WriteCloser
	// withImage is false in a backup of all of dodo, which has each image once.
	withImage bool

	// used is set by the first attempt, whose result a later one repeats: it could only append to half an archive.
	used   bool
	result error
}

// writeOnce calls write at the first attempt only.
func (s *stream) writeOnce(write func() error) error {
	if !s.used {
		s.used = true
		s.result = write()
		return s.result
	}
	if s.result == nil {
		return nil
	}
	// With only its text, the cause is not taken for one that may pass.
	return errs.Unavailable.Errorf("the backup was cut off: %v", s.result).Hint("ask for it again")
}

// Tasks returns those of a job that writes a backup of an app to w, and closes w once it is whole. The job finds w
// until ctx ends.
func (s *Service) Tasks(ctx context.Context, at target.Target, app string, w io.WriteCloser) *task.Task {
	return s.tasks(at, app, &stream{ctx: ctx, w: w})
}

func (s *Service) tasks(at target.Target, app string, to *stream) *task.Task {
	id := rand.Text()
	s.streams.Store(id, to)
	context.AfterFunc(to.ctx, func() { s.streams.Delete(id) })
	step := backupStep.Step("Pause it, copy its volumes, and start it again", backupArgs{target.RefToApp(at, app), id})
	return release.Operation("Back up", at, app, step)
}

// Download is a backup on its way to a user. Its job does not wait for the user, so the app's pause is short.
type Download struct {
	// Tasks are those of the job.
	Tasks   *task.Task
	pipe    *diskPipe
	drained chan error
	cancel  context.CancelFunc
}

// StartDownload prepares a backup of an app that goes to w, until ctx ends. The caller must call Finish.
func (s *Service) StartDownload(ctx context.Context, at target.Target, app string, w io.Writer) (*Download, error) {
	pipe, err := newDiskPipe(s.Staging.OutgoingDir(), store.SpareRoom)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	tasks := s.tasks(at, app, &stream{ctx: ctx, w: pipe, withImage: true})
	d := &Download{Tasks: tasks, pipe: pipe, drained: make(chan error, 1), cancel: cancel}
	go func() {
		err := pipe.drain(WithStallTimeout(ctx, w))
		if err != nil {
			cancel()
		}
		d.drained <- err
	}()
	return d, nil
}

// Finish is called once the job has ended, or could not start. It waits until the user has all that was written.
func (d *Download) Finish() error {
	defer d.cancel()
	d.pipe.Abort()
	return <-d.drained
}

// WithStallTimeout returns a writer that gives up on a write that blocks, which SSH's own cannot.
func WithStallTimeout(ctx context.Context, w io.Writer) io.Writer { return stallWriter{ctx, w} }

type stallWriter struct {
	ctx context.Context
	w   io.Writer
}

func (s stallWriter) Write(p []byte) (int, error) {
	own, written := slices.Clone(p), make(chan error, 1)
	go func() {
		_, err := s.w.Write(own)
		written <- err
	}()
	select {
	case err := <-written:
		if store.IsFull(err) {
			return 0, ErrNoRoom
		}
		if err != nil {
			return 0, errNoReader
		}
		return len(p), nil
	case <-time.After(stallTimeout):
		return 0, errs.Canceled.Errorf("nothing has read the backup for %s", stallTimeout)
	case <-s.ctx.Done():
		return 0, context.Cause(s.ctx)
	}
}
