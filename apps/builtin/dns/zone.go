// Package dns is dodo's authoritative name server. Zones are whole and signed
// ahead of time, so an answer is only a lookup.
package dns

import (
	"slices"
	"strings"
	"time"

	"dodo/apps/builtin/dns/lookup"

	"github.com/miekg/dns"
)

// rrset is the records of one name and type, with their signatures.
type rrset struct{ records, signatures []dns.RR }

// node is the records of one name. An empty one only has names below it.
type node map[uint16]*rrset

// zone is a zone indexed for answering. It does not change once it is served.
type zone struct {
	origin string
	signed time.Time
	stale  bool
	// records are all of them, the SOA first.
	records []dns.RR
	nodes   map[string]node
	chain   []link // NSEC3 records, by hash
}

type link struct {
	hash string
	set  *rrset
}

func newZone(origin string, records []dns.RR) *zone {
	z := &zone{origin: origin, records: records, nodes: map[string]node{}}
	hashed := map[string]*rrset{}
	for _, rr := range records {
		name, kind := strings.ToLower(rr.Header().Name), rr.Header().Rrtype
		sig, isSig := rr.(*dns.RRSIG)
		if isSig {
			kind = sig.TypeCovered
		}
		var set *rrset
		switch {
		case kind != dns.TypeNSEC3:
			set = z.rrset(name, kind)
		case hashed[name] != nil:
			set = hashed[name]
		default:
			set = new(rrset)
			hashed[name] = set
			z.chain = append(z.chain, link{strings.ToUpper(name[:strings.IndexByte(name, '.')]), set})
		}
		if isSig {
			set.signatures = append(set.signatures, rr)
		} else {
			set.records = append(set.records, rr)
		}
	}
	slices.SortFunc(z.chain, func(a, b link) int { return strings.Compare(a.hash, b.hash) })
	return z
}

func (z *zone) rrset(name string, kind uint16) *rrset {
	for above := name; z.nodes[above] == nil && len(above) >= len(z.origin); above = lookup.Parent(above) {
		z.nodes[above] = node{}
	}
	if z.nodes[name][kind] == nil {
		z.nodes[name][kind] = new(rrset)
	}
	return z.nodes[name][kind]
}

// cut returns the highest name at or above name that the zone delegates.
func (z *zone) cut(name string) (cut string) {
	for ; len(name) > len(z.origin); name = lookup.Parent(name) {
		if z.nodes[name][dns.TypeNS] != nil {
			cut = name
		}
	}
	return cut
}

// proof returns the NSEC3 record that matches name or, failing that, covers it.
func (z *zone) proof(name string) *rrset {
	byHash := func(l link, hash string) int { return strings.Compare(l.hash, hash) }
	i, found := slices.BinarySearchFunc(z.chain, hashName(name), byHash)
	if !found {
		i = (i + len(z.chain) - 1) % len(z.chain)
	}
	return z.chain[i].set
}

// hashName uses no salt and no extra iterations, as RFC 9276 advises.
func hashName(name string) string { return dns.HashName(name, dns.SHA1, 0, "") }
