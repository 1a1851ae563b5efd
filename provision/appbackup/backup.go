package appbackup

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"dodo/apps/backupfile"
	"dodo/deploy/helm"
	"dodo/deploy/volume"
	"dodo/provision/appdata"
	"dodo/provision/clusters"
	"dodo/provision/release"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const backupStep task.Kind[backupArgs] = "app.backup"

type backupArgs struct {
	target.AppRef
	// Stream finds the connection that the backup goes to, while that lasts.
	Stream string `json:"stream"`
}

// backUp is one step, so that whatever ends it, a crash included, starts the app again.
func (s *Service) backUp(ctx context.Context, run *task.Run, args backupArgs) error {
	return s.whileSteady(ctx, run, args.AppRef, func(ctx context.Context, r running) error {
		copyErr := s.copyOut(ctx, r, args.Stream)
		return errors.Join(copyErr, s.resumeAndWait(ctx, r))
	})
}

// whileSteady does work on an app whose data goes with the release that it runs.
func (s *Service) whileSteady(
	ctx context.Context, run *task.Run, args target.AppRef, work func(context.Context, running) error,
) error {
	app, err := s.Releases.Current(args)
	if err != nil {
		return err
	}
	record, syncFirst := app.Record, "fix that first with: ssh dodo env sync "+args.Env
	if !record.DataAllows(store.DataRun) {
		return appdata.MissingError(app.Target, record)
	}
	if !record.DataAllows(store.DataBackUp) {
		return errs.Conflict.
			Errorf("%s has restored data, and the release that goes with it has not started", args.App).
			Hint("%s", syncFirst)
	}
	return s.Releases.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		objects, err := c.Helm.Installed(ctx, app.Namespace(), args.App, record.Patches(), record.Release)
		if errors.Is(err, helm.ErrNotDeployed) {
			return errs.Conflict.Errorf("%w", err).Hint("%s", syncFirst)
		}
		if err != nil {
			return err
		}
		return work(ctx, running{Subject: app, run: run, cluster: c, objects: objects})
	})
}

func (s *Service) resumeAndWait(ctx context.Context, r running) error {
	ctx, cancel := release.WithReadyTimeout(ctx, r.run)
	defer cancel()
	if err := r.resume(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if err := r.objects.Scale(ctx, release.Progress(r.run, s.Loader.Redactor(ctx, r.Target, r.Record))); err != nil {
		return err
	}
	r.run.Note("")
	return nil
}

// copyOut leaves the app paused, if it has volumes.
func (s *Service) copyOut(ctx context.Context, r running, streamID string) error {
	found, _ := s.streams.Load(streamID)
	to, ok := found.(*stream)
	if !ok {
		return errNoReader
	}
	return to.writeOnce(func() error { return s.copyTo(ctx, r, to) })
}

func (s *Service) copyTo(ctx context.Context, r running, to *stream) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(to.ctx, func() { cancel(errNoReader) })()

	backup, err := s.describe(ctx, r)
	if err != nil {
		return err
	}
	if to.withImage {
		backup.Image = r.Record.Applied.KeptImage
	}
	if err := s.writeBackup(ctx, r, WithStallTimeout(ctx, to.w), backup); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	return to.w.Close()
}

// pauseForCopy does nothing for an app that has no volumes.
func pauseForCopy(ctx context.Context, r running, volumes []backupfile.Volume) (*volume.Mover, error) {
	if len(volumes) == 0 {
		return nil, nil
	}
	ctx, cancel := release.WithReadyTimeout(ctx, r.run)
	defer cancel()
	deployed, err := r.cluster.Helm.Deployed(ctx, r.Namespace(), r.Ref.App)
	if err != nil {
		return nil, err
	}
	if err := r.pause(ctx); err != nil {
		return nil, err
	}
	var claims []string
	for _, v := range volumes {
		claims = append(claims, v.Name)
	}
	return r.startMover(ctx, deployed, claims)
}

// writeBackup pauses the app only once all but its volumes is written.
func (s *Service) writeBackup(ctx context.Context, r running, to io.Writer, backup backupfile.Backup) error {
	out := bufio.NewWriterSize(to, 256<<10)
	w, err := backupfile.NewWriter(out, backup)
	if err != nil {
		return err
	}
	if err := s.writeImage(r, w, backup.Image); err != nil {
		return err
	}
	mover, err := pauseForCopy(ctx, r, backup.Volumes)
	if err != nil {
		return err
	}
	for _, v := range backup.Volumes {
		r.run.Await("copying "+v.Name, false)
		err := mover.Read(ctx, v.Name, func(h *tar.Header, content io.Reader) error {
			return w.Add(v.Name, h, content)
		})
		if err != nil {
			return err
		}
	}
	if err := w.Finish(); err != nil {
		return err
	}
	return out.Flush()
}

// describe gathers what runs now, which is what the data goes with.
func (s *Service) describe(ctx context.Context, r running) (backupfile.Backup, error) {
	b, err := s.describeFiles(ctx, r.Target, r.Record)
	if err != nil {
		return b, err
	}
	made, err := r.cluster.Helm.ChartSecrets(ctx, r.Namespace(), b.App)
	if err != nil {
		return b, err
	}
	for _, secret := range made {
		b.ChartSecrets = append(b.ChartSecrets, backupfile.ChartSecret(secret))
	}
	volumes, err := r.cluster.Volumes.List(ctx, r.Namespace(), b.App)
	if err != nil {
		return b, err
	}
	for _, v := range volumes {
		b.Volumes = append(b.Volumes, backupfile.Volume(v))
	}
	return b, nil
}

// describeFiles returns a backup with the applied revision's file, chart and secrets.
func (s *Service) describeFiles(ctx context.Context, at target.Target, record store.App) (backupfile.Backup, error) {
	b := backupfile.Backup{
		App: record.Name, Domain: at.Domains()[0], Created: time.Now().UTC(),
		Secrets: map[string][]byte{}, HelmNumbers: record.Applied.HelmNumbers,
	}
	a, err := s.Loader.Load(ctx, at, record.Name, record.Applied)
	if err != nil {
		return b, err
	}
	b.Chart = a.Chart.Archive
	tree, err := s.Loader.TreeOf(at, record.Applied)
	if err != nil {
		return b, err
	}
	b.File, err = tree.Read(a.Path)
	if err != nil {
		return b, err
	}
	v, err := secretfile.Open(s.Store, at)
	if err != nil {
		return b, err
	}
	for _, name := range record.Applied.Secrets {
		b.Secrets[name], err = v.Read(tree, name)
		if err != nil {
			return b, err
		}
	}
	return b, nil
}
