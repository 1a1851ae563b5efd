package envs

import (
	"context"
	"errors"
	"slices"

	"dodo/provision/appstatus"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/store"
)

// Watcher is told what happens in an environment.
type Watcher interface {
	Status(Status)
	Job(jobs.Job)
	// Pod's State is Gone once the pod no longer exists.
	Pod(appstatus.Pod)
}

// Follow reports an environment's status, and then every change to its jobs and pods, until ctx ends or the
// environment is deleted.
func (s *Service) Follow(ctx context.Context, actor *authz.Actor, name string, w Watcher) error {
	env, err := actor.Env(name, store.Read)
	if err != nil {
		return err
	}
	follower := s.Engine.FollowScope(env.ID)
	defer follower.Close()
	status, err := s.Status(ctx, actor, name)
	if err != nil {
		return err
	}
	w.Status(status)
	role, pods := actor.ViewerRole(target.EnvNamed(name)), s.Apps.FollowPods()
	defer pods.Close()
	for {
		pods.Report(ctx, target.OfEnv(env), w.Pod)
		select {
		case <-pods.Changes:
			continue
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-follower.C:
		}
		for _, id := range follower.Changed() {
			if job, err := s.Engine.Get(id); err == nil {
				w.Job(jobs.View(job, role))
			}
		}
		now, err := target.LoadEnv(s.Store, target.RefTo(env))
		if errors.Is(err, target.ErrEnvGone) && len(s.Engine.Unfinished(env.ID)) == 0 && len(follower.C) == 0 {
			return nil
		}
		if err == nil {
			env = now
		}
	}
}

// WatchList calls show with the actor's environments now, and whenever they may have changed, until ctx ends.
func (s *Service) WatchList(ctx context.Context, actor *authz.Actor, show func([]Env)) error {
	watching := actor.While(ctx, func() error {
		list, err := s.List(actor)
		if err != nil {
			return err
		}
		show(list)
		return nil
	})
	<-watching.Done()
	return context.Cause(watching)
}

// WatchStatus does the same for one's status. If no job is under way, its Jobs hold the last.
func (s *Service) WatchStatus(ctx context.Context, actor *authz.Actor, name string, show func(Status)) error {
	env, err := actor.Env(name, store.Read)
	if err != nil {
		return err
	}
	return s.Apps.Watch(ctx, target.OfEnv(env), func() {
		status, err := s.Status(ctx, actor, name)
		if err != nil {
			return // WatchList tells that it is gone
		}
		slices.Reverse(status.Jobs)
		if len(status.Jobs) == 0 {
			status.Jobs, _ = s.Jobs.List(actor, name, 1) // the store was read a moment ago
		}
		show(status)
	})
}
