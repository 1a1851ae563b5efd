// Package relay brings visitors from the server's address to a cluster that has no address of its own, through that
// cluster's tunnel. It picks the cluster by the name in the TLS hello, and never ends TLS. If another cluster has the
// server's ports 80 and 443, its Traefik is given routes that pass those visitors on to dodo. The cluster that an
// environment has left gets such routes too.
package relay

import (
	"net/netip"
	"slices"
	"sync"

	"dodo/provision/background"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// Service relays.
type Service struct {
	Store        *store.Store
	Clusters     *clusters.Registry
	Domains      *domains.Service
	Certificates *certificates.Service
	// HTTPAddress and HTTPSAddress are where dodo listens for visitors, if no cluster does. Published ports are on
	// the host of the second.
	HTTPAddress, HTTPSAddress string

	sockets sockets
	// visitors counts the open connections, in all and by where they come from.
	visitors background.Tally
	// traefiks has, by address, until when a pod of Traefik's is believed.
	traefiks sync.Map
	// applying is held for each cluster while its forwards are applied.
	applying background.Locks
	// troubles has, by cluster, why its ingress did not answer the last probe, and refusals why it has no forwards.
	troubles, refusals sync.Map
}

// Register has the relay follow all that it depends on.
func (s *Service) Register(engine *task.Engine) {
	engine.OnEnd(func(tx *store.Tx, job task.Job) {
		env, exists := store.Envs.Get(tx, job.Subject)
		if exists && s.concerns(env) || !exists && s.isInUse(tx) {
			tx.AfterCommit(s.Changed)
		}
	})
	// A new environment's portal must be relayed by the end of its job, and the server's address may have changed.
	s.Domains.OnPublish(func(domain string) {
		_ = s.Store.View(func(tx *store.Tx) error { // the end of the next job makes up for a failure
			env, _ := store.EnvOfDomain(tx, domain)
			s.NamesChanged(env)
			return nil
		})
	})
}

// concerns reports whether an environment's visitors may be relayed or forwarded.
func (s *Service) concerns(env store.Env) bool {
	return env.Move.Cluster != "" || s.Clusters.Link(env.Cluster) != nil
}

// NamesChanged has the forwards follow an environment's domains and host names.
func (s *Service) NamesChanged(env store.Env) {
	if s.concerns(env) {
		s.checkForwards()
	}
}

// isInUse reports whether any cluster has an agent, or forwards.
func (s *Service) isInUse(tx *store.Tx) bool {
	return slices.ContainsFunc(store.Clusters.Keys(tx, ""), func(name string) bool {
		return s.Clusters.Link(name) != nil || store.Forwards.Has(tx, name)
	})
}

// Changed opens and closes dodo's own ports at once, and has the clusters' forwards follow.
func (s *Service) Changed() {
	s.updateSockets()
	s.checkForwards()
}

func (s *Service) checkForwards() {
	for _, c := range s.Clusters.All() {
		c.CheckForDrift(target.InfraRepository)
	}
}

// IsRelayed reports whether a cluster's visitors come through its tunnel.
func IsRelayed(c store.Cluster) bool { return c.Agent != nil && len(c.PublicIPs) == 0 }

// isFront reports whether a cluster's own Traefik answers at the server's address.
func (s *Service) isFront(c store.Cluster) bool {
	return c.Agent == nil && !c.Leaving && s.ShareAddress(c, store.Cluster{})
}

// ShareAddress reports whether the names of two clusters' environments lead to one address.
func (s *Service) ShareAddress(a, b store.Cluster) bool {
	others := s.Domains.IngressIPs(b)
	return slices.ContainsFunc(s.Domains.IngressIPs(a), func(ip netip.Addr) bool { return slices.Contains(others, ip) })
}

// relayedTo returns the cluster whose tunnel takes those who ask at the server's address for an environment. For one
// that has moved to another address, that is the cluster which it has left, and which forwards them.
func (s *Service) relayedTo(tx *store.Tx, env store.Env) (store.Cluster, bool) {
	own, _ := store.Clusters.Get(tx, env.Cluster)
	if IsRelayed(own) || !env.Move.HasLeft() {
		return own, IsRelayed(own)
	}
	former, _ := store.Clusters.Get(tx, env.Move.Cluster)
	return former, IsRelayed(former) && !s.ShareAddress(former, own)
}
