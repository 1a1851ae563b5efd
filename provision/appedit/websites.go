package appedit

import (
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store/util/errs"
)

// setWebsites adds a website for each --expose, or replaces the one at its address. With no --expose, the address
// flags move the websites that there are.
func (e *Editor) setWebsites(s Settings) error {
	sites, expose := slices.Clone(e.WebsitesWith(e.Chart)), s.Expose
	if len(expose) > 0 && (e.isNew || expose[0] == None) {
		sites, expose = []apps.Website{}, withoutNone(expose)
	}
	count := max(len(expose), len(s.Subdomain), len(s.Host), len(s.Path))
	if s.StripPrefix != nil {
		count = max(count, 1)
	}
	isAsked := count+len(s.Expose)+len(s.RedirectFrom)+len(s.RemoveHosts) > 0
	if !isAsked && (!e.isNew || len(sites) == 0) {
		return nil
	}
	sites, err := e.removeHosts(sites, s.RemoveHosts)
	if err != nil {
		return err
	}
	for i := range count {
		if len(expose) == 0 && i < len(sites) {
			s.address(&sites[i], i)
			continue
		}
		var site apps.Website
		if i < len(expose) {
			site.Service, site.Port = e.parseTarget(expose[i])
		} else if len(sites) > 0 {
			site.Service, site.Port = sites[len(sites)-1].Service, sites[len(sites)-1].Port
		}
		s.address(&site, i)
		sites = e.addWebsite(sites, site)
	}
	if err := e.addRedirects(sites, s); err != nil {
		return err
	}
	e.Websites = &sites
	return e.Doc.Set([]string{"websites"}, sites)
}

// parseTarget lets http stand for the web port of an image, whose ports have no names.
func (e *Editor) parseTarget(typed string) (service string, port apps.Port) {
	if typed != "http" || !e.RunsImage() {
		return apps.ParseTarget(typed)
	}
	if sites := e.WebsitesWith(e.Chart); len(sites) > 0 {
		return sites[0].Service, sites[0].Port
	}
	if e.Build != nil {
		return "", ""
	}
	return apps.ParseTarget(typed)
}

// addWebsite has a website take the place of one at its address. In a new app, that is left for the plan to refuse.
func (e *Editor) addWebsite(sites []apps.Website, site apps.Website) []apps.Website {
	same := slices.IndexFunc(sites, func(other apps.Website) bool { return e.sameAddress(site, other) })
	if same < 0 || e.isNew {
		return append(sites, site)
	}
	site.RedirectFrom = sites[same].RedirectFrom
	sites[same] = site
	return sites
}

// address gives a website the address flags at one place.
func (s Settings) address(site *apps.Website, i int) {
	if i < len(s.Subdomain) || i < len(s.Host) {
		site.Subdomain, site.Host = "", ""
	}
	if i < len(s.Subdomain) {
		site.Subdomain = s.Subdomain[i]
	}
	if i < len(s.Host) {
		site.Host = s.Host[i]
	}
	if i < len(s.Path) {
		site.Path = s.Path[i]
	}
	if s.StripPrefix != nil {
		site.StripPrefix = *s.StripPrefix
	}
}

func (e *Editor) sameAddress(a, b apps.Website) bool {
	one, err := a.Address(e.Name, e.Target.Domains(), e.IsPrivate())
	other, _ := b.Address(e.Name, e.Target.Domains(), e.IsPrivate())
	return err == nil && one == other
}

// hostOf returns a website's host, or nothing if the plan will refuse it.
func (e *Editor) hostOf(site apps.Website) string {
	address, _ := site.Address(e.Name, e.Target.Domains(), e.IsPrivate())
	return address.Host
}

func (e *Editor) isHost(typed, host string) bool { return e.hostOf(apps.Website{Host: typed}) == host }

// removeHosts drops the websites and the redirects that have one of some hosts.
func (e *Editor) removeHosts(sites []apps.Website, hosts []string) ([]apps.Website, error) {
	for _, typed := range hosts {
		host, err := apps.PlaceHost(typed, e.Target.Domains(), e.IsPrivate())
		if err != nil {
			return nil, err
		}
		before := len(sites)
		sites = slices.DeleteFunc(sites, func(site apps.Website) bool { return e.hostOf(site) == host })
		if redirected := e.dropRedirect(sites, host); !redirected && len(sites) == before {
			return nil, errs.NotFound.Errorf("%s has no website or redirect at %s", e.Name, host).
				Hint("see its addresses with: %s %s", e.Target.Command("status"), e.Name)
		}
	}
	return sites, nil
}

// dropRedirect reports whether any website had one from a host.
func (e *Editor) dropRedirect(sites []apps.Website, host string) (found bool) {
	for i, site := range sites {
		isIt := func(from string) bool { return e.isHost(from, host) }
		sites[i].RedirectFrom = slices.DeleteFunc(slices.Clone(site.RedirectFrom), isIt)
		found = found || len(sites[i].RedirectFrom) < len(site.RedirectFrom)
	}
	return found
}

func (e *Editor) addRedirects(sites []apps.Website, s Settings) error {
	for i := range sites {
		if slices.Contains(s.RedirectFrom, None) {
			sites[i].RedirectFrom = nil
		}
	}
	for _, typed := range withoutNone(s.RedirectFrom) {
		from, err := apps.PlaceHost(typed, e.Target.Domains(), false)
		if err != nil {
			return err
		}
		if len(sites) == 0 {
			return errs.Invalid.Errorf("%s has no website for %s to redirect to", e.Name, from).
				Hint("add one with --expose")
		}
		e.dropRedirect(sites, from)
		to := &sites[e.redirectTarget(sites, s, from)]
		to.RedirectFrom = append(to.RedirectFrom, from)
	}
	return nil
}

// redirectTarget picks the website whose host differs only by www, or else the first that the command names, or else
// the app's first.
func (e *Editor) redirectTarget(sites []apps.Website, s Settings, from string) int {
	hosts := []string{strings.TrimPrefix(from, "www."), "www." + from}
	if len(s.Host)+len(s.Subdomain) > 0 {
		var named apps.Website
		s.address(&named, 0)
		hosts = append(hosts, e.hostOf(named))
	}
	for _, host := range hosts {
		hasIt := func(site apps.Website) bool { return host != from && e.hostOf(site) == host }
		if i := slices.IndexFunc(sites, hasIt); i >= 0 {
			return i
		}
	}
	return 0
}
