package store

import (
	"net/netip"
	"strings"
)

// Auth says whether visitors sign in before they reach an app. Empty is off.
type Auth string

// The modes in which dodo stands in front of an app.
const (
	AuthRequired Auth = "required"
	AuthOptional Auth = "optional"
)

// Access is who may reach an app, and by which way.
type Access struct {
	Private bool `json:"private,omitempty"`
	Auth    Auth `json:"auth,omitempty"`
	// Groups, if there are any, are the only ones whose members may sign in.
	Groups []string `json:"groups,omitempty"`
	// Exempt are paths that need no sign-in, with all below them.
	Exempt []string `json:"exempt,omitempty"`
	// Callbacks are the addresses of the app's OpenID Connect client, if it has one.
	Callbacks []string `json:"callbacks,omitempty"`
	// SignIn is the path at which such an app begins single sign-on with no form of its own, if it has one.
	SignIn string `json:"signIn,omitempty"`
	// SignOut is the path at which such an app ends a session of its own, if it has one.
	// EndOnRestart means that a restart ends all its sessions.
	SignOut      string `json:"signOut,omitempty"`
	EndOnRestart bool   `json:"endOnRestart,omitempty"`
	// Sites are recorded only if dodo guards or serves them.
	Sites []Site `json:"sites,omitempty"`
}

// Site is one website of an app.
type Site struct {
	Host        string `json:"host"`
	Path        string `json:"path"`
	Service     string `json:"service,omitempty"`
	Port        string `json:"port,omitempty"`
	StripPrefix bool   `json:"stripPrefix,omitempty"`
}

// URL spells the website's address.
func (s Site) URL() string { return "https://" + s.Host + strings.TrimSuffix(s.Path, "/") }

// SiteAt returns the website that serves an address, if one does. That of a wildcard has the host that was asked for.
func (a Access) SiteAt(host, path string) (Site, bool) {
	site, ok := a.SiteNamed(host, path)
	if !ok {
		site, ok = a.SiteNamed(WildcardOver(host), path)
	}
	if !ok || IsWildcard(host) {
		return Site{}, false
	}
	site.Host = host
	return site, true
}

// SiteNamed is SiteAt for the websites that have this very host.
func (a Access) SiteNamed(host, path string) (best Site, ok bool) {
	for _, site := range a.Sites {
		if site.Host == host && IsBelow(path, site.Path) && len(site.Path) > len(best.Path) {
			best, ok = site, true
		}
	}
	return best, ok
}

// IsBelow reports whether a path is prefix, or lies in that folder.
func IsBelow(path, prefix string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(prefix, "/")+"/")
}

// Issuer is what pods need to reach their environment's OpenID provider, whatever DNS says.
type Issuer struct {
	Host    string     `json:"host"`
	Address netip.Addr `json:"address"`
	// CA is in PEM.
	CA string `json:"ca"`
}
