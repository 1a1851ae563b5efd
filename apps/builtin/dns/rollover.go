package dns

import (
	"strings"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/zone"
	"dodo/store"
	"dodo/store/util/errs"
)

// A rollover has three changes, each of which waits until no cache can hold what came before it. The new key is
// published; it takes over the signing, and the parent changes its DS; the old key goes. In between, both keys sign
// the set of keys, so the zone validates under either DS.

// KeyLife is how long a resolver may keep a zone's keys, or the DS of a zone that dodo delegates.
const KeyLife = zone.KeyTTL * time.Second

const rollovers store.Table[Rollover] = "rollovers" // by origin

// Rollover is how far the change of a zone's key has got.
type Rollover struct {
	// Switched means that the new key signs the zone.
	Switched bool `json:"switched,omitempty"`
	// Until is when the next change is safe. It is zero while a secondary or the parent is behind.
	Until time.Time `json:"until,omitzero"`
	// Linger is the longest that a resolver may keep the old DS, or anything that the old key has signed.
	Linger time.Duration `json:"linger,omitempty"`
}

func otherKeyName(origin string) string { return store.Key("dnssec", origin, "other") }

func zoneKeys(tx *store.Tx, origin string) ([]zone.Key, error) {
	k, err := zoneKey(tx, origin)
	raw, hasOther := tx.Unseal(otherKeyName(origin))
	if err != nil || !hasOther {
		return []zone.Key{k}, err
	}
	other, err := zone.ParseKey(origin, raw)
	return []zone.Key{k, other}, err
}

// OtherKey returns the key that comes or goes in a domain's rollover, or nil.
func (zs *Zones) OtherKey(tx *store.Tx, domain string) *PublicKey {
	if keys, err := zoneKeys(tx, dns.Fqdn(domain)); err == nil && len(keys) > 1 {
		return keys[1].Public
	}
	return nil
}

// Rollover returns that of a domain, if one is under way.
func (zs *Zones) Rollover(tx *store.Tx, domain string) (Rollover, bool) {
	return rollovers.Get(tx, dns.Fqdn(domain))
}

// Rolling lists the domains that have one.
func (zs *Zones) Rolling(tx *store.Tx) (domains []string) {
	for _, origin := range rollovers.Keys(tx, "") {
		domains = append(domains, strings.TrimSuffix(origin, "."))
	}
	return domains
}

// EditRollover changes the times of a domain's.
func (zs *Zones) EditRollover(tx *store.Tx, domain string, edit func(*Rollover)) {
	rollovers.Edit(tx, dns.Fqdn(domain), edit)
}

// AddKey begins a rollover: it publishes a new key beside the one that signs.
func (zs *Zones) AddKey(tx *store.Tx, domain string) error {
	origin := dns.Fqdn(domain)
	old, err := zoneKey(tx, origin)
	if err != nil {
		return err
	}
	raw, err := zone.GenerateKey(origin, old.Public.KeyTag())
	if err != nil {
		return err
	}
	tx.Seal(otherKeyName(origin), raw)
	rollovers.Put(tx, origin, Rollover{})
	return zs.signAgain(tx, origin)
}

// SwitchKeys has the new key sign the zone, and be the one whose DS the parent should have.
func (zs *Zones) SwitchKeys(tx *store.Tx, domain string) error {
	origin := dns.Fqdn(domain)
	stored, _ := table.Get(tx, origin)
	content, err := FromLines(stored.Content)
	if err != nil {
		return err
	}
	state, _ := rollovers.Get(tx, origin)
	linger := max(state.Linger, KeyLife)
	for _, rr := range content {
		linger = max(linger, min(time.Duration(rr.Header().Ttl)*time.Second, zone.SignatureLife))
	}
	old, _ := tx.Unseal(keyName(origin))
	next, _ := tx.Unseal(otherKeyName(origin))
	tx.Seal(keyName(origin), next)
	tx.Seal(otherKeyName(origin), old)
	rollovers.Put(tx, origin, Rollover{Switched: true, Linger: linger})
	return zs.signAgain(tx, origin)
}

// DropOldKey ends a rollover.
func (zs *Zones) DropOldKey(tx *store.Tx, domain string) error {
	origin := dns.Fqdn(domain)
	tx.Shred(otherKeyName(origin))
	rollovers.Delete(tx, origin)
	return zs.signAgain(tx, origin)
}

func (zs *Zones) signAgain(tx *store.Tx, origin string) error {
	stored, ok := table.Get(tx, origin)
	if !ok {
		return errs.Conflict.Errorf("%s has no zone yet", origin)
	}
	zs.signAnew(tx, origin, stored)
	return nil
}
