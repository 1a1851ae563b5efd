package apps

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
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
		return a, f.Doc.Errorf([]string{"network"},
			"the network is either public or private, not %q", text.Shorten(f.Network, 30))
	}
	a.Auth, err = f.authMode(c, sites)
	if err != nil {
		return a, f.Doc.Wrap([]string{"auth"}, err)
	}
	for i, typed := range f.AuthExempt {
		exempt, err := exemptPath(typed)
		if err != nil {
			return a, f.Doc.Wrap([]string{"authExempt", strconv.Itoa(i)}, err)
		}
		a.Exempt = append(a.Exempt, exempt)
	}
	for i, typed := range f.CallbacksWith(c) {
		urls, err := callbacks(typed, sites)
		if err != nil {
			return a, f.Doc.Wrap([]string{"oidc", strconv.Itoa(i)}, err)
		}
		a.Callbacks = append(a.Callbacks, urls...)
	}
	if len(a.Callbacks) > 0 {
		a.SignIn, a.SignOut, a.EndOnRestart = c.Sessions.SignIn, c.Sessions.SignOut, c.Sessions.EndOnRestart
	}
	for key, path := range map[string]string{"signIn": a.SignIn, "signOut": a.SignOut} {
		if path != "" && (path[0] != '/' || !pathForm.MatchString(path)) {
			return a, f.Doc.Errorf([]string{"source"},
				"sessions.%s in the chart's dodo.yaml is a path such as /logout, not %q", key, text.Shorten(path, 60))
		}
	}
	// These would look like protection, and give none.
	if len(a.Groups) > 0 && a.Auth == "" && len(a.Callbacks) == 0 && (!a.Private || len(sites) > 0) {
		return a, f.Doc.Wrap([]string{"groups"},
			errs.Invalid.Errorf("groups count only where visitors sign in").Hint(GroupsHint))
	}
	if a.Private || a.Auth != "" {
		a.Sites = sites
	}
	return a, nil
}

// authMode returns whether visitors sign in: as the app's file says, or else as its chart does.
func (s Spec) authMode(c *Chart, sites []store.Site) (store.Auth, error) {
	mode := store.Auth(cmp.Or(s.Auth, c.Auth, AuthOff))
	switch {
	case mode == AuthOff || s.Auth == "" && len(sites) == 0:
		return "", nil
	case mode != store.AuthRequired && mode != store.AuthOptional:
		return "", errs.Invalid.Errorf("auth is required, optional or off, not %q", text.Shorten(string(mode), 30))
	case len(sites) == 0:
		return "", errs.Invalid.Errorf("sign-in stands in front of websites, and the app has none").
			Hint("add one with --expose, or use --auth off")
	}
	return mode, nil
}

func exemptPath(typed string) (string, error) {
	exempt := path.Clean("/" + strings.TrimSuffix(typed, "/*"))
	if !pathForm.MatchString(exempt) || exempt == "/" {
		return "", errs.Invalid.Errorf("%q cannot be exempt", text.Shorten(typed, 60)).
			Hint("give a path such as /api, which covers all below it")
	}
	return exempt, nil
}

var loopbackHosts = []string{"localhost", "127.0.0.1", "::1"}

// callbacks places a path below each website. A whole address stays as it is.
func callbacks(typed string, sites []store.Site) (urls []string, err error) {
	u, err := url.Parse(typed)
	switch {
	case err != nil || u.Fragment != "" || u.User != nil || len(typed) > 500:
	case u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && slices.Contains(loopbackHosts, u.Hostname())):
		return []string{typed}, nil
	case u.Host == "" && strings.HasPrefix(typed, "/") && len(sites) > 0:
		for _, site := range sites {
			// A client returns only to addresses that it has named in full.
			if !store.IsWildcard(site.Host) {
				urls = append(urls, site.URL()+typed)
			}
		}
		return urls, nil
	}
	return nil, errs.Invalid.Errorf("%q is no callback", text.Shorten(typed, 80)).
		Hint("give a path of the app's website such as /oauth/callback, or a whole https address")
}
