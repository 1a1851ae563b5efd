package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Restart replaces an app's pods, and waits until the new ones are ready. A
// second call with the same mark only waits.
func (c *Client) Restart(
	ctx context.Context, ns kube.Namespace, app, mark string, release []store.Object, progress kube.Progress,
) error {
	w, err := NewWaiter(ctx, c.conn, ns, app, progress)
	if err != nil {
		return err
	}
	w.FailFast = true
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"dodo/restarted":%q}}}}}`, mark)
	// Under a manager of its own, the mark is neither drift nor undone by the next apply.
	options := metav1.PatchOptions{FieldManager: "dodo-restart"}
	var rolling []kube.Applied
	for _, o := range release {
		if !object.IsRestartable(o.Kind) {
			continue
		}
		mapping, err := c.conn.Discovery.Mapping(ctx, object.KindOf(o))
		if err != nil {
			return err
		}
		live, err := c.conn.Admin.Resource(mapping, o.Namespace).
			Patch(ctx, o.Name, types.MergePatchType, patch, options)
		if err != nil {
			return kube.ObjectError(o, err)
		}
		rolling = append(rolling, kube.Applied{Object: o, Resource: mapping.Resource, State: kube.Summarize(live)})
	}
	if len(rolling) == 0 {
		return errs.Conflict.Errorf("%s has no Deployment, StatefulSet or DaemonSet to restart", app)
	}
	return w.Until(ctx, rolling, IsReady)
}

// AwaitStopped waits until none of an app's pods runs.
func (c *Client) AwaitStopped(ctx context.Context, ns kube.Namespace, app string, progress kube.Progress) error {
	changes, stop := c.conn.Watches.Subscribe(ns, app)
	defer stop()
	stuck := time.After(time.Minute) // twice a pod's usual grace
	for {
		pods, err := c.Pods(ctx, ns, app)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(pods, func(p kube.Pod) bool { return !p.Finished && p.Controlled })
		if i < 0 {
			return nil
		}
		if pod := pods[i]; pod.NodeLost {
			progress(fmt.Sprintf("pod %s cannot be stopped: %s", pod.Name, pod.Problem), true)
		} else {
			progress(fmt.Sprintf("pod %s has not stopped yet", pod.Name), stuck == nil)
		}
		select {
		case <-changes:
		case <-stuck:
			stuck = nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// ReplaceStuckPods deletes the pods of an app's StatefulSets that are not ready. A StatefulSet
// waits for such a pod for ever, even once its template has been rolled back.
func (c *Client) ReplaceStuckPods(ctx context.Context, ns kube.Namespace, app string, release []kube.Applied) error {
	sets := slices.DeleteFunc(slices.Clone(release), func(a kube.Applied) bool { return a.Kind != "StatefulSet" })
	if len(sets) == 0 {
		return nil
	}
	w, err := NewWaiter(ctx, c.conn, ns, app, func(string, bool) {})
	if err != nil {
		return err
	}
	// Before then, its controller would make the same pod again.
	if err := w.Until(ctx, sets, func(s *kube.Summary) bool { return s.Observed }); err != nil {
		return err
	}
	pods, err := c.Pods(ctx, ns, app)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		ofSet := slices.ContainsFunc(sets, func(set kube.Applied) bool { return set.State.UID == pod.Owner })
		if pod.Ready || !ofSet {
			continue
		}
		err := c.conn.Admin.Core.Pods(ns.Name()).Delete(ctx, pod.Name, metav1.DeleteOptions{})
		if err != nil && !kube.IsGone(err) {
			return err
		}
	}
	return nil
}

// AwaitReplaced waits until the pods that a rollout has replaced are gone. It asks the API server, as the watch on pods
// may lag behind the one that has seen the rollout end.
func (c *Client) AwaitReplaced(ctx context.Context, ns kube.Namespace, app string, progress kube.Progress) error {
	list, err := c.conn.Admin.Core.Pods(ns.Name()).List(ctx, kube.OfApp(app))
	if err != nil {
		return err
	}
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil {
			continue
		}
		progress(fmt.Sprintf("pod %s is finishing its work", pod.Name), false)
		// One on a node that is lost never goes.
		grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		waiting, cancel := context.WithTimeout(ctx, grace+time.Minute)
		err := c.conn.AwaitGone(waiting,
			store.Object{APIVersion: "v1", Kind: "Pod", Namespace: ns.Name(), Name: pod.Name}, nil)
		isLate := waiting.Err() != nil && ctx.Err() == nil
		cancel()
		if err != nil && !isLate {
			return err
		}
	}
	return nil
}

// AwaitServers waits until so many of an app's workloads have a pod that is ready. That is sooner than a rollout ends.
// It gives up if the cluster refuses to make a pod, as it does when the quota is used up.
func (c *Client) AwaitServers(
	ctx context.Context, ns kube.Namespace, app string, release []store.Object, count int, progress kube.Progress,
) error {
	return c.conn.AwaitPods(ctx, ns, app, func(pods []*kube.Summary) (bool, error) {
		serving := map[types.UID]bool{}
		for _, s := range pods {
			if s.Pod.Ready && s.Pod.Controlled && !s.Pod.OfJob {
				serving[s.Pod.Owner] = true
			} else if s.Pod.Problem != "" && !s.Pod.OfJob {
				progress(fmt.Sprintf("pod %s: %s", s.Name, text.Line(s.Pod.Problem)), true)
			}
		}
		for _, o := range release {
			if o.Kind != "Deployment" || len(serving) >= count {
				continue
			}
			if state, _ := c.conn.Watches.Lookup(ctx, o); state != nil && state.Problem != "" {
				return false, errs.Limit.Errorf("%s: %s", o, text.Line(state.Problem))
			}
		}
		return len(serving) >= count, nil
	})
}
