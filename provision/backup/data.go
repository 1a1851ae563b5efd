package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"dodo/provision/appbackup"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// dataCopy is an app's staged backup, or why there is none.
type dataCopy struct {
	envID, staged string
	err           error
}

func (s *Service) dropCopies(copies map[string]dataCopy) {
	for _, c := range copies {
		s.Apps.Staging.Drop(c.staged)
	}
}

// copier copies the apps' volumes for one backup of all of dodo.
type copier struct {
	*Service
	author   string
	progress func(string)
	// patience is what is left of the time to wait for apps that are busy. They share it, so that a tenant with many
	// cannot hold the backup for longer.
	patience time.Duration
}

type statefulApp struct {
	env    store.Env
	record store.App
}

func (a statefulApp) key() string { return store.Key(a.env.Name, a.record.Name) }

// copyAll backs up the stateful apps one at a time, so that only one is paused. Those that are busy come last, which
// gives their jobs time to end.
func (c *copier) copyAll(ctx context.Context) (map[string]dataCopy, error) {
	var all, idle, busy []statefulApp
	err := c.Store.View(func(tx *store.Tx) error {
		for _, env := range store.Envs.List(tx, "") {
			for _, record := range target.Apps(tx, target.OfEnv(env)) {
				if env.State != store.EnvDeleting && hasData(record) {
					all = append(all, statefulApp{env, record})
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, app := range all {
		if target.IsBusy(c.Jobs.Engine, target.OfEnv(app.env), app.record.Name) {
			busy = append(busy, app)
		} else {
			idle = append(idle, app)
		}
	}
	copies := map[string]dataCopy{}
	for _, app := range slices.Concat(idle, busy) {
		staged, err := c.copyApp(ctx, app)
		copies[app.key()] = dataCopy{app.env.ID, staged, err}
	}
	return copies, nil
}

func (c *copier) copyApp(ctx context.Context, app statefulApp) (staged string, err error) {
	cluster := c.Clusters.Get(app.env.Cluster)
	switch {
	case !app.record.DataAllows(store.DataRun):
		return "", errors.New("it waits for its data")
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case cluster == nil || !cluster.IsUsable():
		return "", errors.New("its cluster cannot be used now")
	case !store.HasRoom(c.Store.Dir(), store.SpareRoom):
		return "", appbackup.ErrNoRoom
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from, to := io.Pipe()
	job, err := c.startJob(ctx, app, to)
	if err != nil {
		_ = from.Close()
		return "", err
	}
	c.progress(fmt.Sprintf("Pausing %s to copy its volumes", app.key()))
	ended := make(chan error, 1)
	go func() {
		err := c.awaitEnd(ctx, job, cluster)
		ended <- err
		_ = to.CloseWithError(err)
	}()
	staged, _, err = c.Apps.Staging.Add(ctx, app.env, from)
	_ = from.CloseWithError(err)
	if err != nil {
		return "", firstCause(ended, err)
	}
	// The copy is sound, whether or not the app starts again.
	select {
	case <-ended:
	case <-time.After(appbackup.RestartWait):
	}
	return staged, nil
}

// firstCause is the job's error, if that has come already, and otherwise the reader's.
func firstCause(ended <-chan error, readErr error) error {
	select {
	case cause := <-ended:
		if cause != nil {
			return cause
		}
	default:
	}
	return readErr
}

// startJob returns once an app's backup has begun.
func (c *copier) startJob(ctx context.Context, app statefulApp, to io.WriteCloser) (id string, err error) {
	at := target.OfEnv(app.env)
	err = c.Store.Update(func(tx *store.Tx) error {
		if _, err := at.Reload(tx); err != nil {
			return err
		}
		id = c.Jobs.Submit(tx, c.author, jobs.Request{Target: at, Tasks: c.Apps.Tasks(ctx, at, app.record.Name, to)}).ID
		return nil
	})
	if err != nil {
		return "", err
	}
	if err := c.awaitTurn(ctx, id, app.key()); err != nil {
		_ = c.Jobs.Engine.Cancel(id, c.author) // it may just have ended
		return "", err
	}
	return id, nil
}

// awaitTurn waits until a job has begun, while patience lasts.
func (c *copier) awaitTurn(ctx context.Context, id, app string) error {
	// A queued job has a note only if it is behind another.
	job, err := c.Jobs.Engine.Follow(ctx, id, func(job task.Job) bool {
		return job.State == task.Queued && job.Note == ""
	})
	if err != nil || job.State != task.Queued {
		return err
	}
	c.progress(fmt.Sprintf("%s is busy; waiting up to %s %s", app, max(c.patience, 0).Round(time.Second), job.Note))
	began := time.Now()
	tooLong := fmt.Errorf("it was busy for too long, with its copy %s", job.Note)
	ctx, cancel := context.WithTimeoutCause(ctx, c.patience, tooLong)
	defer cancel()
	_, err = c.Jobs.Engine.Follow(ctx, id, func(job task.Job) bool { return job.State == task.Queued })
	c.patience -= time.Since(began)
	return err
}

// awaitEnd returns why a job has not done its work. It does not wait for a cluster that goes away.
func (c *copier) awaitEnd(ctx context.Context, id string, cluster *clusters.Cluster) error {
	job, err := c.Jobs.Engine.Follow(ctx, id, func(task.Job) bool { return cluster.Kube.Unreachable() == nil })
	if err != nil {
		return err
	}
	if err := cluster.Kube.Unreachable(); err != nil {
		return err
	}
	if job.State != task.Done {
		return fmt.Errorf("job %s failed: %s", id, job.Error)
	}
	return nil
}
