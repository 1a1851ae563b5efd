package domains

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/delegation"
	"dodo/store"
)

// Delegation is how a domain stands with the zone above it.
type Delegation struct {
	Domain string `json:"domain"`
	// Registered is the domain whose entry at a registrar covers this one.
	Registered string `json:"registered"`
	// Records are that entry: NS, glue and DS.
	Records []string `json:"records"`
	// Asked is false for a reserved name, about which nobody is asked.
	Asked bool `json:"asked"`
	// Delegated means that it works, and Exact that the parent has just those records.
	Delegated bool `json:"delegated"`
	Exact     bool `json:"exact"`
	// Begun means that the parent has some of them.
	Begun bool `json:"begun"`
	// LacksDS means that only the DS record stands between the domain and DNSSEC.
	LacksDS  bool     `json:"lacksDS"`
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`
	// Advice says what to do if the records cannot be entered. A domain that is delegated needs none.
	Advice []string `json:"advice,omitempty"`
}

// Place says where the records are entered.
func (d Delegation) Place() string {
	if _, above, _ := strings.Cut(d.Registered, "."); delegation.IsSubdomain(d.Registered) {
		return "the DNS host of " + above
	}
	return "the registrar of " + d.Registered
}

// Registered returns the domain whose entry at a registrar covers a domain.
func (s *Service) Registered(domain string) string {
	if IsInside(domain, s.Base) {
		return s.Base
	}
	return domain
}

// zoneOf gathers what a domain's delegation is held against.
func (s *Service) zoneOf(domain string) (delegation.Zone, error) {
	zone := delegation.Zone{Domain: domain, Servers: s.servers()}
	err := s.Store.View(func(tx *store.Tx) (err error) {
		zone.Key, zone.Other = s.Zones.PublicKey(tx, domain), s.Zones.OtherKey(tx, domain)
		zone.Own, err = dns.FromLines(s.Content(tx, domain).Own)
		return err
	})
	return zone, err
}

// CheckDelegation asks the servers of the zone above a domain.
func (s *Service) CheckDelegation(ctx context.Context, domain string) (Delegation, error) {
	top := s.Registered(domain)
	// A DNS host may delegate one environment's domain, and keep the rest of the base domain.
	if own, _, _ := store.Delegated.Read(s.Store, domain); own && !s.IsDelegated(top) {
		top = domain
	}
	d := Delegation{
		Domain: domain, Registered: top, Asked: s.World.Asks(top), Problems: []string{}, Warnings: []string{},
	}
	zone, err := s.zoneOf(top)
	d.Records = spellAll(zone.Records())
	if err != nil || !d.Asked {
		return d, err
	}
	d.Advice = delegation.Advice(zone.Servers, top)
	found, err := delegation.Check(ctx, s.World.Resolver, zone)
	if err != nil {
		d.Problems = append(d.Problems, err.Error())
		return d, nil
	}
	d.Delegated, d.Exact, d.LacksDS, d.Begun = len(found.Problems) == 0, found.Exact, found.LacksDS, found.Begun
	if d.Delegated {
		d.Advice = nil
	}
	d.Problems = append(d.Problems, found.Problems...)
	d.Warnings = append(d.Warnings, found.Warnings...)
	return d, s.record(top, map[store.Table[bool]]bool{store.Delegated: d.Delegated})
}

// IsDelegated reports what the last look has found.
func (s *Service) IsDelegated(domain string) bool { return s.WayOf(domain) == ByDelegation }

// Undelegated lists the domains of an environment that can be delegated, and are not known to be.
func (s *Service) Undelegated(env store.Env) []string {
	return slices.DeleteFunc(env.Domains(), func(domain string) bool {
		return !s.World.Asks(domain) || s.IsDelegated(domain)
	})
}

// CheckReachable returns why the world does not get dodo's answers for a domain, or nil.
func (s *Service) CheckReachable(ctx context.Context, domain string) error {
	var ds *dns.DS
	err := s.Store.View(func(tx *store.Tx) error {
		ds = s.Zones.DS(tx, domain)
		return nil
	})
	if err != nil {
		return err
	}
	if ds == nil {
		return fmt.Errorf("%s has no zone yet", domain)
	}
	return delegation.Reaches(ctx, s.World.Resolver, ds)
}
