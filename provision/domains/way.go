package domains

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"dodo/apps/builtin/certs/precheck"
	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/delegation"
	"dodo/apps/builtin/dns/lookup"
	"dodo/provision/background"
	"dodo/store"
)

// Way is how a domain is connected to dodo.
type Way string

// The ways, as JSON spells them.
const (
	NotConnected Way = "none"
	// ByRecords means that the domain's own DNS host points it here.
	ByRecords Way = "records"
	// ByProvider means that dodo writes its records at that host.
	ByProvider Way = "provider"
	// ByDelegation means that dodo is its name server.
	ByDelegation Way = "delegated"
	// Reserved is for a name that no registrar has, about which nobody is asked.
	Reserved Way = "reserved"
)

// WritesDNS reports whether what dodo puts into the domain's zone is seen, which DNS-01 and wildcards need.
func (w Way) WritesDNS() bool { return w == ByProvider || w == ByDelegation || w == Reserved }

// Phrase ends the sentence "The domain is".
func (w Way) Phrase(provider string) string {
	switch w {
	case ByRecords:
		return "connected by records at its own DNS host"
	case ByProvider:
		return "connected through its provider, " + provider
	case ByDelegation:
		return "delegated to dodo"
	case Reserved:
		return "a reserved name, which needs no connecting"
	}
	return "not connected"
}

// No watch tells of a change at a DNS host or a registrar, so these are the longest pauses between two looks. A domain
// under the base domain gets ten times as long, as there may be thousands.
const (
	unconnectedPause = time.Minute
	connectedPause   = 10 * time.Minute
	maxLooks         = 16
)

// Way returns how a domain was connected at the last look. One under the base domain shares the way of that.
func (s *Service) Way(tx *store.Tx, domain string) Way {
	_, _, hasProvider := s.ProviderOf(tx, domain)
	switch {
	case s.holds(tx, store.Delegated, domain):
		return ByDelegation
	case hasProvider:
		return ByProvider
	case !s.World.Asks(domain):
		return Reserved
	case s.holds(tx, store.Pointed, domain):
		return ByRecords
	}
	return NotConnected
}

// WayOf is Way in a transaction of its own.
func (s *Service) WayOf(domain string) Way {
	way := NotConnected
	_ = s.Store.View(func(tx *store.Tx) error { // in doubt it is not
		way = s.Way(tx, domain)
		return nil
	})
	return way
}

func (s *Service) holds(tx *store.Tx, finding store.Table[bool], domain string) bool {
	own, _ := finding.Get(tx, domain)
	top, _ := finding.Get(tx, s.Registered(domain))
	return own || top
}

// ProviderOf returns the provider of a domain, and the domain for which it was given: this one, or the base domain.
func (s *Service) ProviderOf(tx *store.Tx, domain string) (p store.Provider, givenFor string, ok bool) {
	for _, givenFor := range []string{domain, s.Registered(domain)} {
		if p, ok := store.Providers.Get(tx, givenFor); ok {
			return p, givenFor, true
		}
	}
	return p, "", false
}

// Covered lists a domain and, for the base domain, all under it.
func (s *Service) Covered(tx *store.Tx, domain string) []string {
	return append([]string{domain}, below(tx, domain)...)
}

// OnConnection names a function that hears of each domain whose way or addresses may have changed.
func (s *Service) OnConnection(changed func(domain string)) {
	s.onConnection = append(s.onConnection, changed)
}

// Reconnected tells of such a change to a domain, once tx is committed.
func (s *Service) Reconnected(tx *store.Tx, domain string) {
	covered := s.Covered(tx, domain)
	tx.AfterCommit(func() {
		s.changed.Send()
		for _, domain := range covered {
			s.looks.Add(domain)
			for _, changed := range s.onConnection {
				changed(domain)
			}
		}
	})
}

// NextChange returns a channel that is closed when any domain's way changes or a domain is removed, or after d.
func (s *Service) NextChange(d time.Duration) <-chan struct{} { return s.changed.NextOrAfter(d) }

// LookAt has a domain's way found out soon.
func (s *Service) LookAt(domain string) {
	s.looks.Add(s.Registered(domain))
	s.looks.Add(domain)
}

// WatchWays follows how each domain is connected, until ctx ends.
func (s *Service) WatchWays(ctx context.Context) {
	s.looks.Add(s.Base)
	background.LogError(ctx, s.Store.View(func(tx *store.Tx) error {
		for _, key := range store.Domains.Keys(tx, "") {
			s.looks.Add(store.DomainOfKey(key))
		}
		return nil
	}))
	s.looks.RunAtMost(ctx, maxLooks, s.look)
}

// look returns the pause before the next one.
func (s *Service) look(ctx context.Context, domain string) time.Duration {
	top := s.Registered(domain)
	var env store.Env
	var exists bool
	background.LogError(ctx, s.Store.View(func(tx *store.Tx) error {
		env, exists = store.EnvOfDomain(tx, domain)
		return nil
	}))
	if !s.World.Asks(domain) || domain != s.Base && !exists || domain != top && s.WayOf(top).WritesDNS() {
		return 0
	}
	background.LogError(ctx, s.detect(ctx, domain))
	scale := time.Duration(1)
	if domain != top {
		scale = 10
	}
	if s.WayOf(domain) == NotConnected {
		return background.Patience(env.Created, scale*unconnectedPause)
	}
	return scale * connectedPause
}

// Detect finds out now how a domain is connected.
func (s *Service) Detect(ctx context.Context, domain string) error {
	top := s.Registered(domain)
	if !s.World.Asks(domain) {
		return nil
	}
	if err := s.detect(ctx, top); err != nil || top == domain || s.IsDelegated(top) {
		return err
	}
	return s.detect(ctx, domain)
}

func (s *Service) detect(ctx context.Context, domain string) error {
	delegated := s.findDelegated(ctx, domain)
	pointed := !delegated && s.findPointed(ctx, domain)
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.record(domain, map[store.Table[bool]]bool{store.Delegated: delegated, store.Pointed: pointed})
}

// record writes only findings that are new.
func (s *Service) record(domain string, findings map[store.Table[bool]]bool) error {
	maps.DeleteFunc(findings, func(finding store.Table[bool], now bool) bool {
		before, _, err := finding.Read(s.Store, domain)
		return err == nil && before == now
	})
	if len(findings) == 0 {
		return nil
	}
	return s.Store.Update(func(tx *store.Tx) error {
		if !s.Zones.HasKey(tx, domain) {
			return nil // it is gone, or yet to be made
		}
		for finding, now := range findings {
			finding.Put(tx, domain, now)
		}
		s.Reconnected(tx, domain)
		return nil
	})
}

// findDelegated goes by the parent's word for a domain that has been delegated before, as a LAN's resolver often
// overrides it.
func (s *Service) findDelegated(ctx context.Context, domain string) bool {
	unreached := s.CheckReachable(ctx, domain)
	was, hasBeen, _ := store.Delegated.Read(s.Store, domain) // in doubt it has not
	if unreached == nil || !hasBeen {
		return unreached == nil
	}
	zone, err := s.zoneOf(domain)
	if err != nil {
		return was
	}
	found, err := delegation.Check(ctx, s.World.Resolver, zone)
	if err != nil {
		return was && !errors.Is(unreached, delegation.ErrElsewhere)
	}
	return len(found.Problems) == 0
}

// findPointed reports whether the domain or its wildcard leads here, or any of its names does by way of a proxy.
func (s *Service) findPointed(ctx context.Context, domain string) bool {
	var ingress []netip.Addr
	var was, isReached bool
	var ds *dns.DS
	_ = s.Store.View(func(tx *store.Tx) error { // nothing then leads here
		was, _ = store.Pointed.Get(tx, domain)
		ingress, isReached, ds = s.ingressOf(tx, domain), isReachedIn(tx, domain), s.Zones.DS(tx, domain)
		return nil
	})
	// The addresses are dodo's own answers where a delegation is there, and does not work.
	if ds != nil && delegation.IsReferred(ctx, &s.World, ds) {
		return false
	}
	points, err := PointsAt(ctx, &s.World, domain, ingress)
	return points || isReached || err != nil && was
}

// PointsAt reports whether a domain or its wildcard has one of some addresses.
func PointsAt(ctx context.Context, world *lookup.World, domain string, ips []netip.Addr) (bool, error) {
	for _, host := range []string{"*." + domain, domain} {
		found, err := precheck.FindAddresses(ctx, world, host)
		if err != nil || slices.ContainsFunc(found.IPs, func(ip netip.Addr) bool { return slices.Contains(ips, ip) }) {
			return err == nil, err
		}
	}
	return false, nil
}

// isReachedIn reports whether dodo has fetched its own challenge at any name in a domain.
func isReachedIn(tx *store.Tx, domain string) bool {
	env, ok := store.EnvOfDomain(tx, domain)
	return ok && slices.ContainsFunc(store.Hosts.List(tx, store.Key(env.Name, "")), func(host store.Host) bool {
		return host.Reach == store.ReachHTTP && env.DomainOf(host.Name) == domain
	})
}
