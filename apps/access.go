package apps

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"dodo/store"
	"dodo/store/util/text"
)

// The words of an app's file that say who reaches it.
const (
	Public  = "public"
	Private = "private"
	AuthOff = "off"
)

// ClientSecretKey names, with GeneratedName, the secret of an app's OpenID Connect client.
const ClientSecretKey = "oidcSecret"

// GroupsHint says how to make an app's sign-in and groups agree, in a command or a form.
const GroupsHint = "require sign-in (--auth required), or name no group (--group none)"

// IsPrivate reports whether the app answers only inside its environment's network.
func (s Spec) IsPrivate() bool { return s.Network == Private }

// CallbacksWith returns where the app's OpenID Connect client returns to, as the file spells it.
func (s Spec) CallbacksWith(c *Chart) []string {
	if s.OIDC == nil && len(s.WebsitesWith(c)) == 0 {
		return nil
	}
	return *cmp.Or(s.OIDC, &c.OIDC)
}

// Access checks and gathers who may reach an app that has these websites.
func (f *File) Access(c *Chart, sites []store.Site) (a store.Access, err error) {
	a = store.Access{Private: f.IsPrivate(), Groups: slices.Compact(slices.Sorted(slices.Values(f.Groups)))}
	if !a.Private && cmp.Or(f.Network, Public) != Public {
		return a, f.Doc.Errorf([]string{"network"}, "the network is either public or private, not %q", text.Shorten(f.Network, 30))
	}
	switch mode := store.Auth(cmp.Or(f.Auth, c.Auth, AuthOff)); {
	case mode == AuthOff || f.Auth == "" && len(sites) == 0:
	case mode != store.AuthRequired && mode != store.AuthOptional:
		return a, f.Doc.Errorf([]string{"auth"}, "auth is required, optional or off, not %q", text.Shorten(string(mode), 30))
	case len(sites) == 0:
		return a, f.Doc.Errorf([]string{"auth"}, "sign-in stands in front of websites, and the app has none; add one with --expose, or use --auth off")
	default:
		a.Auth = mode
	}
	for i, typed := range f.AuthExempt {
		exempt := path.Clean("/" + strings.TrimSuffix(typed, "/*"))
		if !pathForm.MatchString(exempt) || exempt == "/" {
			return a, f.Doc.Errorf([]string{"authExempt", strconv.Itoa(i)}, "%q cannot be exempt; give a path such as /api, which covers all below it", text.Shorten(typed, 60))
		}
		a.Exempt = append(a.Exempt, exempt)
	}
	for i, typed := range f.CallbacksWith(c) {
		urls, err := callbacks(typed, sites)
		if err != nil {
			return a, f.Doc.Errorf([]string{"oidc", strconv.Itoa(i)}, "%v", err)
		}
		a.Callbacks = append(a.Callbacks, urls...)
	}
	if len(a.Callbacks) > 0 {
		a.SignOut, a.EndOnRestart = c.Sessions.SignOut, c.Sessions.EndOnRestart
	}
	if a.SignOut != "" && (a.SignOut[0] != '/' || !pathForm.MatchString(a.SignOut)) {
		return a, f.Doc.Errorf([]string{"source"},
			"sessions.signOut in the chart's dodo.yaml is a path such as /logout, not %q", text.Shorten(a.SignOut, 60))
	}
	// These would look like protection, and give none.
	if len(a.Groups) > 0 && a.Auth == "" && len(a.Callbacks) == 0 && (!a.Private || len(sites) > 0) {
		return a, f.Doc.Errorf([]string{"groups"}, "groups count only where visitors sign in; %s", GroupsHint)
	}
	if a.Private || a.Auth != "" {
		a.Sites = sites
	}
	return a, nil
}

// callbacks places a path below each website. A whole address stays as it is.
func callbacks(typed string, sites []store.Site) (urls []string, err error) {
	u, err := url.Parse(typed)
	switch {
	case err != nil || u.Fragment != "" || u.User != nil || len(typed) > 500:
	case u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname())):
		return []string{typed}, nil
	case u.Host == "" && strings.HasPrefix(typed, "/") && len(sites) > 0:
		for _, site := range sites {
			urls = append(urls, site.URL()+typed)
		}
		return urls, nil
	}
	return nil, fmt.Errorf("%q is no callback; give a path of the app's website such as /oauth/callback, or a whole https address", text.Shorten(typed, 80))
}
