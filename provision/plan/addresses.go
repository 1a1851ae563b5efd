package plan

import (
	"slices"
	"strings"

	"dodo/deploy/tenancy"
	"dodo/provision/appspec"
	"dodo/provision/domains"
	"dodo/provision/isolation"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// addressesOf are a revision's URLs, and then those that redirect to them.
func addressesOf(r store.Revision) []string {
	addresses := slices.Clone(r.URLs)
	for _, redirect := range r.Redirects {
		addresses = append(addresses, "https://"+redirect.From)
	}
	return addresses
}

// checkAddresses sees that each host and path belongs to one app.
func checkAddresses(records map[string]store.App, names []string, changing []*appspec.App) (mistakes []error) {
	owners := map[string]string{}
	for _, name := range names {
		if slices.ContainsFunc(changing, func(a *appspec.App) bool { return a.Name == name }) {
			continue
		}
		// An update that failed has left the app at its old addresses.
		for _, address := range slices.Concat(addressesOf(records[name].Desired), addressesOf(records[name].Applied)) {
			owners[address] = name
		}
	}
	for _, a := range changing {
		for i, address := range addressesOf(a.Revision) {
			refuse := func(cause error) { mistakes = append(mistakes, a.Doc.Wrap(appspec.Item("websites", i), cause)) }
			if owner, taken := owners[address]; owner == a.Name {
				refuse(errs.Invalid.Errorf("%s is given twice", address).
					Hint("drop one --expose or --redirect-from, or give each its own --subdomain or --path"))
			} else if taken {
				refuse(errs.Exists.Errorf("%s belongs to the app %s", address, owner).
					Hint("choose another subdomain or path"))
			}
			owners[address] = a.Name
		}
		mistakes = append(mistakes, checkRedirects(a))
	}
	return mistakes
}

// checkRedirects refuses one from the host of its own website, which would send every other path there.
func checkRedirects(a *appspec.App) error {
	for _, redirect := range a.Revision.Redirects {
		if strings.HasPrefix(redirect.To, "https://"+redirect.From+"/") {
			cause := errs.Invalid.Errorf("%s is the website's own host, and cannot redirect to it", redirect.From)
			return a.Doc.Wrap([]string{"websites"}, cause.Hint("name another with --redirect-from"))
		}
	}
	return nil
}

// checkHosts refuses a host that is another environment's, and too many. An app that has asked for a name before
// somebody else proved it can still be changed, and a backup comes back as it was; such a name gets no route.
func (p *planning) checkHosts(env store.Env, changing []*appspec.App) (mistakes []error) {
	var unusual []string
	err := p.Store.View(func(tx *store.Tx) error {
		for _, a := range changing {
			before := p.Apps[a.Name].Desired.Hosts()
			for _, host := range a.Revision.Hosts() {
				isKnown := slices.Contains(before, host) || is[Restore](p.Intent)
				if isKnown && env.DomainOf(host) == "" {
					continue
				}
				if err := p.Domains.CheckHostFree(tx, env, host); err != nil {
					mistakes = append(mistakes, a.Doc.Wrap(websiteOf(a, host), err))
				}
				if !isKnown && !domains.IsPlain(env, host) {
					unusual = append(unusual, host)
				}
			}
		}
		if len(unusual) == 0 {
			return nil
		}
		return domains.CheckHostCount(tx, env, unusual)
	})
	return append(mistakes, err)
}

// websiteOf is where a host stands in an app's file.
func websiteOf(a *appspec.App, host string) []string {
	if i := slices.IndexFunc(a.Sites, func(site store.Site) bool { return site.Host == host }); i >= 0 {
		return appspec.Item("websites", i)
	}
	return []string{"websites"}
}

// policy says which hosts a chart's own Ingress may have.
func (p *planning) policy() (policy tenancy.Policy, err error) {
	env, isEnv := p.Target.(target.Env)
	if !isEnv {
		return policy, nil
	}
	return isolation.PolicyOf(p.Domains, env.Record)
}
