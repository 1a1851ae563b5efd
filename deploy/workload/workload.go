// Package workload looks after an app's pods: how they are doing and why, their logs, commands in them,
// restarts, and the wait for a rollout.
package workload

import (
	"context"
	"slices"
	"strings"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
)

// ErrNoPods means that an app has nothing running.
var ErrNoPods error = errs.Conflict.Errorf("it has no running pod")

// Client reaches the pods of one cluster.
type Client struct{ conn *kube.Conn }

// New returns a Client.
func New(conn *kube.Conn) *Client { return &Client{conn: conn} }

// Pods returns an app's pods or, with no app, all those of the namespace.
func (c *Client) Pods(ctx context.Context, ns kube.Namespace, app string) ([]kube.Pod, error) {
	summaries, err := c.conn.Pods(ctx, ns, app)
	if err != nil {
		return nil, err
	}
	var pods []kube.Pod
	for _, s := range summaries {
		pods = append(pods, *s.Pod)
	}
	slices.SortFunc(pods, func(a, b kube.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods, nil
}
