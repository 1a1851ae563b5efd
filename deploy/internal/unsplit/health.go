package unsplit

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"dodo/store"
)

// Health is how an installed app is doing.
type Health struct {
	Ready bool
	// Problem is empty for an app that is ready, or only slow.
	Problem string
	// Unready names a pod that runs and gets no traffic, if there is one.
	Unready string
	Pods    []Pod
}

// Health reads an app's state from the watches. release is what Install returned.
func (c *Cluster) Health(ctx context.Context, space Space, app string, release []store.Object) (h Health, err error) {
	if h.Pods, err = c.Pods(ctx, space, app); err != nil {
		return h, err
	}
	h.Ready = true
	for _, o := range release {
		if !awaited[o.Kind] {
			continue
		}
		s, err := c.lookAt(ctx, o)
		switch {
		case err != nil:
			return h, err
		case s == nil:
			h.Ready, h.Problem = false, fmt.Sprintf("%s is missing", o)
		case !s.ready:
			if h.Ready = false; s.problem != "" {
				h.Problem = fmt.Sprintf("%s: %s", o, s.problem)
			}
		}
	}
	for _, pod := range h.Pods {
		if pod.State == string(corev1.PodRunning) && !pod.Ready && !pod.ofJob {
			h.Unready = fmt.Sprintf("pod %s does not pass its health check, and gets no traffic", pod.Name)
		}
		if pod.Problem != "" && (!h.Ready || len(release) == 0) {
			h.Problem = fmt.Sprintf("pod %s: %s", pod.Name, pod.Problem)
		}
	}
	return h, nil
}

// lookAt returns what the watches know of an object, or nil if it is missing.
func (c *Cluster) lookAt(ctx context.Context, o store.Object) (*seen, error) {
	mapping, err := c.api.mapping(ctx, kindOf(o))
	if err != nil {
		return nil, err
	}
	v, err := c.watches.view(ctx, mapping.Resource)
	if err != nil {
		return nil, err
	}
	return v.get(o.Namespace, o.Name), nil
}
