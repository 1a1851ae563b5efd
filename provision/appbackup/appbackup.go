// Package appbackup copies one app's data out of its cluster and back in: the steps that back it up, as an archive
// or as a snapshot, the one that restores it, and the staging of archives in the data folder. Package backup does the
// same for all of dodo.
package appbackup

import (
	"context"
	"errors"
	"sync"
	"time"

	"dodo/deploy/apply"
	"dodo/deploy/manifest"
	"dodo/deploy/render"
	"dodo/deploy/volume"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/provision/images"
	"dodo/provision/release"
	"dodo/provision/snapshots"
	"dodo/provision/task"
	"dodo/store"
)

// cleanUpTimeout bounds what a step still does after its job was cut short, such as starting the app again.
const cleanUpTimeout = 5 * time.Second

// DefaultResticImage is that of restic's makers.
const DefaultResticImage = volume.DefaultResticImage

// Service runs the package's steps.
type Service struct {
	Store     *store.Store
	Renderer  *render.Pool
	Loader    *appspec.Loader
	Releases  *release.Steps
	Images    *images.Service
	Staging   *Staging
	Snapshots *snapshots.Service
	// ResticImage is that of the pods which back volumes up to a target.
	ResticImage string

	// streams holds, by ID, the connections that wait for a backup.
	streams sync.Map
}

// Register says how the package's steps run.
func (s *Service) Register(engine *task.Engine) {
	backupStep.Handle(engine, s.backUp)
	snapshotStep.Handle(engine, s.snapshot)
	restoreStep.Handle(engine, s.restore)
	engine.OnEnd(s.dropRestored)
}

func cleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
}

// running is an app's release in its cluster.
type running struct {
	release.Subject
	run     *task.Run
	cluster *clusters.Cluster
	objects apply.Set
	// resticImage is set if its volumes go to a target, or come from one.
	resticImage string
}

// pause stops the app, so that its volumes hold still.
func (r running) pause(ctx context.Context) error {
	if err := r.objects.Stopped().Scale(ctx, nil); err != nil {
		return err
	}
	return r.cluster.Workloads.AwaitStopped(ctx, r.Namespace(), r.Ref.App, r.run.Await)
}

// resume starts a paused app even if ctx has ended, and does not wait for it.
func (r running) resume(ctx context.Context) error {
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	return errors.Join(r.objects.Scale(ctx, nil), r.cluster.Volumes.StopMover(ctx, r.Namespace(), r.Ref.App))
}

// startMover starts the pods through which a release's volumes are read and written.
func (r running) startMover(ctx context.Context, of *manifest.Manifest, claims []string) (*volume.Mover, error) {
	ctx, cancel := release.WithReadyTimeout(ctx, r.run)
	defer cancel()
	req := volume.MoverRequest{Release: of, App: r.Ref.App, Claims: claims, ResticImage: r.resticImage}
	return r.cluster.Volumes.StartMover(ctx, req, r.run.Await)
}
