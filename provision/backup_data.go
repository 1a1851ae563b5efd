package provision

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// restartWait is how long an app gets to be ready again, before the next one is paused. Its job goes on waiting.
const restartWait = 30 * time.Second

// volumeCopy is an app's backup in a spool, or why there is none.
type volumeCopy struct {
	envID, spool string
	err          error
}

// copier copies the apps' volumes for one backup of all of dodo.
type copier struct {
	*Service
	author   string
	progress func(string)
	// patience is what is left of the time to wait for apps that are busy. They
	// share it, so that a tenant with many cannot hold the backup for longer.
	patience time.Duration
}

// copyAll backs up the stateful apps one at a time, so that only one is paused.
// Those that are busy come last, which gives their jobs time to end.
func (c *copier) copyAll(ctx context.Context) map[string]volumeCopy {
	type candidate struct {
		env store.Env
		app string
	}
	var idle, busy []candidate
	copies := map[string]volumeCopy{}
	for _, env := range c.allEnvs() {
		records, err := c.appRecords(siteOf(env))
		c.complain(err)
		for _, record := range records {
			switch {
			case env.State == store.EnvDeleting:
			case record.Held:
				copies[store.Key(env.Name, record.Name)] = volumeCopy{envID: env.ID, err: errors.New("it waits for its data")}
			case !record.IsStateful():
			case c.isClaimed(siteOf(env), record.Name):
				busy = append(busy, candidate{env, record.Name})
			default:
				idle = append(idle, candidate{env, record.Name})
			}
		}
	}
	for _, next := range slices.Concat(idle, busy) {
		spool, err := c.copyApp(ctx, next.env, next.app)
		if err != nil {
			err = errors.New(text.Shorten(text.FirstLine(err.Error()), 300))
		}
		copies[store.Key(next.env.Name, next.app)] = volumeCopy{next.env.ID, spool, err}
	}
	return copies
}

func (c *copier) copyApp(ctx context.Context, env store.Env, app string) (spool string, err error) {
	cluster := c.cluster(env.Cluster)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case cluster == nil || !cluster.isUsable():
		return "", errors.New("its cluster cannot be used now")
	case !hasRoom(c.store.Dir(), spareRoom):
		return "", errNoRoom
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from, to := io.Pipe()
	ref, id := appRef{siteRef: siteOf(env).ref(), App: app}, rand.Text()
	c.streams.Store(id, stream{ctx, to})
	defer c.streams.Delete(id)
	var job Job
	err = c.store.Update(func(tx *store.Tx) error {
		job = c.submitAs(tx, c.author, env, operation("Back up", env, ref, backupTask(ref, id)), 0)
		return checkChangeable(c.latest(tx, env), refTo(env))
	})
	if err != nil {
		return "", err
	}
	if err := c.awaitTurn(ctx, job.ID, ref.key()); err != nil {
		_ = c.engine.Cancel(job.ID, c.author) // it may just have ended
		_ = from.Close()
		return "", err
	}
	c.progress(fmt.Sprintf("Pausing %s to copy its volumes", ref.key()))
	failed := make(chan error, 1)
	go func() {
		ended, err := c.engine.Follow(ctx, job.ID, func(task.Job) bool { return cluster.Kube.Unreachable() == nil })
		if err == nil {
			err = cluster.Kube.Unreachable()
		}
		if err == nil && ended.State != task.Done {
			err = errors.New("job " + job.ID + " failed: " + ended.Error)
		}
		failed <- err
		_ = to.CloseWithError(err)
	}()
	spool, _, err = c.spool(env, from)
	_ = from.CloseWithError(err)
	if err == nil {
		// The copy is sound, whether or not the app starts again.
		select {
		case <-failed:
		case <-time.After(restartWait):
		}
		return spool, nil
	}
	// The job's error is the cause if it came first.
	select {
	case cause := <-failed:
		if cause != nil {
			return "", cause
		}
	default:
	}
	return "", err
}

// awaitTurn waits until an app's backup job has begun, while patience lasts.
func (c *copier) awaitTurn(ctx context.Context, id, app string) error {
	// A queued job has a note only if it is behind another.
	job, err := c.engine.Follow(ctx, id, func(job task.Job) bool { return job.State == task.Queued && job.Note == "" })
	if err != nil || job.State != task.Queued {
		return err
	}
	c.progress(fmt.Sprintf("%s is busy; waiting up to %s %s", app, max(c.patience, 0).Round(time.Second), job.Note))
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, c.patience, fmt.Errorf("it was busy for too long, with its copy %s", job.Note))
	defer cancel()
	_, err = c.engine.Follow(ctx, id, func(job task.Job) bool { return job.State == task.Queued })
	c.patience -= time.Since(began)
	return err
}
