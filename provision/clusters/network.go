package clusters

import (
	"context"

	"dodo/deploy/kube"
	"dodo/store"
)

// UpdateNetwork finds out again what a cluster's network is like. If that has changed, isolation and published ports
// follow by themselves.
func (r *Registry) UpdateNetwork(ctx context.Context, c *Cluster) error {
	c.networkMu.Lock()
	defer c.networkMu.Unlock()
	before := c.Kube.Network()
	now, err := c.InspectNetwork(ctx, before)
	if err != nil || now.Equal(before) {
		return err
	}
	err = r.Store.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, c.Name, func(record *store.Cluster) { record.Network = now })
		return nil
	})
	if err != nil {
		return err
	}
	c.Kube.UseNetwork(now)
	c.CheckForDrift(kube.AllEnvs)
	return nil
}
