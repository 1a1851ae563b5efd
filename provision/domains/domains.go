// Package domains owns the domains of environments: who may have which, what each one's DNS zone holds, and in which
// way it is connected. The server that answers is apps/builtin/dns.
package domains

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/lookup"
	"dodo/provision/background"
	"dodo/store"
	"dodo/store/util/errs"
)

// The settings that hold what the server last ran with.
const (
	baseSetting      = "base-domain"
	addressesSetting = "addresses"
)

// Service keeps the zones as the store says they should be.
type Service struct {
	Store *store.Store
	Zones *dns.Zones
	// Base is the server's own domain.
	Base string
	// GivenIPs are its addresses, but for those that Follow finds.
	GivenIPs []netip.Addr
	Follow   Follow
	// World is where names are looked up.
	World lookup.World

	foundIPs atomic.Pointer[[]netip.Addr]
	looks    background.Rounds[string]
	written  writtenFiles
	// changed is sent when a domain is connected in another way, or is gone.
	changed background.Broadcast
	// onConnection and onPublish are set before Start.
	onConnection, onPublish []func(domain string)
}

// RecordBase records the base domain, and refuses another while the one before is in use.
func (s *Service) RecordBase(tx *store.Tx) error {
	before, hasRun := store.Settings.Get(tx, baseSetting)
	store.Settings.Put(tx, baseSetting, s.Base)
	if !hasRun || before == s.Base {
		return nil
	}
	refuse := func(cause string) error {
		return errs.Conflict.Errorf("--base-domain was %s, and cannot become %s while %s", before, s.Base, cause).
			Hint("start with --base-domain %s", before)
	}
	for _, env := range store.Envs.List(tx, "") {
		for _, domain := range env.Domains() {
			if domain == before || IsInside(domain, before) || IsInside(s.Base, domain) {
				return refuse(fmt.Sprintf("the environment %s has %s", env.Name, domain))
			}
		}
	}
	if store.HasRecords(tx, baseRecords) {
		return refuse("it has records")
	}
	return nil
}

// Start serves the base domain, and brings all zones up to date if dodo's addresses have changed since it last ran.
func (s *Service) Start() error {
	if err := s.Zones.GenerateKey(s.Base); err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		s.Zones.ServeCatalog(tx, s.Base)
		s.publishAddresses(tx)
		s.delegateMissing(tx)
		tx.AfterCommit(func() { s.Zones.Preload(s.Base) })
		return nil
	})
}

// delegateMissing is for a new base domain, and for the store of an older dodo, which had no table of delegations.
func (s *Service) delegateMissing(tx *store.Tx) {
	isDelegated := func(domain string) bool { return s.Zones.Delegates(tx, s.Base, domain) }
	if missing := slices.DeleteFunc(below(tx, s.Base), isDelegated); len(missing) > 0 {
		s.delegate(tx, missing...)
	}
}

func (s *Service) publishAddresses(tx *store.Tx) {
	now := fmt.Sprint(s.servers())
	before, hasRun := store.Settings.Get(tx, addressesSetting)
	store.Settings.Put(tx, addressesSetting, now)
	if before == now || !hasRun {
		s.Publish(tx, s.Base)
	} else {
		s.changeAddresses(tx)
	}
}

func (s *Service) changeAddresses(tx *store.Tx) {
	all := []string{s.Base}
	for _, env := range store.Envs.List(tx, "") {
		all = append(all, env.Domains()...)
	}
	for _, domain := range slices.Compact(slices.Sorted(slices.Values(all))) {
		if s.Registered(domain) == domain {
			s.logNewAddresses(tx, domain)
			s.Reconnected(tx, domain)
		}
	}
	for _, domain := range store.Delegated.Keys(tx, "") {
		store.Delegated.Put(tx, domain, false)
	}
	store.Pointed.DeleteAll(tx, "")
	if len(store.DeviceKeys.Keys(tx, "")) > 0 && !s.Follow.IsOn() {
		slog.Warn("if --public-ip has changed, so must the Endpoint in every WireGuard device's configuration")
	}
	s.Publish(tx, all...)
}

func (s *Service) logNewAddresses(tx *store.Tx, domain string) {
	switch s.Way(tx, domain) {
	case ByProvider:
	case ByRecords:
		slog.Warn("dodo's addresses have changed; change the records at the DNS host",
			"domain", domain, "records", strings.Join(AddressRecords(domain, s.ingressOf(tx, domain)), ", "))
	default:
		slog.Warn("dodo's addresses have changed; change the glue records at the registrar",
			"domain", domain, "glue", strings.Join(spellAll(s.servers().Delegation(domain)[2:]), ", "))
	}
}

// Prepare gives a domain its DNSSEC key, for a server that is not running yet, and returns its entry at a registrar:
// NS, glue and DS.
func Prepare(st *store.Store, domain string, servers dns.Servers) ([]string, error) {
	zones, err := dns.Open(st, dns.Secondaries{})
	if err != nil {
		return nil, err
	}
	if err := zones.GenerateKey(domain); err != nil {
		return nil, err
	}
	records := servers.Delegation(domain)
	err = st.View(func(tx *store.Tx) error {
		if ds := zones.DS(tx, domain); ds != nil {
			records = append(records, ds)
		}
		return nil
	})
	return spellAll(records), err
}

// StoredWay is for such a server too. It returns the way in which its base domain was last connected, and its provider.
func StoredWay(st *store.Store, base string) (way Way, provider string, err error) {
	s := Service{Store: st, Base: base}
	account, _, err := store.Providers.Read(st, base)
	return s.WayOf(base), account.Name, err
}

// RemoveZones deletes those of some domains.
func (s *Service) RemoveZones(tx *store.Tx, list []string) {
	for _, domain := range list {
		store.Challenges.DeleteAll(tx, store.Key(domain, ""))
		// The base domain goes on being served, under the key that its registrar knows.
		if domain != s.Base {
			s.Zones.Remove(tx, domain)
			store.Delegated.Delete(tx, domain)
			store.Pointed.Delete(tx, domain)
		}
	}
	tx.AfterCommit(s.changed.Send) // an order that waits finds out
	s.Publish(tx, list...)
}

func spellAll(records []dns.Record) (lines []string) {
	for _, rr := range records {
		lines = append(lines, dns.Spell(rr))
	}
	return lines
}
