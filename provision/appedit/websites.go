package appedit

import (
	"slices"

	"dodo/apps"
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
	if count == 0 && len(s.Expose) == 0 && (!e.isNew || len(sites) == 0) {
		return nil
	}
	for i := range count {
		if len(expose) == 0 && i < len(sites) {
			s.address(&sites[i], i)
			continue
		}
		var site apps.Website
		if i < len(expose) {
			site.Service, site.Port = apps.ParseTarget(expose[i])
		} else if len(sites) > 0 {
			site.Service, site.Port = sites[len(sites)-1].Service, sites[len(sites)-1].Port
		}
		s.address(&site, i)
		sites = e.addWebsite(sites, site)
	}
	e.Websites = &sites
	return e.Doc.Set([]string{"websites"}, sites)
}

// addWebsite has a website take the place of one at its address. In a new app, that is left for the plan to refuse.
func (e *Editor) addWebsite(sites []apps.Website, site apps.Website) []apps.Website {
	same := slices.IndexFunc(sites, func(other apps.Website) bool { return e.sameAddress(site, other) })
	if same < 0 || e.isNew {
		return append(sites, site)
	}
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
