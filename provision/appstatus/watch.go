package appstatus

import (
	"context"

	"golang.org/x/time/rate"

	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
)

// Watch calls changed at once, and whenever a target's apps or jobs may have changed, until ctx ends.
func (s *Service) Watch(ctx context.Context, at target.Target, changed func()) error {
	follower := s.Engine.FollowScope(at.Scope())
	defer follower.Close()
	var objects <-chan struct{}
	if c := s.Clusters.Get(at.Cluster()); c != nil {
		var stop func()
		objects, stop = c.Kube.Watches.Subscribe(clusters.Namespace(at), "")
		defer stop()
	}
	// A rollout is a burst of changes, and nobody reads faster than this.
	pace := rate.NewLimiter(10, 1)
	for {
		if err := pace.Wait(ctx); err != nil {
			return context.Cause(ctx)
		}
		changed()
		select {
		case <-follower.C:
			follower.Changed()
		case <-objects:
		case <-ctx.Done():
		}
	}
}

// PodFollower reports how a target's pods differ from one look to the next.
type PodFollower struct {
	// Changes is ready when there may be something to report. It is nil until a Report has found a cluster.
	Changes <-chan struct{}

	service *Service
	stop    func()
	known   map[string]Pod
}

// FollowPods returns a follower, which the caller must Close.
func (s *Service) FollowPods() *PodFollower { return &PodFollower{service: s} }

// Report calls show with each pod that is new or has changed. One that no longer exists has the state Gone.
func (f *PodFollower) Report(ctx context.Context, at target.Target, show func(Pod)) {
	c := f.service.Clusters.Get(at.Cluster())
	if c == nil {
		return
	}
	if f.Changes == nil {
		f.Changes, f.stop = c.Kube.Watches.Subscribe(clusters.Namespace(at), "")
	}
	var pods []Pod
	err := c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) {
		pods, err = c.Workloads.Pods(ctx, clusters.Namespace(at), "")
		return err
	})
	if err != nil {
		return
	}
	before := f.known
	f.known = map[string]Pod{}
	for _, pod := range pods {
		f.known[pod.Name] = pod
		if !pod.SameAs(before[pod.Name]) {
			show(f.service.withoutSecrets(ctx, at, pod))
		}
		delete(before, pod.Name)
	}
	for _, pod := range before {
		pod.State, pod.Ready, pod.Problem = "Gone", false, ""
		show(pod)
	}
}

func (s *Service) withoutSecrets(ctx context.Context, at target.Target, pod Pod) Pod {
	if pod.Problem != "" {
		record, _, _ := store.Apps.Read(s.Store, at.Ref().AppKey(pod.App))
		pod.Problem = s.Loader.PodRedactor(ctx, at, record).Text(pod.Problem)
	}
	return pod
}

// Close stops following.
func (f *PodFollower) Close() {
	if f.stop != nil {
		f.stop()
	}
}
