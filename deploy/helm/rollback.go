package helm

import (
	"context"
	"time"

	"helm.sh/helm/v3/pkg/action"

	"dodo/deploy/kube"
	"dodo/deploy/workload"
	"dodo/store"
)

// rollbackTimeout bounds the way back from a failed change.
const rollbackTimeout = 20 * time.Second

// Rollback takes a release whose last change failed back to its last good
// revision, and returns that one's objects; or nil if there is no such thing.
// It runs no hooks and does not wait.
func (c *Client) Rollback(
	ctx context.Context, ns kube.Namespace, name string, patches store.Patches,
) ([]store.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, rollbackTimeout)
	defer cancel()
	op, err := c.open(ctx, ns, name)
	if err != nil {
		return nil, err
	}
	good := op.records.deployed()
	if good == nil || good == op.records.last() {
		return nil, nil
	}
	op.kube.applier.Patches = patches
	back := action.NewRollback(op.config)
	back.Version, back.Wait, back.DisableHooks, back.MaxHistory = good.Version, true, true, maxHistory
	objects, err := op.change(func() error { return back.Run(name) })
	if err != nil {
		return nil, err
	}
	return objects, workload.New(c.conn).ReplaceStuckPods(ctx, ns, name, op.kube.release)
}
