package clusters

import (
	"context"

	"dodo/apps/builtin/pages"
	"dodo/deploy/ingress"
	"dodo/provision/background"
	"dodo/store"
)

// A cluster's standby gives the visitors of guarded apps a page while dodo is down. No job waits for it, as the apps
// work without.

// standbyOf has a key for each cluster, so that none can stand in for dodo before another.
func (r *Registry) standbyOf(cluster string) (*ingress.Standby, error) {
	host := ingress.GateHost(r.ServerID)
	dodo, err := r.CertificateFor(host)
	if err != nil {
		return nil, err
	}
	own, err := r.selfSigned(store.Key("cluster", cluster, "standby-certificate"), host)
	if err != nil {
		return nil, err
	}
	return &ingress.Standby{Page: pages.Down(), DodoCertificate: dodo.Chain, Certificate: own.Chain, Key: own.Key}, nil
}

// hasStandby leaves out a cluster that reaches dodo through its agent, which takes connections while dodo is down.
func hasStandby(record store.Cluster) bool {
	return record.Standby != store.NoStandby && (record.Agent == nil || record.AdvertiseURL != "")
}

// OfferStandby gives a cluster a standby, once an app of it is behind the gate.
func (r *Registry) OfferStandby(c *Cluster, access store.Access) error {
	record, _, err := store.Clusters.Read(r.Store, c.Name)
	if err != nil || record.Standby != store.NoStandby || !isBehindGate(access) {
		return err
	}
	// Connecting needs its certificates inside a transaction, where they cannot be made.
	if _, err := r.standbyOf(c.Name); err != nil {
		return err
	}
	defer background.Notify(c.standbyChanged)
	return r.setStandby(c, store.StandbyOnTrial)
}

func (r *Registry) setStandby(c *Cluster, state store.StandbyState) error {
	return r.Store.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, c.Name, func(record *store.Cluster) { record.Standby = state })
		return nil
	})
}

// keepStandby tries the standby's name at the start and after each change, and again for as long as that fails.
func (r *Registry) keepStandby(ctx context.Context, c *Cluster) {
	background.Notify(c.standbyChanged)
	for background.Await(ctx, c.ready) && background.Await(ctx, c.standbyChanged) {
		for pauses := callbackPauses(); ; {
			var settled bool
			err := c.Kube.Do(ctx, func(ctx context.Context) (err error) {
				settled, err = r.tryStandby(ctx, c)
				return err
			})
			if err == nil && settled || !background.Sleep(ctx, pauses.NextBackOff()) {
				break
			}
		}
	}
}

// tryStandby has guarded apps use the standby's name only while the ingress reaches dodo by it.
func (r *Registry) tryStandby(ctx context.Context, c *Cluster) (settled bool, err error) {
	record, _, err := store.Clusters.Read(r.Store, c.Name)
	if err != nil || !hasStandby(record) || record.Leaving {
		return true, err
	}
	callback, err := r.UpdateCallback(ctx, c, false)
	if err != nil || !callback.Addr.IsValid() {
		return true, err
	}
	state := store.StandbyOnTrial
	if c.Ingress.ReachesGateByName(ctx) {
		state = store.StandbyInUse
	}
	if state != record.Standby && ctx.Err() == nil {
		if err := r.setStandby(c, state); err != nil {
			return false, err
		}
		_, err = r.UpdateCallback(ctx, c, true)
	}
	return state == store.StandbyInUse, err
}
