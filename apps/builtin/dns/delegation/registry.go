package delegation

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"dodo/apps/builtin/dns"
)

// strictRegistries are known to refuse a domain whose name servers are all at one address.
var strictRegistries = []string{"de", "it", "no"}

// IsSubdomain reports whether a domain is delegated at the DNS host of the one above, and not at a registrar.
func IsSubdomain(domain string) bool {
	registered, err := publicsuffix.EffectiveTLDPlusOne(domain)
	return err == nil && registered != domain
}

// Advice says, in sentences, what to do where the records of a delegation cannot be entered. Most domains need none.
func Advice(s dns.Servers, domain string) []string {
	if IsSubdomain(domain) {
		return []string{"If the DNS host of the domain above takes no addresses below an NS record, enter these in " +
			"place of the NS and address records: " + withoutGlue(s, domain)}
	}
	isApart := func(ip netip.Addr) bool { return !slices.Contains(s.Public, ip) }
	_, isRegistry := publicsuffix.PublicSuffix(domain)
	top := domain[strings.LastIndex(domain, ".")+1:]
	if !isRegistry || len(top) != 2 || slices.ContainsFunc(s.Secondaries, isApart) {
		return nil
	}
	refusal := "The registries of some countries refuse two name servers at one address, and ." + top + "'s may."
	if slices.Contains(strictRegistries, top) {
		refusal = "The registry of ." + top + " refuses two name servers at one address, so it will not take these."
	}
	return []string{
		refusal,
		"One way out is a secondary name server at another address: start dodo with --dns-secondary.",
		fmt.Sprintf("The other is to give dodo a subdomain in place of %s, such as dodo.%[1]s, and to enter at "+
			"your present DNS host: %s", domain, withoutGlue(s, "dodo."+domain)),
	}
}

// withoutGlue spells a delegation of a subdomain to one name server, whose name is in the zone above.
func withoutGlue(s dns.Servers, domain string) string {
	server := "ns-" + domain + "."
	lines := []string{domain + ". NS " + server}
	for _, rr := range dns.Addresses(server, s.Public...) {
		lines = append(lines, dns.Spell(rr))
	}
	return strings.Join(lines, " and ")
}
