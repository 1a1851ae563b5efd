package workload

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"dodo/deploy/kube"
)

const (
	// SteadyAfter is how long a pod with no real check must stay up before it counts as good.
	SteadyAfter = 5 * time.Second
	// hopelessAfter covers the kubelet's first three restarts, which come at once, after 10 s and after 30 s.
	hopelessAfter = 40 * time.Second
)

// crashes follows the new pods of a rollout. Kubernetes calls a pod ready whenever
// it happens to be up, and goes on restarting one that never will be.
type crashes map[types.UID]*trouble

// trouble is timed by dodo's clock, as a node's may differ.
type trouble struct {
	// since is when the pod was first seen failing with nothing else to wait for, and from its restarts then.
	since time.Time
	from  int
	// restarted is when its restarts were last seen to rise.
	restarted time.Time
	restarts  int
}

// note takes in how the new pods are doing.
func (c crashes) note(pods []*kube.Summary, now time.Time) {
	for _, s := range pods {
		if s.Pod.Restarts == 0 && !s.Pod.Down {
			delete(c, s.UID)
			continue
		}
		t := c[s.UID]
		if t == nil {
			t = &trouble{}
			c[s.UID] = t
		}
		// Another workload of the app that is still starting may be this one's database.
		waits := slices.ContainsFunc(pods, func(other *kube.Summary) bool {
			return other.Pod.Owner != s.Pod.Owner && !other.Pod.Ready && other.Pod.Restarts == 0 && !other.Pod.Down
		})
		if t.since.IsZero() || waits {
			t.since, t.from = now, s.Pod.Restarts
		}
		if t.restarts != s.Pod.Restarts {
			t.restarted, t.restarts = now, s.Pod.Restarts
		}
	}
}

// unsteady returns a pod that has crashed and has not stayed up since, or nil.
func (c crashes) unsteady(pods []*kube.Summary, now time.Time) *kube.Summary {
	for _, s := range pods {
		if t := c[s.UID]; t != nil && !s.Pod.Checked && (!s.Pod.Ready || now.Sub(t.restarted) < SteadyAfter) {
			return s
		}
	}
	return nil
}

// hopeless returns a pod that keeps crashing, or nil. One that cannot even
// start counts too if the app is down for it, and not while old pods serve.
func (c crashes) hopeless(pods []*kube.Summary, appIsDown bool, now time.Time) *kube.Summary {
	for _, s := range pods {
		t := c[s.UID]
		if t == nil || !s.Pod.Down || now.Sub(t.since) < hopelessAfter {
			continue
		}
		if s.Pod.Restarts > t.from || s.Pod.Restarts == 0 && appIsDown {
			return s
		}
	}
	return nil
}
