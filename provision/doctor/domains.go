package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dodo/store"
	"dodo/store/util/text"
)

func (e *exam) checkDNS(ctx context.Context) string {
	signatures, asked := e.figures.Signatures, 0
	for _, domain := range slices.Sorted(maps.Keys(signatures)) {
		if until := signatures[domain]; time.Until(until) < 14*24*time.Hour {
			e.note(Problem, "check this machine's clock, and dodo's log",
				"the signatures of %s were not renewed, and end on %s", domain, until.Format(time.DateOnly))
		}
		if e.Domains.Registered(domain) != domain || !e.Domains.Resolver.Asks(domain) {
			continue
		}
		asked++
		e.checkDelegation(ctx, domain)
	}
	if err := e.Domains.Zones.Lagging(ctx, e.Domains.Base); err != nil {
		e.note(Warning, "check that it runs, and has the key of --dns-transfer-key", "%v", err)
	}
	return fmt.Sprintf("%s signed, and %s checked",
		text.Count(len(signatures), "zone"), text.Count(asked, "delegation"))
}

func (e *exam) checkDelegation(ctx context.Context, domain string) {
	d, err := e.Domains.CheckDelegation(ctx, domain)
	switch {
	case err != nil || !d.Delegated:
		fix := fmt.Sprintf("enter at %s: %s", d.Place(), strings.Join(d.Records, ", "))
		if len(d.Advice) > 0 {
			fix += ". " + strings.Join(d.Advice, " ")
		}
		cause := cmp.Or(strings.Join(d.Problems, "; "), fmt.Sprint(err))
		e.note(Problem, fix, "%s is not delegated as it should be: %s", domain, cause)
	case d.LacksDS:
		e.note(Warning, fmt.Sprintf("enter at %s: %s", d.Place(), d.Records[len(d.Records)-1]),
			"%s is delegated, but without DNSSEC", domain)
	}
}

func (e *exam) checkCertificates(context.Context) string {
	for _, env := range e.envs {
		renew := "ssh dodo cert renew " + env.Name
		for _, domain := range env.Domains() {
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
	if !e.HasACME && e.Domains.Resolver.Asks(e.Domains.Base) {
		e.note(Warning, "set --acme-directory letsencrypt",
			"no browser trusts the certificates, as they come from the environments' own CAs")
	}
	return text.Count(len(e.figures.Certificates), "certificate") + " valid"
}
