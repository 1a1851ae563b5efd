// Package dnssync keeps a domain's records at its DNS provider as dodo's own zone has them. It remembers which records
// it has made there, and touches no others.
package dnssync

import (
	"cmp"
	"context"
	"sync"
	"time"

	"dodo/apps/builtin/dns/provider"
	"dodo/provision/background"
	"dodo/provision/domains"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	// verifyPause is how often a zone is read for what somebody has changed at the provider.
	verifyPause = 6 * time.Hour
	// The pause after a failure grows from retryPause to conflictPause, which also follows a record that is left out.
	retryPause    = 10 * time.Second
	conflictPause = 15 * time.Minute
	syncTimeout   = 5 * time.Minute
)

// Service keeps the providers' records.
type Service struct {
	Store   *store.Store
	Domains *domains.Service

	rounds background.Rounds[string]
	// accounts are locked by the domain for which their credentials were given, and limits has the last
	// *provider.LimitError of each.
	accounts background.Locks
	limits   sync.Map
}

// State is how a domain stands at its provider.
type State struct {
	// Provider and Zone say where Made are.
	Provider string            `json:"provider"`
	Zone     string            `json:"zone"`
	Made     []provider.Record `json:"made"`
	// Started means that dodo has found the domain unused there.
	Started bool `json:"started,omitempty"`
	// Digest sums up what was wanted at Synced.
	Digest string    `json:"digest,omitempty"`
	Synced time.Time `json:"synced,omitzero"`
	// Problem is why the tries have failed since Failing. The provider wants no other before Until.
	Failing time.Time `json:"failing,omitzero"`
	Problem string    `json:"problem,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	Omitted []Omitted `json:"omitted,omitempty"`
}

// Omitted is a record that dodo has not written, and why.
type Omitted struct {
	Record provider.Record `json:"record"`
	Reason string          `json:"reason"`
}

func (o Omitted) String() string { return "not written: " + o.Record.String() + "; " + o.Reason }

// states are by stateKey. What a tenant's own endpoint has claimed must never count with the base domain's credentials.
const states store.Table[State] = "dns-provider-records"

func stateKey(domain, givenFor string) string { return store.Key(domain, cmp.Or(givenFor, domain)) }

func credentialsName(domain string) string { return store.Key("dns-provider", domain, "credentials") }

// Register has each change to a zone reach its provider.
func (s *Service) Register() { s.Domains.OnPublish(s.rounds.Add) }

// Watch keeps the records of all domains that have a provider, until ctx ends.
func (s *Service) Watch(ctx context.Context) {
	background.LogError(ctx, s.Store.View(func(tx *store.Tx) error {
		for _, domain := range store.Providers.Keys(tx, "") {
			s.addCovered(tx, domain)
		}
		return nil
	}))
	s.rounds.Run(ctx, func(ctx context.Context, domain string) time.Duration {
		_ = s.sync(ctx, domain, false) // the state has it
		state, exists := s.StateOf(domain)
		switch {
		case !exists:
			return 0
		case state.Problem != "":
			return max(background.Patience(state.Failing, conflictPause), retryPause, time.Until(state.Until))
		}
		return max(time.Until(state.verifyAt()), retryPause)
	})
}

func (s State) verifyAt() time.Time {
	if len(s.Omitted) > 0 {
		return s.Synced.Add(conflictPause)
	}
	return s.Synced.Add(verifyPause)
}

func (s *Service) addCovered(tx *store.Tx, domain string) {
	for _, covered := range s.Domains.Covered(tx, domain) {
		s.rounds.Add(covered)
	}
}

// StateIn returns that of a domain, if it has a provider.
func (s *Service) StateIn(tx *store.Tx, domain string) (State, bool) {
	_, givenFor, hasOne := s.Domains.ProviderOf(tx, domain)
	state, _ := states.Get(tx, stateKey(domain, givenFor))
	return state, hasOne && s.Domains.Zones.HasKey(tx, domain)
}

// StateOf is StateIn in a transaction of its own.
func (s *Service) StateOf(domain string) (state State, ok bool) {
	_ = s.Store.View(func(tx *store.Tx) error { // it then has none
		state, ok = s.StateIn(tx, domain)
		return nil
	})
	return state, ok
}

// Sync brings a domain's records at its provider up to date now, if it has one. It reads them even if dodo wants
// nothing new.
func (s *Service) Sync(ctx context.Context, domain string) error {
	defer s.rounds.Add(domain) // what it finds may call for an earlier round
	return s.sync(ctx, domain, true)
}

// CheckServed returns why the world does not yet see some TXT values, by name, that a domain's zone has.
func (s *Service) CheckServed(ctx context.Context, domain string, values map[string][]string) error {
	if err := s.sync(ctx, domain, false); err != nil || !s.Domains.World.Asks(domain) {
		return err
	}
	state, _ := s.StateOf(domain)
	for name, wanted := range values {
		for _, omitted := range state.Omitted {
			if omitted.Record.Name == name {
				return errs.Conflict.Errorf("%s", omitted)
			}
		}
		has, err := s.Domains.World.HasText(ctx, name, wanted)
		if err != nil {
			return err
		}
		if !has {
			return errs.Unavailable.Errorf("not all name servers have the TXT record %s yet", name).
				Hint("if that lasts, check that they are those of %s", state.Provider)
		}
	}
	return nil
}

// Withdraw removes dodo's records of a domain that is on its way out. If that fails, it returns those that are left.
func (s *Service) Withdraw(ctx context.Context, domain string) (left []provider.Record, err error) {
	if err := s.sync(ctx, domain, false); err != nil {
		state, _ := s.StateOf(domain)
		return state.Made, err
	}
	return nil, nil
}

// Forget deletes the credentials and the state of some domains. The base domain keeps its own.
func (s *Service) Forget(tx *store.Tx, list []string) {
	for _, domain := range list {
		if domain != s.Domains.Base {
			states.DeleteAll(tx, store.Key(domain, ""))
			store.Providers.Delete(tx, domain)
			tx.Shred(credentialsName(domain))
		}
	}
}
