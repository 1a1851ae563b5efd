package dns

import (
	"cmp"
	"net/netip"
	"slices"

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
	return slices.Concat(records, addresses("ns1."+origin, s.Public...), addresses("ns2."+origin, second...))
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
}

// Records returns the zone. A user's address or alias replaces dodo's of that name.
func (c Content) Records() []Record {
	origin := dns.Fqdn(c.Domain)
	hiding := c.Own
	if len(c.Hosts) > 0 {
		hiding = slices.Concat(c.Own, c.Delegated)
	}
	own := newZone(origin, hiding)
	names := []string{origin}
	if c.Private.IsValid() {
		names = append(names, "*."+origin)
		if own.nodes["*."+origin] != nil {
			names = append(names, "portal."+origin)
		}
	}
	// Any record at a website's name, or below it, hides the wildcard from it.
	for _, host := range c.Hosts {
		if name := dns.Fqdn(host); own.nodes[name] != nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	records := slices.Concat(c.Delegation(c.Domain), c.Own, c.Delegated)
	for _, name := range names {
		n := own.nodes[name]
		if n[dns.TypeA] == nil && n[dns.TypeAAAA] == nil && n[dns.TypeCNAME] == nil && n[dns.TypeNS] == nil {
			records = append(records, addresses(name, c.Ingress...)...)
		}
	}
	if c.Private.IsValid() {
		records = append(records, addresses("*.p."+origin, c.Private)...)
	}
	return records
}

func addresses(name string, ips ...netip.Addr) (records []Record) {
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
