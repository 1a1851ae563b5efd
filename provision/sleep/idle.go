package sleep

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"dodo/deploy/kube"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// failurePause follows a job that has failed to put an app to sleep.
const failurePause = 15 * time.Minute

// Watch has each app that is idle for long enough fall asleep. It runs until ctx ends.
func (s *Service) Watch(ctx context.Context) {
	background.LogError(ctx, s.Store.View(func(tx *store.Tx) error {
		for key, record := range store.Apps.Scan(tx, "") {
			if record.Applied.SleepAfter != 0 {
				env, _ := store.Envs.Get(tx, path.Dir(key))
				s.keepAwake(appKey{target.RefTo(env), record.Name})
			}
		}
		return nil
	}))
	s.awake.Run(ctx, s.look)
}

// look returns the pause before the next, which is a small part of the app's idle time.
func (s *Service) look(ctx context.Context, key appKey) time.Duration {
	app, err := s.Releases.Current(key.ref())
	after := app.Record.Applied.SleepAfter
	if errors.Is(err, target.ErrEnvGone) {
		s.forget(key)
		return 0
	}
	if err == nil && (after == 0 || app.Record.Asleep || app.Record.Applied.Stopped) {
		return 0
	}
	pause := min(max(after/5, time.Second), time.Minute)
	c := s.Clusters.Get(app.Target.Cluster())
	if err != nil || c == nil || !c.IsUsable() || !mayChange(app.Record) ||
		target.IsBusy(s.Engine, app.Target, key.app) {
		return pause
	}
	isIdle := false
	err = c.Kube.Do(ctx, func(ctx context.Context) (err error) {
		isIdle, err = s.isIdle(ctx, c, app)
		return err
	})
	s.edit(key, func(a *activity) {
		if a.problem = ""; err != nil {
			a.problem = err.Error()
		}
	})
	if !isIdle || err != nil {
		return pause
	}
	id, err := s.submit(key, sleepTasks)
	background.LogError(ctx, err)
	if job, _ := s.Engine.Follow(ctx, id, func(task.Job) bool { return true }); job.State == task.Failed {
		s.edit(key, func(a *activity) { a.problem = "job " + id + ": " + text.FirstLine(job.Error) })
		return failurePause
	}
	return pause
}

func mayChange(record store.App) bool { return record.HasRelease() && !record.Applied.AwaitsCode() }

// isIdle reports whether an app that is well has had no visitor for its time, and has nothing under way.
func (s *Service) isIdle(ctx context.Context, c *clusters.Cluster, app release.Subject) (bool, error) {
	key, record := keyOf(app.Ref), app.Record
	if !record.Applied.Access.Private {
		requests, err := c.Ingress.Requests(ctx)
		if err != nil {
			return false, err
		}
		s.edit(key, func(a *activity) {
			if count := requests.Of(app.Namespace(), record.Routes, record.Release); count != a.requests {
				a.requests, a.last = count, time.Now()
			}
		})
	}
	if a := s.activityOf(key); a.open > 0 || time.Since(a.last) < record.Applied.SleepAfter {
		return false, nil
	}
	// Sleep would hide that an app is failing.
	health, err := c.Workloads.Health(ctx, app.Namespace(), key.app, record.Release)
	isRunningJob := func(p kube.Pod) bool { return p.OfJob && !p.Finished }
	if err != nil || !health.Ready || slices.ContainsFunc(health.Pods, isRunningJob) {
		return false, err
	}
	if record.Applied.Access.Private {
		return true, nil
	}
	cluster, _, err := store.Clusters.Read(s.Store, c.Name)
	if err != nil {
		return false, err
	}
	if !cluster.Callback.Addr.IsValid() || cluster.Callback.Problem != "" {
		return false, errs.Unavailable.Errorf("nothing would wake it, as its cluster does not reach dodo").
			Hint("a server admin can see why with: ssh dodo doctor")
	}
	isOpen, err := c.Ingress.HasConnections(ctx, app.Namespace(), key.app)
	return !isOpen, err
}
