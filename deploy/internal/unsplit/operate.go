package unsplit

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"dodo/store"
)

func isRestartable(kind string) bool {
	return kind == "Deployment" || kind == "StatefulSet" || kind == "DaemonSet"
}

// Restart replaces an app's pods, and waits until the new ones are ready. A
// second call with the same mark only waits.
func (c *Cluster) Restart(ctx context.Context, space Space, app, mark string, release []store.Object, progress Progress) error {
	w, err := c.newWaiter(ctx, space, app, progress)
	if err != nil {
		return err
	}
	w.failFast = true
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"dodo/restarted":%q}}}}}`, mark)
	var rolling []applied
	for _, o := range release {
		if !isRestartable(o.Kind) {
			continue
		}
		mapping, err := c.api.mapping(ctx, kindOf(o))
		if err != nil {
			return err
		}
		// Under a manager of its own, the mark is neither drift nor undone by the next apply.
		live, err := c.admin.resource(mapping, o.Namespace).Patch(ctx, o.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "dodo-restart"})
		if err != nil {
			return objectError(o, err)
		}
		rolling = append(rolling, applied{o, mapping.Resource, summarize(live)})
	}
	if len(rolling) == 0 {
		return fmt.Errorf("%s has no Deployment, StatefulSet or DaemonSet to restart", app)
	}
	return w.until(ctx, rolling, isReady)
}

// AwaitStopped waits until none of an app's pods runs.
func (c *Cluster) AwaitStopped(ctx context.Context, space Space, app string, progress Progress) error {
	changes, stop := c.Changes(space, app)
	defer stop()
	stuck := time.After(time.Minute) // twice a pod's usual grace
	for {
		pods, err := c.Pods(ctx, space, app)
		i := slices.IndexFunc(pods, func(p Pod) bool { return !p.finished && p.controlled })
		if err != nil || i < 0 {
			return err
		}
		progress(fmt.Sprintf("pod %s has not stopped yet", pods[i].Name), stuck == nil)
		select {
		case <-changes:
		case <-stuck:
			stuck = nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// replaceStuckPods deletes the pods of an app's StatefulSets that are not ready. A StatefulSet
// waits for such a pod for ever, even once its template has been rolled back.
func (c *Cluster) replaceStuckPods(ctx context.Context, space Space, app string, release []applied) error {
	sets := slices.DeleteFunc(slices.Clone(release), func(a applied) bool { return a.Kind != "StatefulSet" })
	if len(sets) == 0 {
		return nil
	}
	w, err := c.newWaiter(ctx, space, app, func(string, bool) {})
	if err != nil {
		return err
	}
	// Before then, its controller would make the same pod again.
	if err := w.until(ctx, sets, func(s *seen) bool { return s.observed }); err != nil {
		return err
	}
	pods, err := c.Pods(ctx, space, app)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.Ready || !slices.ContainsFunc(sets, func(set applied) bool { return set.state.UID == pod.owner }) {
			continue
		}
		if err := c.admin.core.Pods(space.Namespace()).Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil && !isGone(err) {
			return err
		}
	}
	return nil
}
