package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dodo/provision/domains"
	"dodo/provision/hosts"
	"dodo/store"
	"dodo/store/util/text"
)

func (e *exam) checkDNS(ctx context.Context) string {
	signatures := e.figures.Signatures
	var ways []string
	for _, domain := range slices.Sorted(maps.Keys(signatures)) {
		if until := signatures[domain]; time.Until(until) < 14*24*time.Hour {
			e.note(Problem, "check this machine's clock, and dodo's log",
				"the signatures of %s were not renewed, and end on %s", domain, until.Format(time.DateOnly))
		}
		if e.Domains.Registered(domain) != domain {
			e.checkWritten(domain)
		} else if e.Domains.WayOf(domain) != domains.Reserved {
			ways = append(ways, e.checkConnection(ctx, domain))
		}
	}
	if err := e.Domains.Zones.Lagging(ctx, e.Domains.Base); err != nil {
		e.note(Warning, "check that it runs, and has the key of --dns-transfer-key", "%v", err)
	}
	const maxNamed = 3
	if len(ways) > maxNamed {
		ways = append(ways[:maxNamed], text.Count(len(ways)-maxNamed, "more domain")+" connected")
	}
	return strings.Join(append([]string{text.Count(len(signatures), "zone") + " signed"}, ways...), "; ")
}

// checkWritten goes by the last sync, as there may be thousands of domains under the base domain.
func (e *exam) checkWritten(domain string) {
	if state, ok := e.Providers.StateOf(domain); ok && state.Problem != "" {
		e.note(Warning, "see its environment with `ssh dodo dns check`",
			"the records of %s are not up to date: %s", domain, state.Problem)
	}
}

// checkConnection returns the way in which a domain is connected, in words.
func (e *exam) checkConnection(ctx context.Context, domain string) string {
	c, err := e.DNS.Connection(ctx, domain)
	cause, way := strings.Join(c.Problems, "; "), c.Way.Phrase(c.Provider)
	delegate := fmt.Sprintf("enter at %s: %s", c.Place(), strings.Join(c.Records, ", "))
	if len(c.Advice) > 0 {
		delegate += ". " + strings.Join(c.Advice, " ")
	}
	switch {
	case err != nil:
		e.note(Problem, "look in dodo's log", "%s cannot be checked: %v", domain, err)
	case c.Way == domains.NotConnected && c.Begun:
		e.note(Problem, delegate, "%s is not delegated as it should be: %s", domain, cause)
	case c.Way == domains.NotConnected:
		e.note(Problem, fmt.Sprintf("add at its DNS host: %s. Or use `dns provider`, or delegate it: %s",
			strings.Join(c.AddressRecords, ", "), delegate), "%s is not connected", domain)
	case cause != "":
		e.note(Problem, "correct that; `ssh dodo dns check` shows more", "%s is %s, but: %s", domain, way, cause)
	case c.LacksDS:
		e.note(Warning, fmt.Sprintf("enter at %s: %s", c.Place(), c.Records[len(c.Records)-1]),
			"%s is delegated, but without DNSSEC", domain)
	}
	return domain + " is " + way
}

// checkHosts goes by the last look at each name. One that waits for its proof is its tenant's affair.
func (e *exam) checkHosts(env store.Env) {
	list, _ := e.Hosts.Describe(env) // Examine reports a failing store
	for _, host := range list {
		fix := "see what to do with: ssh dodo dns check " + env.Name
		if host.Trusted && time.Until(host.Expires) < 24*time.Hour {
			e.note(Problem, fix, "the certificate of %s ends on %s", host.Name, host.Expires.Format(time.DateOnly))
		} else if host.State == hosts.Failing {
			e.note(Warning, fix, "%s of %s: %s", host.Name, env.Name, host.Problem)
		}
	}
}

func (e *exam) checkCertificates(context.Context) string {
	for _, env := range e.envs {
		renew := "ssh dodo cert renew " + env.Name
		e.checkHosts(env)
		for _, domain := range env.Domains() {
			if e.HasACME && e.Domains.WayOf(domain) == domains.ByRecords {
				continue // its names have their own
			}
			order, _, _ := store.Orders.Read(e.Store, domain) // Examine reports a failing store
			if until, ok := e.figures.Certificates[domain]; ok && time.Until(until) < 24*time.Hour {
				e.note(Problem, renew, "the certificate of %s ends on %s", domain, until.Format(time.DateOnly))
			} else if order.Error != "" && e.HasACME {
				e.note(Warning, "fix that, then: "+renew,
					"the last order for %s failed: %s", domain, text.FirstLine(order.Error))
			}
		}
	}
	shortages, _ := e.Certificates.Shortages(e.envs) // Examine reports a failing store
	for _, shortage := range shortages {
		e.note(Warning, "give new environments domains of their own, or have the CA raise its limit and "+
			"set --acme-limit", "%s", shortage)
	}
	if !e.HasACME && e.Domains.World.Asks(e.Domains.Base) {
		e.note(Warning, "set --acme-directory letsencrypt",
			"no browser trusts the certificates, as they come from the environments' own CAs")
	}
	return text.Count(len(e.figures.Certificates), "certificate") + " valid"
}
