package workload

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
)

// Target narrows an app to one of its processes, pods or containers. Each may be left out.
type Target struct{ Process, Pod, Container string }

// webProcess is what a pod with no process counts as, such as one of an older image chart.
const webProcess = "web"

func processOf(p kube.Pod) string { return cmp.Or(p.Process, webProcess) }

func (t Target) fits(p kube.Pod) bool {
	return strings.HasPrefix(p.Name, t.Pod) && (t.Process == "" || t.Process == processOf(p))
}

// containerRun is one run of a container, which has a log of its own.
type containerRun struct {
	pod, container string
	run            int
}

// container is one that has started.
type container struct {
	containerRun
	running bool
	// problem is its pod's.
	problem string
}

// containers lists those of an app that fit a target, the main one first.
func (c *Client) containers(ctx context.Context, ns kube.Namespace, app string, t Target) ([]container, error) {
	pods, err := c.Pods(ctx, ns, app)
	if err != nil {
		return nil, err
	}
	return t.choose(pods)
}

func (t Target) choose(pods []kube.Pod) ([]container, error) {
	// The main workload of a chart is named after the release, and the others add to that.
	slices.SortStableFunc(pods, func(a, b kube.Pod) int {
		return cmp.Or(rank(a)-rank(b), strings.Count(a.Name, "-")-strings.Count(b.Name, "-"))
	})
	var chosen []container
	var all []string
	var lost error
	for _, pod := range pods {
		// A request to its kubelet would only time out.
		if pod.NodeLost && t.fits(pod) {
			lost = errs.Unavailable.Errorf("pod %s: %s", pod.Name, pod.Problem).Hint("bring that machine back")
			continue
		}
		for _, c := range pod.Containers {
			all = append(all, pod.Name+" "+c.Name)
			fits := t.Container == c.Name || t.Container == "" && c.Shown
			if t.fits(pod) && fits && c.Started {
				chosen = append(chosen, container{containerRun{pod.Name, c.Name, c.Restarts}, c.Running, pod.Problem})
			}
		}
	}
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case lost != nil:
		return nil, lost
	case t != Target{} && len(all) > 0:
		return nil, errs.NotFound.Errorf("no started container fits").
			Hint("its pods and containers are: %s", strings.Join(all, ", "))
	}
	return nil, ErrNoPods
}

// rank puts the pods that one would want to look at first.
func rank(p kube.Pod) int {
	switch {
	case p.Finished || p.State == "Terminating":
		return 3
	case processOf(p) != webProcess:
		return 2
	case !p.Ready:
		return 1
	}
	return 0
}
