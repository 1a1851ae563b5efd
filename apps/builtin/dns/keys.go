package dns

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/zone"
	"dodo/store"
	"dodo/store/util/errs"
)

func keyName(origin string) string { return store.Key("dnssec", origin, "key") }

// GenerateKey gives a domain its DNSSEC key, unless it has one.
func (zs *Zones) GenerateKey(domain string) error {
	origin := dns.Fqdn(domain)
	_, err := zs.store.SecretOnce(keyName(origin), func() ([]byte, error) { return zone.GenerateKey(origin, 0) })
	return err
}

// HasKey reports whether a domain has its key, and so can be published.
func (zs *Zones) HasKey(tx *store.Tx, domain string) bool {
	_, ok := tx.Unseal(keyName(dns.Fqdn(domain)))
	return ok
}

func zoneKey(tx *store.Tx, origin string) (zone.Key, error) {
	raw, ok := tx.Unseal(keyName(origin))
	if !ok {
		return zone.Key{}, errs.Conflict.Errorf("%s has no DNSSEC key yet", origin)
	}
	return zone.ParseKey(origin, raw)
}

// DS is the record by which a parent zone vouches for a key.
type DS = dns.DS

// PublicKey is a zone's DNSKEY record.
type PublicKey = dns.DNSKEY

// PublicKey returns a domain's, or nil if it has none.
func (zs *Zones) PublicKey(tx *store.Tx, domain string) *PublicKey {
	k, _ := zoneKey(tx, dns.Fqdn(domain))
	return k.Public
}

// DS returns a domain's, or nil if it has no key.
func (zs *Zones) DS(tx *store.Tx, domain string) *DS {
	if key := zs.PublicKey(tx, domain); key != nil {
		return key.ToDS(dns.SHA256)
	}
	return nil
}

// Mark is the record by which dodo knows its own zone in a resolver's answer. It is of the type that a CA asks for.
func Mark(ds *DS) Record {
	name := fmt.Sprintf("_dodo-%d.%s", ds.KeyTag, ds.Hdr.Name)
	return &dns.TXT{Hdr: zone.Header(name, dns.TypeTXT, zone.NegativeTTL), Txt: []string{strings.ToLower(ds.Digest)}}
}
