package relay

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/store"
)

// UpdateForwards gives a cluster the routes for the visitors that reach it, and are meant for another.
func (s *Service) UpdateForwards(ctx context.Context, c *clusters.Cluster) error {
	unlock, err := s.applying.Lock(ctx, c.Name)
	if err != nil {
		return err
	}
	defer unlock()
	var record store.Cluster
	var wanted []ingress.Forward
	var before []store.Object
	err = s.Store.View(func(tx *store.Tx) error {
		record, _ = store.Clusters.Get(tx, c.Name)
		wanted = s.forwardsOf(tx, record)
		before, _ = store.Forwards.Get(tx, c.Name)
		return nil
	})
	s.refusals.Delete(c.Name)
	if err != nil || record.Leaving || len(wanted)+len(before) == 0 {
		return err
	}
	set := c.Ingress.Forwards(wanted)
	// What a crash would leave unrecorded could never be pruned.
	if known := set.Announce(before); len(known) > len(before) {
		if before, err = known, s.recordForwards(c.Name, known); err != nil {
			return err
		}
	}
	now, err := set.Apply(ctx, before)
	if kube.IsRefused(err) || kube.IsUnknownKind(err) {
		s.refusals.Store(c.Name, err)
	}
	if err != nil || slices.Equal(now, before) {
		return err
	}
	return s.recordForwards(c.Name, now)
}

func (s *Service) recordForwards(cluster string, objects []store.Object) error {
	return s.Store.Update(func(tx *store.Tx) error {
		if len(objects) > 0 && store.Clusters.Has(tx, cluster) {
			store.Forwards.Put(tx, cluster, objects)
		} else {
			store.Forwards.Delete(tx, cluster)
		}
		return nil
	})
}

func (s *Service) forwardsOf(tx *store.Tx, c store.Cluster) (list []ingress.Forward) {
	if len(store.Clusters.Keys(tx, "")) < 2 {
		return nil
	}
	isFront := s.isFront(c)
	for _, env := range store.Envs.Scan(tx, "") {
		if env.Cluster == c.Name || env.State == store.EnvDeleting {
			continue
		}
		hasLeft := env.Move.Cluster == c.Name && env.Move.HasLeft() && !env.Move.Routed
		if _, isRelayed := s.relayedTo(tx, env); !hasLeft && (!isFront || !isRelayed) {
			continue
		}
		forward := ingress.Forward{ID: env.ID, Domains: env.Domains(), Hosts: domains.ProvedHosts(tx, env)}
		if hasLeft {
			s.followMove(tx, env, c, &forward)
		}
		list = append(list, forward)
	}
	return list
}

// followMove adds what only the cluster that an environment has left needs.
func (s *Service) followMove(tx *store.Tx, env store.Env, former store.Cluster, forward *ingress.Forward) {
	for _, host := range domains.WantedHosts(tx, env) {
		if store.MayServe(tx, env, host.Name) {
			forward.Served = append(forward.Served, host.Name)
		}
	}
	own, _ := store.Clusters.Get(tx, env.Cluster)
	ips := s.Domains.IngressIPs(own)
	to := ips[max(0, slices.IndexFunc(ips, netip.Addr.Is4))]
	if s.ShareAddress(former, own) || !to.IsGlobalUnicast() {
		return
	}
	forward.To = to
	for _, app := range target.Apps(tx, target.OfEnv(env)) {
		forward.Ports = slices.AppendSeq(forward.Ports, maps.Values(app.Ports))
	}
	slices.Sort(forward.Ports)
}
