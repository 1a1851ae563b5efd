package domains

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/provision/target"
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
	// LacksDS means that only the DS record stands between the domain and DNSSEC.
	LacksDS  bool     `json:"lacksDS"`
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`
	// Advice says what to do if the records cannot be entered. A domain that is delegated needs none.
	Advice []string `json:"advice,omitempty"`
}

// Place says where the records are entered.
func (d Delegation) Place() string {
	if _, above, _ := strings.Cut(d.Registered, "."); dns.IsSubdomain(d.Registered) {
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

// CheckDelegation asks the servers of the zone above a domain.
func (s *Service) CheckDelegation(ctx context.Context, domain string) (Delegation, error) {
	top := s.Registered(domain)
	d := Delegation{
		Domain: domain, Registered: top, Asked: s.Resolver.Asks(top), Problems: []string{}, Warnings: []string{},
	}
	var key *dns.PublicKey
	var served []dns.Record
	want := s.servers().Delegation(top)
	err := s.Store.View(func(tx *store.Tx) error {
		content, err := s.Content(tx, top)
		if ds := s.Zones.DS(tx, top); ds != nil {
			want, served, key = append(want, ds), content.Own, s.Zones.PublicKey(tx, top)
		}
		return err
	})
	d.Records = spellAll(want)
	if err != nil || !d.Asked {
		return d, err
	}
	d.Advice = s.servers().Advice(top)
	found, err := s.Resolver.Check(ctx, top, s.servers(), key, served)
	if err != nil {
		d.Problems = append(d.Problems, err.Error())
		return d, nil
	}
	d.Delegated, d.Exact, d.LacksDS = len(found.Problems) == 0, found.Exact, found.LacksDS
	if d.Delegated {
		d.Advice = nil
	}
	d.Problems = append(d.Problems, found.Problems...)
	d.Warnings = append(d.Warnings, found.Warnings...)
	return d, s.recordDelegated(top, d.Delegated)
}

func (s *Service) recordDelegated(domain string, delegated bool) error {
	return s.Store.Update(func(tx *store.Tx) error {
		if before, _ := store.Delegated.Get(tx, domain); delegated && !before {
			tx.AfterCommit(s.delegated.Send)
		}
		store.Delegated.Put(tx, domain, delegated)
		return nil
	})
}

// NextDelegation returns a channel that is closed when any domain is found delegated or is removed, or after d.
func (s *Service) NextDelegation(d time.Duration) <-chan struct{} { return s.delegated.NextOrAfter(d) }

// Undelegated lists the domains of an environment that can be delegated, and are not known to be.
func (s *Service) Undelegated(env store.Env) []string {
	return slices.DeleteFunc(env.Domains(), func(domain string) bool {
		return !s.Resolver.Asks(domain) || s.IsDelegated(domain)
	})
}

// IsDelegated reports what the last check has found.
func (s *Service) IsDelegated(domain string) bool {
	delegated, _, _ := store.Delegated.Read(s.Store, s.Registered(domain)) // in doubt it is not
	return delegated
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
	if err := s.Resolver.Reaches(ctx, ds); err != nil {
		return err
	}
	return s.recordDelegated(s.Registered(domain), true)
}

// RecheckDelegations finds the delegations that have been made since anybody last asked.
func (s *Service) RecheckDelegations(ctx context.Context) error {
	envs, err := target.AllEnvs(s.Store)
	if err != nil {
		return err
	}
	asked := map[string]bool{}
	for _, env := range envs {
		for _, domain := range s.Undelegated(env) {
			if top := s.Registered(domain); !asked[top] {
				asked[top] = true
				_ = s.CheckReachable(ctx, top) // until then it stays undelegated
			}
		}
	}
	return nil
}
