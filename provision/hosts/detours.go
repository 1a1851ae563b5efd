package hosts

import (
	"fmt"
	"slices"
	"strings"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/lookup"
	"dodo/provision/domains"
	"dodo/store"
)

// detours returns a warning for each name in the domains whose records dodo writes, if a user's record takes the place
// of dodo's there. That is no fault, as the record may lead to a proxy.
func (s *Service) detours(tx *store.Tx, env store.Env) map[string]string {
	warnings := map[string]string{}
	ingress := s.Domains.IngressOf(tx, env)
	lines, _ := store.Records.Get(tx, env.Name)
	own, err := dns.FromLines(lines)
	if err != nil {
		return nil // the zone's own job reports that
	}
	for _, rr := range own {
		name, ips := strings.TrimSuffix(rr.Header().Name, "."), lookup.AddressesIn([]dns.Record{rr})
		leadsAway := len(ips) > 0 && !slices.Contains(ingress, ips[0]) ||
			dns.Type(rr) == "CNAME" && env.DomainOf(strings.TrimSuffix(dns.Value(rr), ".")) == ""
		if leadsAway && s.Domains.Way(tx, env.DomainOf(name)).WritesDNS() {
			warnings[name] = fmt.Sprintf("your record %s leads its visitors elsewhere; unless that is a proxy, "+
				"remove it with `dns remove`", dns.Spell(rr))
		}
	}
	for _, domain := range env.Domains() {
		if s.Domains.Way(tx, domain) != domains.ByProvider {
			continue
		}
		state, _ := s.Providers.StateIn(tx, domain)
		for _, omitted := range state.Omitted {
			if omitted.Record.IsAddress() {
				warnings[omitted.Record.Name] = "its address is not written: " + omitted.Reason
			}
		}
	}
	return warnings
}
