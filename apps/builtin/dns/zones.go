package dns

import (
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"dodo/store"
	"dodo/store/util/errs"
)

const table store.Table[storedZone] = "zones" // by origin

// stale holds the origins whose content is to be gathered again before they are next served.
const stale store.Table[bool] = "zones-stale"

// storedZone is a signed zone, and the records that it was made from.
type storedZone struct {
	Serial  uint32    `json:"serial"`
	Signed  time.Time `json:"signed"`
	Content []string  `json:"content"`
	Wire    []byte    `json:"wire"`
	// Marked is false for a zone that an older dodo signed, which lacks its mark.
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
	served map[string]*zone

	// catalog is the origin of the catalog zone, once that is served.
	catalog atomic.Pointer[string]

	renewing sync.Mutex
	gather   atomic.Pointer[func(*store.Tx, string) error]
	// failed is when a renewal last did, as on a full disk.
	failed atomic.Int64
}

// Open returns the zones in a store.
func Open(s *store.Store, secondaries Secondaries) (*Zones, error) {
	zs := &Zones{store: s, now: time.Now, secondaries: secondaries, served: map[string]*zone{}}
	return zs, s.View(func(tx *store.Tx) error {
		for _, origin := range table.Keys(tx, "") {
			zs.served[origin] = nil
		}
		return nil
	})
}

func keyName(origin string) string { return store.Key("dnssec", origin, "key") }

// GenerateKey gives a domain its DNSSEC key, unless it has one.
func (zs *Zones) GenerateKey(domain string) error {
	origin := dns.Fqdn(domain)
	_, err := zs.store.SecretOnce(keyName(origin), func() ([]byte, error) { return generateKey(origin, 0) })
	return err
}

func zoneKey(tx *store.Tx, origin string) (key, error) {
	raw, ok := tx.Unseal(keyName(origin))
	if !ok {
		return key{}, errs.Conflict.Errorf("%s has no DNSSEC key yet", origin)
	}
	return parseKey(origin, raw)
}

// DS is the record by which a parent zone vouches for a key.
type DS = dns.DS

// PublicKey is a zone's DNSKEY record.
type PublicKey = dns.DNSKEY

// PublicKey returns a domain's, or nil if it has none.
func (zs *Zones) PublicKey(tx *store.Tx, domain string) *PublicKey {
	k, _ := zoneKey(tx, dns.Fqdn(domain))
	return k.public
}

// DS returns a domain's, or nil if it has no key.
func (zs *Zones) DS(tx *store.Tx, domain string) *DS {
	if key := zs.PublicKey(tx, domain); key != nil {
		return key.ToDS(dns.SHA256)
	}
	return nil
}

// SecondaryAddrs are the addresses of the secondaries.
func (zs *Zones) SecondaryAddrs() (ips []netip.Addr) {
	for _, addr := range zs.secondaries.Addrs {
		ips = append(ips, addr.Addr())
	}
	return ips
}

// Publish signs records and serves them once tx is committed. It does nothing
// if they are served already.
func (zs *Zones) Publish(tx *store.Tx, domain string, records []dns.RR) error {
	content := Lines(records)
	origin := dns.Fqdn(domain)
	stored, _ := table.Get(tx, origin)
	if stale.Has(tx, origin) {
		stale.Delete(tx, origin)
		zs.drop(tx, origin)
	}
	if slices.Equal(stored.Content, content) {
		return nil
	}
	stored.Content = content
	return zs.sign(tx, origin, stored)
}

func (zs *Zones) sign(tx *store.Tx, origin string, stored storedZone) error {
	keys, err := zoneKeys(tx, origin)
	if err != nil {
		return err
	}
	content, err := FromLines(stored.Content)
	if err != nil {
		return err
	}
	for _, k := range keys {
		content = append(content, Mark(k.public.ToDS(dns.SHA256)))
	}
	stored.Marked = true
	// A serial from the clock also rises past that of a deleted zone of this name.
	stored.Signed = zs.now().UTC()
	stored.Serial = max(stored.Serial+1, uint32(stored.Signed.Unix()))
	all, err := keys.sign(origin, content, stored.Serial, stored.Signed)
	if err != nil {
		return err
	}
	stored.Wire, err = pack(all)
	if err != nil {
		return err
	}
	if !table.Has(tx, origin) {
		zs.catalogChanged(tx)
	}
	table.Put(tx, origin, stored)
	zs.drop(tx, origin)
	return nil
}

// drop has a zone read from the store at its next question, which the secondaries are told to ask.
func (zs *Zones) drop(tx *store.Tx, origin string) {
	tx.AfterCommit(func() {
		zs.mu.Lock()
		defer zs.mu.Unlock()
		zs.served[origin] = nil
		zs.secondaries.notify(origin)
	})
}

// Defer is Publish for a large zone that changes often. Its next question
// has the function given to OnStale publish it, so many changes cost one signing.
func (zs *Zones) Defer(tx *store.Tx, domain string) {
	if origin := dns.Fqdn(domain); table.Has(tx, origin) {
		stale.Put(tx, origin, true)
		zs.drop(tx, origin)
	}
}

// OnStale names the function that publishes a domain after Defer.
func (zs *Zones) OnStale(publish func(tx *store.Tx, domain string) error) { zs.gather.Store(&publish) }

// Remove stops serving a domain and destroys its keys.
func (zs *Zones) Remove(tx *store.Tx, domain string) {
	origin := dns.Fqdn(domain)
	table.Delete(tx, origin)
	stale.Delete(tx, origin)
	rollovers.Delete(tx, origin)
	tx.Shred(keyName(origin))
	tx.Shred(otherKeyName(origin))
	zs.catalogChanged(tx)
	tx.AfterCommit(func() {
		zs.mu.Lock()
		defer zs.mu.Unlock()
		delete(zs.served, origin)
	})
}

// HasKey reports whether a domain has its key, and so can be published.
func (zs *Zones) HasKey(tx *store.Tx, domain string) bool {
	_, ok := tx.Unseal(keyName(dns.Fqdn(domain)))
	return ok
}
