package relay

import (
	"context"
	"net"
	"net/netip"
	"time"

	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/tunnel"
	"dodo/store"
)

const (
	// No watch tells what a Traefik makes of the PROXY protocol, so it is asked.
	probePeriod  = time.Minute
	probeTimeout = 10 * time.Second
)

// probeVisitor is from the range for documentation, so no real visitor has it.
var probeVisitor = netip.MustParseAddrPort("192.0.2.77:7")

// Probe finds out whether a cluster's Traefik takes the agent's word for a visitor's address, and records that.
func (s *Service) Probe(ctx context.Context, c *clusters.Cluster) error {
	record, _, err := store.Clusters.Read(s.Store, c.Name)
	if err != nil || !IsRelayed(record) {
		return err
	}
	link := s.Clusters.Link(c.Name)
	if link == nil {
		return nil
	}
	broken := link.Watch()
	state, err := s.findState(ctx, c, record.Agent.Proxy)
	if broken() != nil {
		return nil // that tells nothing of Traefik
	}
	if err != nil {
		s.troubles.Store(c.Name, err)
		return nil
	}
	s.troubles.Delete(c.Name)
	if state == record.Agent.Proxy {
		return nil
	}
	return s.Store.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, c.Name, func(record *store.Cluster) {
			if record.Agent != nil {
				record.Agent.Proxy = state
			}
		})
		return nil
	})
}

func (s *Service) findState(ctx context.Context, c *clusters.Cluster, last store.ProxyState) (store.ProxyState, error) {
	seen, err := s.ask(ctx, c, proxyHeader(probeVisitor))
	if err != nil {
		if _, err := s.ask(ctx, c, nil); err != nil {
			return last, err
		}
		// Traefik may have come back between the two.
		if seen, err = s.ask(ctx, c, proxyHeader(probeVisitor)); err != nil {
			return store.ProxyRefused, nil
		}
	}
	switch {
	case seen == probeVisitor.Addr().String():
		return store.ProxyTrusted, nil
	case seen != "" || last == store.ProxyRefused:
		return store.ProxyIgnored, nil
	}
	return last, nil
}

func (s *Service) ask(ctx context.Context, c *clusters.Cluster, header []byte) (seen string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	stream, err := s.dialAgent(ctx, c.Name, tunnel.Ingress, header)
	if err != nil {
		return "", err
	}
	near, far := net.Pipe()
	go tunnel.Splice(far, stream)
	return c.Ingress.ProbeVisitor(ctx, near)
}

// AwaitTrust probes until a cluster's Traefik trusts its agent, or patience has run out, and returns how it stands.
func (s *Service) AwaitTrust(ctx context.Context, c *clusters.Cluster, patience time.Duration) (Status, error) {
	for deadline := time.Now().Add(patience); ; {
		if err := s.Probe(ctx, c); err != nil {
			return Status{}, err
		}
		status := s.StatusOf(c.Name)
		if status.KeepsAddress || !status.Relayed || time.Now().After(deadline) {
			return status, nil
		}
		if !background.Sleep(ctx, time.Second/2) {
			return status, context.Cause(ctx)
		}
	}
}

// KeepProbing notices a change of a Traefik's settings, until ctx ends.
func (s *Service) KeepProbing(ctx context.Context, c *clusters.Cluster) {
	for background.Sleep(ctx, probePeriod) {
		if s.Clusters.Link(c.Name) != nil && c.IsUsable() {
			background.LogError(ctx, s.Probe(ctx, c))
		}
	}
}
