package workload

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"dodo/deploy/kube"
	"dodo/store"
)

// Health is how an installed app is doing.
type Health struct {
	Ready bool
	// Problem is empty for an app that is ready, or only slow.
	Problem string
	// Unready names a pod that runs and gets no traffic, if there is one.
	Unready string
	Pods    []kube.Pod
}

// Health reads an app's state from the watches. release is what its install returned.
func (c *Client) Health(ctx context.Context, ns kube.Namespace, app string, release []store.Object) (Health, error) {
	pods, err := c.Pods(ctx, ns, app)
	if err != nil {
		return Health{}, err
	}
	h := Health{Ready: true, Pods: pods}
	for _, o := range release {
		if !kube.IsAwaited(o.Kind) {
			continue
		}
		state, err := c.conn.Watches.Lookup(ctx, o)
		if err != nil {
			return h, err
		}
		unused, err := c.conn.Watches.AwaitsFirstPod(ctx, state)
		if err != nil {
			return h, err
		}
		if !unused {
			h.addObject(o, state)
		}
	}
	for _, pod := range pods {
		if pod.State == string(corev1.PodRunning) && !pod.Ready && !pod.OfJob {
			h.Unready = fmt.Sprintf("pod %s does not pass its health check, and gets no traffic", pod.Name)
		}
		if pod.Problem != "" && (!h.Ready || len(release) == 0) {
			h.Problem = fmt.Sprintf("pod %s: %s", pod.Name, pod.Problem)
		}
	}
	return h, nil
}

func (h *Health) addObject(o store.Object, state *kube.Summary) {
	switch {
	case state == nil:
		h.Ready, h.Problem = false, fmt.Sprintf("%s is missing", o)
	case !state.Ready && state.Problem != "":
		h.Ready, h.Problem = false, fmt.Sprintf("%s: %s", o, state.Problem)
	case !state.Ready:
		h.Ready = false
	}
}
