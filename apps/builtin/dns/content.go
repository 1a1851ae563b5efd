package dns

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"dodo/apps/builtin/dns/lookup"

	"github.com/miekg/dns"
)

// Servers are the addresses that every zone points at.
type Servers struct {
	Public []netip.Addr
	// Secondaries, if there are any, are ns2.
	Secondaries []netip.Addr
}

// Delegation returns a domain's NS records and their glue.
func (s Servers) Delegation(domain string) (records []Record) {
	origin, second := dns.Fqdn(domain), s.Secondaries
	if len(second) == 0 {
		second = s.Public
	}
	for _, server := range []string{"ns1.", "ns2."} {
		records = append(records, &dns.NS{Hdr: header(origin, dns.TypeNS, keyTTL), Ns: server + origin})
	}
	return slices.Concat(records, Addresses("ns1."+origin, s.Public...), Addresses("ns2."+origin, second...))
}

// Content is all that decides a zone's records.
type Content struct {
	Servers
	Domain string
	// Ingress is where the websites are.
	Ingress []netip.Addr
	// Private is where an environment's private names lead. Without it the zone
	// is no environment's, and has no wildcards.
	Private netip.Addr
	// Hosts are those of the environment's websites.
	Hosts []string
	// Own are the user's records, and Delegated those that lead to zones below.
	Own, Delegated []Record
	// Challenges are the values of a CA's TXT records, by name.
	Challenges map[string][]string
	// Others are the names at which a DNS host that serves these records has some of its own.
	Others []string
}

// Records returns the zone.
func (c Content) Records() []Record {
	return slices.Concat(c.Delegation(c.Domain), c.Own, c.Delegated, c.Made())
}

// Made returns the records that dodo makes for websites and for a CA. A user's address or alias replaces dodo's of
// that name.
func (c Content) Made() (records []Record) {
	origin, challenges := dns.Fqdn(c.Domain), c.challenges()
	hiding := slices.Concat(c.Own, challenges)
	if len(c.Hosts) > 0 {
		hiding = append(hiding, c.Delegated...)
	}
	for _, name := range c.Others {
		hiding = append(hiding, &dns.TXT{Hdr: header(dns.Fqdn(name), dns.TypeTXT, 0)})
	}
	own := newZone(origin, hiding)
	for _, name := range c.websiteNames(own) {
		n := own.nodes[name]
		if n[dns.TypeA] == nil && n[dns.TypeAAAA] == nil && n[dns.TypeCNAME] == nil && own.cut(name) == "" {
			records = append(records, Addresses(name, c.Ingress...)...)
		}
	}
	if c.Private.IsValid() {
		records = append(records, Addresses("*.p."+origin, c.Private)...)
	}
	return append(records, challenges...)
}

// websiteNames are those that must lead to the ingress, in a zone that has the records of own.
func (c Content) websiteNames(own *zone) []string {
	names := []string{own.origin}
	if c.Private.IsValid() {
		names = append(names, "*."+own.origin)
		if own.nodes["*."+own.origin] != nil {
			names = append(names, "portal."+own.origin)
		}
	}
	for _, host := range c.Hosts {
		name := dns.Fqdn(host)
		isPublic := strings.HasSuffix(name, "."+own.origin) && !strings.HasSuffix(name, ".p."+own.origin)
		if isPublic && own.hidesWildcard(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// hidesWildcard reports whether the zone's wildcard misses a name. Any record at or below a label takes that label,
// and all names under it, away from the wildcard.
func (z *zone) hidesWildcard(name string) bool {
	for ; len(name) > len(z.origin); name = lookup.Parent(name) {
		if z.nodes[name] != nil {
			return true
		}
	}
	return false
}

func (c Content) challenges() (records []Record) {
	for _, name := range slices.Sorted(maps.Keys(c.Challenges)) {
		for _, value := range c.Challenges[name] {
			// A resolver must not keep a challenge past its order.
			records = append(records, &dns.TXT{Hdr: header(dns.Fqdn(name), dns.TypeTXT, 0), Txt: []string{value}})
		}
	}
	return records
}

// Addresses returns the A and AAAA records that lead a name to some IPs.
func Addresses(name string, ips ...netip.Addr) (records []Record) {
	for _, ip := range ips {
		if ip.Is4() {
			records = append(records, &dns.A{Hdr: header(name, dns.TypeA, ttl), A: ip.AsSlice()})
		} else {
			records = append(records, &dns.AAAA{Hdr: header(name, dns.TypeAAAA, ttl), AAAA: ip.AsSlice()})
		}
	}
	return records
}

// Lines spells records for storing.
func Lines(records []Record) (lines []string) {
	for _, rr := range records {
		lines = append(lines, rr.String())
	}
	return lines
}

// FromLines undoes Lines.
func FromLines(lines []string) (records []Record, err error) {
	records = make([]Record, len(lines))
	for i, line := range lines {
		records[i], err = dns.NewRR(line)
		if err != nil {
			return records, err
		}
	}
	return records, nil
}

// tidy drops repeated records, and gives each set its lowest TTL, as one signature covers it.
func tidy(records []Record) (kept []Record) {
	sets := map[dns.Question][]Record{}
	for _, rr := range records {
		key := dns.Question{Name: rr.Header().Name, Qtype: rr.Header().Rrtype}
		if !slices.ContainsFunc(sets[key], func(other Record) bool { return dns.IsDuplicate(other, rr) }) {
			sets[key], kept = append(sets[key], rr), append(kept, rr)
		}
	}
	for _, set := range sets {
		byTTL := func(a, b Record) int { return cmp.Compare(a.Header().Ttl, b.Header().Ttl) }
		least := slices.MinFunc(set, byTTL).Header().Ttl
		for _, rr := range set {
			rr.Header().Ttl = least
		}
	}
	return kept
}
