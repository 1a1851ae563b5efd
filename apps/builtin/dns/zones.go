// Package dns is dodo's authoritative name server: it keeps the zones and their keys, reads users' zone files, and
// answers over UDP and TCP. A transaction stores only records; package zone signs them later.
package dns

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/zone"
	"dodo/store"
)

const (
	table store.Table[storedZone] = "zones" // by origin
	// delegations are the lines that lead to a zone below, by Key(origin, its domain). They stand apart, so that
	// one more costs the same however many there are.
	delegations store.Table[[]string] = "zone-delegations"
)

// storedZone is a zone but for its delegations, and for what signing adds.
type storedZone struct {
	Serial uint32 `json:"serial"`
	// Signed is when the life of its signatures began.
	Signed  time.Time `json:"signed"`
	Content []string  `json:"content"`
	// Marked is false while secondaries may have the zone as an older dodo signed it, without its mark.
	Marked bool `json:"marked,omitempty"`
}

// Zones keeps, signs and renews the zones. Domains have no final dot.
type Zones struct {
	store       *store.Store
	now         func() time.Time
	secondaries Secondaries

	mu sync.RWMutex
	// served holds nil for a zone that nobody has asked about yet, so that
	// dodo starts as fast with a thousand as with one.
	served    map[zone.Name]*served
	loaded    []loadedZone
	maxLoaded int

	// catalog is the origin of the catalog zone, once that is served.
	catalog atomic.Pointer[string]

	renewing sync.Mutex
	// failed is when a renewal last did, as on a full disk.
	failed atomic.Int64
}

// Open returns the zones in a store.
func Open(s *store.Store, secondaries Secondaries) (*Zones, error) {
	zs := &Zones{
		store: s, now: time.Now, secondaries: secondaries, served: map[zone.Name]*served{}, maxLoaded: maxLoaded,
	}
	return zs, s.View(func(tx *store.Tx) error {
		for _, origin := range table.Keys(tx, "") {
			zs.served[nameOf(origin)] = nil
		}
		return nil
	})
}

// nameOf is empty for what is no name, and so names no zone.
func nameOf(domain string) zone.Name {
	name, _ := zone.ParseName(dns.Fqdn(domain))
	return name
}

// SecondaryAddrs are the addresses of the secondaries.
func (zs *Zones) SecondaryAddrs() (ips []netip.Addr) {
	for _, addr := range zs.secondaries.Addrs {
		ips = append(ips, addr.Addr())
	}
	return ips
}

// Publish serves a domain's records, as Lines spells them, once tx is committed. It does nothing if they are served
// already. The domain must have its key.
func (zs *Zones) Publish(tx *store.Tx, domain string, lines []string) {
	origin := dns.Fqdn(domain)
	stored, exists := table.Get(tx, origin)
	before := stored.Content
	stored.Content = lines
	switch {
	case !exists:
		zs.catalogChanged(tx)
		zs.signAnew(tx, origin, stored)
	case !slices.Equal(before, lines):
		zs.change(tx, origin, stored, edit{before: before, after: lines})
	}
}

// Delegate gives a published domain the records that lead to some domains below it. One with none is no longer
// delegated.
func (zs *Zones) Delegate(tx *store.Tx, domain string, below map[string][]Record) {
	origin := dns.Fqdn(domain)
	var e edit
	for _, inner := range slices.Sorted(maps.Keys(below)) {
		key, after := store.Key(origin, inner), Lines(below[inner])
		before, _ := delegations.Get(tx, key)
		if slices.Equal(before, after) {
			continue
		}
		if len(after) == 0 {
			delegations.Delete(tx, key)
		} else {
			delegations.Put(tx, key, after)
		}
		e.before, e.after = append(e.before, before...), append(e.after, after...)
	}
	if len(e.before)+len(e.after) == 0 {
		return
	}
	if stored, exists := table.Get(tx, origin); exists {
		zs.change(tx, origin, stored, e)
	}
}

// Delegates reports whether a domain has the records that lead to one below it.
func (zs *Zones) Delegates(tx *store.Tx, domain, inner string) bool {
	return delegations.Has(tx, store.Key(dns.Fqdn(domain), inner))
}

// Delegations returns the lines of all that a domain delegates.
func (zs *Zones) Delegations(tx *store.Tx, domain string) []string {
	return slices.Concat(delegations.List(tx, store.Key(dns.Fqdn(domain), ""))...)
}

// nextSerial comes from the clock, so that it also rises past that of a deleted zone of this name.
func (zs *Zones) nextSerial(stored storedZone) uint32 {
	return max(stored.Serial+1, uint32(zs.now().Unix()))
}

// change stores a zone under its next serial. What the edit leaves alone keeps its signatures.
func (zs *Zones) change(tx *store.Tx, origin string, stored storedZone, e edit) {
	stored.Serial = zs.nextSerial(stored)
	e.serial = stored.Serial
	table.Put(tx, origin, stored)
	tx.AfterCommit(func() {
		zs.serve(nameOf(origin), e)
		zs.secondaries.notify(origin)
	})
}

// signAnew stores a zone under its next serial, and has all of it signed again with the keys that it has now.
func (zs *Zones) signAnew(tx *store.Tx, origin string, stored storedZone) {
	stored.Serial, stored.Signed, stored.Marked = zs.nextSerial(stored), zs.now().UTC(), true
	table.Put(tx, origin, stored)
	tx.AfterCommit(func() {
		zs.mu.Lock()
		defer zs.mu.Unlock()
		zs.served[nameOf(origin)] = nil
		zs.secondaries.notify(origin)
	})
}

// Remove stops serving a domain and destroys its keys.
func (zs *Zones) Remove(tx *store.Tx, domain string) {
	origin := dns.Fqdn(domain)
	table.Delete(tx, origin)
	delegations.DeleteAll(tx, store.Key(origin, ""))
	rollovers.Delete(tx, origin)
	tx.Shred(keyName(origin))
	tx.Shred(otherKeyName(origin))
	zs.catalogChanged(tx)
	tx.AfterCommit(func() {
		zs.mu.Lock()
		defer zs.mu.Unlock()
		delete(zs.served, nameOf(origin))
	})
}
