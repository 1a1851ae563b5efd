package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Pods returns an app's pods or, with no app, all those of the namespace. A pod on a node that has gone away looks
// as it last did, so this adds that cause.
func (c *Conn) Pods(ctx context.Context, ns Namespace, app string) ([]*Summary, error) {
	view, err := c.Watches.View(ctx, PodResource)
	if err != nil {
		return nil, err
	}
	nodes, err := c.Watches.View(ctx, nodeResource)
	if err != nil {
		return nil, err
	}
	var lost []string
	for _, item := range nodes.List() {
		if node, ok := item.(*Summary); ok && !node.Ready {
			lost = append(lost, node.Name)
		}
	}
	slices.Sort(lost)
	pods := view.OwnedBy(ns, app)
	if len(lost) > 0 {
		for i, s := range pods {
			explained := *s // the watch's own is shared
			explained.Pod = s.Pod.withLostNodes(lost)
			pods[i] = &explained
		}
	}
	return pods, nil
}

func (p Pod) withLostNodes(lost []string) *Pod {
	switch {
	case p.Finished:
	case slices.Contains(lost, p.Node):
		p.State, p.Ready, p.Down, p.Crashed, p.NodeLost = "NodeLost", false, false, "", true
		p.Problem = fmt.Sprintf("its node %s is down, or cut off from the cluster", p.Node)
	case p.State == corev1.PodReasonUnschedulable:
		p.Problem = fmt.Sprintf("it has no node while %s is down: %s", strings.Join(lost, " or "), p.Problem)
	}
	return &p
}

// AwaitPods calls done with an app's pods now and after each change, until it returns true or an error.
func (c *Conn) AwaitPods(ctx context.Context, ns Namespace, app string, done func([]*Summary) (bool, error)) error {
	changes, stop := c.Watches.Subscribe(ns, app)
	defer stop()
	for {
		pods, err := c.Pods(ctx, ns, app)
		if err != nil {
			return err
		}
		if isDone, err := done(pods); isDone || err != nil {
			return err
		}
		select {
		case <-changes:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
