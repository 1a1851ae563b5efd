package dns

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"dodo/apps/builtin/dns/zone"

	"github.com/miekg/dns"
)

// ttl is short, as a self-hoster's address may change.
const ttl = 300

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
		records = append(records, &dns.NS{Hdr: zone.Header(origin, dns.TypeNS, zone.KeyTTL), Ns: server + origin})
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
	// Own are the user's records, as Lines spells them. There can be thousands, which few callers need to parse.
	Own []string
	// Delegated are zones below this one. Only those that share a label with one of the Hosts matter.
	Delegated []string
	// Challenges are the values of a CA's TXT records, by name.
	Challenges map[string][]string
	// Others are the names at which a DNS host that serves these records has some of its own.
	Others []string
}

// Lines returns the zone, but for what it delegates.
func (c Content) Lines() []string {
	return slices.Concat(Lines(c.Delegation(c.Domain)), c.Own, Lines(c.Made()))
}

// Made returns the records that dodo makes for websites and for a CA. A user's address or alias replaces dodo's of
// that name.
func (c Content) Made() (records []Record) {
	taken := c.takenNames()
	for _, name := range c.websiteNames(taken) {
		if !taken.hasAddress(name) && !taken.isDelegated(name) {
			records = append(records, Addresses(name, c.Ingress...)...)
		}
	}
	if c.Private.IsValid() {
		records = append(records, Addresses("*.p."+taken.origin, c.Private)...)
	}
	return append(records, c.challenges()...)
}

func (c Content) takenNames() takenNames {
	taken := takenNames{origin: dns.Fqdn(c.Domain), uses: make(map[string]use, len(c.Own))}
	for _, line := range c.Own {
		taken.add(OwnerOf(line), uses[typeOf(line)])
	}
	for _, domain := range c.Delegated {
		taken.add(dns.Fqdn(domain), forDelegation)
	}
	for _, name := range slices.AppendSeq(slices.Clone(c.Others), maps.Keys(c.Challenges)) {
		taken.add(strings.ToLower(dns.Fqdn(name)), 0)
	}
	return taken
}

// websiteNames are those that must lead to the ingress.
func (c Content) websiteNames(taken takenNames) []string {
	origin := taken.origin
	names := []string{origin}
	if c.Private.IsValid() {
		names = append(names, "*."+origin)
		if taken.has("*." + origin) {
			names = append(names, "portal."+origin)
		}
	}
	for _, host := range c.Hosts {
		name := dns.Fqdn(host)
		isPublic := strings.HasSuffix(name, "."+origin) && !strings.HasSuffix(name, ".p."+origin)
		if isPublic && taken.hidesWildcard(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (c Content) challenges() (records []Record) {
	for _, name := range slices.Sorted(maps.Keys(c.Challenges)) {
		for _, value := range c.Challenges[name] {
			// A resolver must not keep a challenge past its order.
			records = append(records, &dns.TXT{Hdr: zone.Header(dns.Fqdn(name), dns.TypeTXT, 0), Txt: []string{value}})
		}
	}
	return records
}

// Addresses returns the A and AAAA records that lead a name to some IPs.
func Addresses(name string, ips ...netip.Addr) (records []Record) {
	for _, ip := range ips {
		if ip.Is4() {
			records = append(records, &dns.A{Hdr: zone.Header(name, dns.TypeA, ttl), A: ip.AsSlice()})
		} else {
			records = append(records, &dns.AAAA{Hdr: zone.Header(name, dns.TypeAAAA, ttl), AAAA: ip.AsSlice()})
		}
	}
	return records
}
