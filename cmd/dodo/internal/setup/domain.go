package setup

import (
	"context"
	"fmt"
	"strings"
	"time"

	"dodo/apps/builtin/dns/delegation"
	"dodo/apps/builtin/dns/lookup"
	"dodo/cmd/dodo/internal/flagvalue"
	"dodo/provision/domains"
)

// lookupTimeout keeps a name server that is silent from holding up the report.
const lookupTimeout = 5 * time.Second

const connectDomain = `Add these two records at the DNS host of %s:

    %s

   That is all: dodo finds them by itself, and gets a certificate for each website.

   For wildcard certificates, give dodo a token for that host with ` + "`ssh dodo dns provider --base`" + `.
   Or make dodo the name server: open port 53, for UDP and TCP, and enter this at the registrar:

    %s`

// isPointedHere reports whether the domain's records lead to this machine already.
func isPointedHere(ctx context.Context, p plan) bool {
	var world lookup.World
	if address, err := flagvalue.NameServer("dns-resolver", p.settings.get("DNS_RESOLVER")); err == nil {
		world.Resolver = lookup.Resolver(address.String())
	}
	if !world.Asks(p.domain) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	points, _ := domains.PointsAt(ctx, &world, p.domain, p.nameServers.Public) // the report then asks for the records
	return points
}

// domainStep says how the domain is connected or, the simplest way first, how to connect it.
func (r report) domainStep() string {
	domain, way := r.plan.domain, r.identity.way
	records := strings.Join(domains.AddressRecords(domain, r.plan.nameServers.Public), "\n    ")
	registrar := strings.Join(r.identity.registrarRecords, "\n    ")
	if advice := delegation.Advice(r.plan.nameServers, domain); len(advice) > 0 {
		registrar += "\n\n   " + strings.Join(advice, "\n   ")
	}
	switch {
	case way == domains.ByProvider:
		return fmt.Sprintf("%s is %s, where dodo keeps its records.", domain, way.Phrase(r.identity.provider))
	case way == domains.ByDelegation:
		return fmt.Sprintf("%s is %s. Keep port 53 open, for UDP and TCP, and this at its registrar:\n\n    %s",
			domain, way.Phrase(""), registrar)
	case r.isPointed:
		return fmt.Sprintf("%s is %s. See that it has both of these:\n\n    %s",
			domain, domains.ByRecords.Phrase(""), records)
	}
	return fmt.Sprintf(connectDomain, domain, records, registrar)
}
