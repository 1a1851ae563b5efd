package domains

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"dodo/apps/builtin/certs/precheck"
	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/delegation"
	"dodo/apps/builtin/dns/lookup"
	"dodo/store"
	"dodo/store/util/errs"
)

// Connection is how a domain is connected, and what is left to do. Its Problems and Warnings are those of its way; a
// domain that is not connected has those of a delegation.
type Connection struct {
	Delegation
	Way Way `json:"way"`
	// Provider is the DNS host at which dodo writes the records, if it has credentials for one.
	Provider string `json:"provider,omitempty"`
	// AddressRecords are all that the domain's own DNS host needs to have.
	AddressRecords []string `json:"addressRecords"`
	// AddressProblems say what is wrong with them, unless dodo is the name server.
	AddressProblems []string `json:"addressProblems,omitempty"`
	// Rollover says how far the change of the DNSSEC key has got, if one is under way.
	Rollover string `json:"rollover,omitempty"`
}

// AddressRecords spells the records that point a domain, and all names in it, at some addresses.
func AddressRecords(domain string, ips []netip.Addr) []string {
	return slices.Concat(SpellAddresses(domain, ips), SpellAddresses("*."+domain, ips))
}

// AddressRecordsOf spells the simplest such records for one of dodo's domains.
func (s *Service) AddressRecordsOf(tx *store.Tx, domain string) []string {
	return AddressRecords(s.pointedAt(tx, domain), s.ingressOf(tx, domain))
}

// pointedAt returns the domain whose two records cover a domain. Those of the base domain cover all under it that are
// at its address.
func (s *Service) pointedAt(tx *store.Tx, domain string) string {
	top := s.Registered(domain)
	if slices.Equal(s.ingressOf(tx, domain), s.ingressOf(tx, top)) && s.Way(tx, domain) != ByProvider {
		return top
	}
	return domain
}

// SpellAddresses spells those of one name.
func SpellAddresses(name string, ips []netip.Addr) []string {
	return spellAll(dns.Addresses(name+".", ips...))
}

// CheckConnection looks at a domain as the world sees it now.
func (s *Service) CheckConnection(ctx context.Context, domain string) (c Connection, err error) {
	if err := s.Detect(ctx, domain); err != nil {
		return c, err
	}
	c.Delegation, err = s.CheckDelegation(ctx, domain)
	if err != nil {
		return c, err
	}
	if err := s.advanceRollover(ctx, domain); err != nil {
		return c, err
	}
	var p pointers
	err = s.Store.View(func(tx *store.Tx) error {
		provider, _, _ := s.ProviderOf(tx, domain)
		c.Way, c.Provider, c.Rollover = s.Way(tx, domain), provider.Name, s.rolloverState(tx, domain)
		p = pointers{domain, s.pointedAt(tx, domain), s.ingressOf(tx, domain), isReachedIn(tx, domain)}
		c.AddressRecords = s.AddressRecordsOf(tx, domain)
		return nil
	})
	if err != nil || !c.Asked || c.Way == ByDelegation {
		return c, err
	}
	var warnings []string
	c.AddressProblems, warnings = p.check(ctx, &s.World)
	if c.Way != NotConnected {
		c.leaveDelegation(s.staleDS(ctx, c.Delegation), warnings)
	}
	return c, nil
}

// leaveDelegation keeps of a delegation's findings only what matters to a domain that is connected in another way.
func (c *Connection) leaveDelegation(staleDS, warnings []string) {
	c.Warnings = append([]string{}, warnings...)
	for _, problem := range c.Problems {
		if c.Begun {
			c.Warnings = append(c.Warnings, "a delegation to dodo is half made: "+problem)
		}
	}
	c.Problems = append(append([]string{}, staleDS...), c.AddressProblems...)
	c.Advice, c.LacksDS = nil, false
}

// staleDS finds the DS that was left at the parent when a domain went back to its own DNS host.
func (s *Service) staleDS(ctx context.Context, d Delegation) []string {
	zone, err := s.zoneOf(d.Registered)
	if err != nil || zone.Key == nil || d.Begun {
		return nil
	}
	if found, _, _ := delegation.Vouches(ctx, s.World.Resolver, d.Registered, zone.Key); !found {
		return nil
	}
	return []string{"stale DS, with which resolvers refuse the whole domain; remove it: " + d.Records[len(d.Records)-1]}
}

// pointers are the address records of a domain that dodo does not serve itself.
type pointers struct {
	// at is the domain whose two records are to cover domain.
	domain, at string
	ingress    []netip.Addr
	// isProxied means that dodo has been reached in the domain, at whatever address.
	isProxied bool
}

// check takes a fault of the wildcard for a problem. The domain's own name may well be another website's.
func (p pointers) check(ctx context.Context, world *lookup.World) (problems, warnings []string) {
	problems, proxies := p.checkName(ctx, world, "*."+p.domain)
	apex, more := p.checkName(ctx, world, p.domain)
	return problems, slices.Concat(proxies, apex, more)
}

func (p pointers) checkName(ctx context.Context, world *lookup.World, host string) (faults, proxies []string) {
	found, err := precheck.FindAddresses(ctx, world, host)
	if err != nil {
		return []string{err.Error()}, nil
	}
	if len(found.IPs) == 0 {
		return []string{p.missing(ctx, world, host)}, nil
	}
	isOwn := func(ip netip.Addr) bool { return slices.Contains(p.ingress, ip) }
	for _, ip := range slices.DeleteFunc(slices.Clone(found.IPs), isOwn) {
		if p.isProxied && !slices.ContainsFunc(found.IPs, isOwn) {
			proxies = append(proxies, "not dodo's address, which is right only for a proxy: "+found.Record(ip))
		} else {
			faults = append(faults, "not dodo's address; change or remove it: "+found.Record(ip))
		}
	}
	return faults, proxies
}

func (p pointers) missing(ctx context.Context, world *lookup.World, host string) string {
	if p.at != p.domain {
		if err := HiddenError(ctx, world, host, p.at, p.ingress); err != nil {
			return err.Error()
		}
		host = "*." + p.at
	}
	return "missing: " + strings.Join(SpellAddresses(host, p.ingress), ", ")
}

// HiddenError explains a host with no address, if the wildcard of a domain above it has one. A wildcard stops covering
// a label, and all below it, once any record is there.
func HiddenError(ctx context.Context, world *lookup.World, host, top string, ingress []netip.Addr) error {
	above, err := precheck.FindAddresses(ctx, world, "*."+top)
	if err != nil || len(above.IPs) == 0 || host == top {
		return nil
	}
	labels := strings.Split(strings.TrimSuffix(host, "."+top), ".")
	hider := labels[len(labels)-1] + "." + top
	return errs.NotFound.Errorf("%s has no address, as a record at or below %s hides *.%s from it", host, hider, top).
		Hint("add: %s", strings.Join(SpellAddresses(host, ingress), ", "))
}
