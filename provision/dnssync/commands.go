package dnssync

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"dodo/apps/builtin/dns/provider"
	"dodo/deploy/fetch"
	"dodo/provision/authz"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// None is the name with which a domain's provider is taken away.
const None = "none"

// commandTimeout bounds what a command does at a provider. The rest follows in the background.
const commandTimeout = 2 * time.Minute

// Status is a domain's provider as its users see it.
type Status struct {
	Domain string `json:"domain"`
	// Provider is None, or a name. GivenFor is the domain whose credentials are used: this one, or the base domain.
	Provider string `json:"provider"`
	GivenFor string `json:"givenFor,omitempty"`
	Zone     string `json:"zone,omitempty"`
	// Records are those that dodo has made there.
	Records []provider.Record `json:"records"`
	Omitted []Omitted         `json:"omitted"`
	Problem string            `json:"problem,omitempty"`
	// Delegated means that the world asks dodo itself about the domain, and not the provider.
	Delegated bool `json:"delegated"`
}

// Show returns the provider of a zone's chosen domain.
func (s *Service) Show(actor *authz.Actor, zone domains.Zone) (Status, error) {
	_, names, err := s.Domains.FindZone(actor, zone, store.Read)
	if err != nil {
		return Status{}, err
	}
	return s.status(names[0])
}

func (s *Service) status(domain string) (status Status, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		account, givenFor, hasOne := s.Domains.ProviderOf(tx, domain)
		state, _ := states.Get(tx, stateKey(domain, givenFor))
		status = Status{
			Domain: domain, Provider: cmp.Or(account.Name, None), GivenFor: givenFor, Zone: account.Zone,
			Records: append([]provider.Record{}, state.Made...), Omitted: []Omitted{},
			Delegated: s.Domains.Way(tx, domain) == domains.ByDelegation,
		}
		if hasOne {
			status.Omitted, status.Problem = append(status.Omitted, state.Omitted...), state.Problem
		}
		return nil
	})
	return status, err
}

// Set checks the credentials that read returns, seals them, and writes the domain's records.
func (s *Service) Set(
	ctx context.Context, actor *authz.Actor, zone domains.Zone, name string, read func() ([]byte, error),
) (Status, error) {
	env, domain, err := s.Domains.FindToManage(actor, zone)
	if err != nil {
		return Status{}, err
	}
	file, err := read()
	if err != nil {
		return Status{}, err
	}
	credentials, err := provider.ReadCredentials(name, file)
	if err != nil {
		return Status{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	account := store.Provider{Name: name, Anywhere: actor.Whoami().Admin}
	api, err := provider.Open(name, credentials, fetch.Rule{Anywhere: account.Anywhere, Allowed: env.Sources}.Dial)
	if err != nil {
		return Status{}, err
	}
	found, err := try(ctx, api, domain)
	if err != nil {
		return Status{}, err
	}
	account.Zone, account.ZoneID = found.Name, found.ID
	if err := s.keep(ctx, actor, domain, account, credentials); err != nil {
		return Status{}, err
	}
	_ = s.Sync(ctx, domain) // the status has it
	return s.status(domain)
}

// try shows that credentials can do all that dodo needs, by making a record and removing it again.
func try(ctx context.Context, api provider.Provider, domain string) (provider.Zone, error) {
	zone, err := api.FindZone(ctx, domain)
	if err != nil {
		return zone, err
	}
	// Without this right, the record could not be found again.
	if _, err := api.List(ctx, zone); err != nil {
		return zone, err
	}
	probe := provider.Record{Name: "_dodo-test." + domain, Type: "TXT", Value: "dodo-" + rand.Text(), TTL: 60}
	if err := api.Add(ctx, zone, probe); err != nil {
		return zone, err
	}
	have, err := api.List(ctx, zone)
	if err != nil {
		return zone, err
	}
	i := slices.IndexFunc(have, probe.Same)
	if i < 0 {
		return zone, errs.Unavailable.Errorf("the provider took the record %s, and does not list it", probe.Name)
	}
	return zone, api.Remove(ctx, zone, have[i])
}

func (s *Service) keep(
	ctx context.Context, actor *authz.Actor, domain string, account store.Provider, credentials provider.Credentials,
) error {
	sealed, err := json.Marshal(credentials)
	if err != nil {
		return err
	}
	return s.change(ctx, actor, domain, func(tx *store.Tx) {
		store.Providers.Put(tx, domain, account)
		tx.Seal(credentialsName(domain), sealed)
	})
}

// change waits for a sync that is under way, which would write with the credentials before.
func (s *Service) change(ctx context.Context, actor *authz.Actor, domain string, edit func(*store.Tx)) error {
	unlock, err := s.accounts.Lock(ctx, domain)
	if err != nil {
		return err
	}
	defer unlock()
	s.limits.Delete(domain)
	return actor.Update(func(tx *store.Tx) error {
		if !s.Domains.Zones.HasKey(tx, domain) {
			return target.ErrEnvGone
		}
		edit(tx)
		covered := s.Domains.Covered(tx, domain)
		for _, one := range covered {
			states.Edit(tx, stateKey(one, domain), func(state *State) { state.Digest, state.Until = "", time.Time{} })
		}
		s.Domains.Reconnected(tx, domain)
		s.Domains.Publish(tx, covered...)
		return nil
	})
}

// Unset destroys a domain's credentials. Its records stay at the provider, so that its websites do.
func (s *Service) Unset(ctx context.Context, actor *authz.Actor, zone domains.Zone) (Status, error) {
	_, domain, err := s.Domains.FindToManage(actor, zone)
	if err != nil {
		return Status{}, err
	}
	before, err := s.status(domain)
	if err != nil {
		return Status{}, err
	}
	if before.Provider != None && before.GivenFor != domain {
		return Status{}, errs.Conflict.Errorf("%s has only the provider of the base domain", domain).
			Hint("a server admin takes that away with: ssh dodo dns provider --base none")
	}
	err = s.change(ctx, actor, domain, func(tx *store.Tx) {
		store.Providers.Delete(tx, domain)
		tx.Shred(credentialsName(domain))
	})
	if err != nil {
		return Status{}, err
	}
	return s.status(domain)
}
