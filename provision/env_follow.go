package provision

import (
	"context"
	"errors"

	"golang.org/x/time/rate"

	"dodo/store"
)

// EnvWatcher is told what happens in an environment.
type EnvWatcher interface {
	Status(EnvStatus)
	Job(Job)
	// Pod's State is Gone once the pod no longer exists.
	Pod(Pod)
}

// FollowEnv reports an environment's status, and then every change to its jobs
// and pods, until ctx ends or the environment is deleted.
func (a *Actor) FollowEnv(ctx context.Context, name string, w EnvWatcher) error {
	env, err := a.env(name, store.Read)
	if err != nil {
		return err
	}
	jobs := a.engine.FollowScope(env.ID)
	defer jobs.Close()
	status, err := a.EnvStatus(ctx, name)
	if err != nil {
		return err
	}
	w.Status(status)
	show, pods := a.jobViewer(name), podFollower{known: map[string]Pod{}}
	defer pods.close()
	for {
		pods.report(ctx, a.Service, siteOf(env), w)
		select {
		case <-pods.changes:
		case <-jobs.C:
			for _, id := range jobs.Changed() {
				if job, err := a.engine.Get(id); err == nil {
					w.Job(show(job))
				}
			}
			now, err := a.loadEnv(refTo(env))
			if err == nil {
				env = now
			} else if errors.Is(err, errEnvGone) && len(a.engine.Unfinished(env.ID)) == 0 && len(jobs.C) == 0 {
				return nil
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// watchEnv calls changed at once, and whenever an environment's apps or jobs may have changed, until ctx ends.
func (s *Service) watchEnv(ctx context.Context, env store.Env, changed func()) error {
	jobs := s.engine.FollowScope(env.ID)
	defer jobs.Close()
	var objects <-chan struct{}
	if c := s.cluster(env.Cluster); c != nil {
		var stop func()
		objects, stop = c.Kube.Watches.Subscribe(siteOf(env).space(), "")
		defer stop()
	}
	// A rollout is a burst of changes, and nobody reads faster than this.
	for pace := rate.NewLimiter(10, 1); pace.Wait(ctx) == nil; {
		changed()
		select {
		case <-jobs.C:
			jobs.Changed()
		case <-objects:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

type podFollower struct {
	changes <-chan struct{}
	stop    func()
	known   map[string]Pod
}

func (f *podFollower) report(ctx context.Context, s *Service, at site, w EnvWatcher) {
	c, space := s.cluster(at.cluster), at.space()
	if c == nil {
		return
	}
	if f.changes == nil {
		f.changes, f.stop = c.Kube.Watches.Subscribe(space, "")
	}
	var pods []Pod
	if c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) { pods, err = c.Workloads.Pods(ctx, space, ""); return err }) != nil {
		return
	}
	before := f.known
	f.known = map[string]Pod{}
	for _, pod := range pods {
		if f.known[pod.Name] = pod; !pod.SameAs(before[pod.Name]) {
			if record, _, _ := store.Apps.Read(s.store, at.ref().appKey(pod.App)); pod.Problem != "" {
				pod.Problem = s.podSecretsOf(ctx, at, record).text(pod.Problem)
			}
			w.Pod(pod)
		}
		delete(before, pod.Name)
	}
	for _, pod := range before {
		pod.State, pod.Ready, pod.Problem = "Gone", false, ""
		w.Pod(pod)
	}
}

func (f *podFollower) close() {
	if f.stop != nil {
		f.stop()
	}
}
