package auth

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
)

// ticket is what a browser brings from the portal to a gate.
type ticket struct{ env, app, host, state, session, to string }

// Errors of Enter.
var (
	ErrSignIn     error = errs.Denied.Errorf("sign in first")
	ErrNotInGroup error = errs.Denied.Errorf("you are in none of its groups").Hint("ask an admin to add you")
	errNoApp      error = errs.NotFound.Errorf("there is no such app here")
)

// Destination is the page of a guarded app that a browser is on its way to.
type Destination struct {
	App  store.App
	Site store.Site
	// URI is its path and query.
	URI string
}

// URL spells its address.
func (d Destination) URL() string { return "https://" + d.Site.Host + d.URI }

// Destination checks what a gate has named in a request to the portal.
func (s *Service) Destination(env store.Env, r *http.Request) (Destination, error) {
	query := r.URL.Query()
	app, _, err := store.Apps.Read(s.store, store.Key(env.Name, query.Get("app")))
	if err != nil {
		return Destination{}, errors.Join(errNoApp, err)
	}
	to, err := url.Parse(query.Get("to"))
	if err != nil {
		return Destination{}, errNoApp
	}
	site, ok := app.Applied.Access.SiteAt(to.Host, to.Path)
	if !ok || !s.holds(env, site.Host) {
		return Destination{}, errNoApp
	}
	return Destination{app, site, to.RequestURI()}, nil
}

// holds reports whether a host is an environment's. A ticket must not go to a name that an app has only asked for.
func (s *Service) holds(env store.Env, host string) (ok bool) {
	err := s.store.View(func(tx *store.Tx) error {
		ok = store.MayServe(tx, env, host) || store.MayServe(tx, env, store.WildcardOver(host))
		return nil
	})
	return ok && err == nil
}

// Enter is the portal's answer to a gate. It returns where the browser goes next.
func (s *Service) Enter(env store.Env, r *http.Request) (string, error) {
	to, err := s.Destination(env, r)
	if err != nil {
		return "", err
	}
	query, access := r.URL.Query(), to.App.Applied.Access
	who, known := s.Visitor(env, r)
	switch admitted := known && who.MayOpen(access); {
	case !admitted && query.Has(quietTrip) && access.Auth == store.AuthOptional:
		return to.URL(), nil
	case !known:
		return "", ErrSignIn
	case !admitted:
		return "", ErrNotInGroup
	}
	key := newToken()
	s.tickets.put(key, who.ID, ticket{env.ID, to.App.Name, to.Site.Host, query.Get("state"), who.Session, to.URL()})
	// The page is named again for a gate that no longer finds the ticket.
	back := url.Values{"ticket": {key}, "to": {to.URI}}
	if query.Has(secondTrip) {
		back.Set(secondTrip, "1")
	}
	return to.Site.URL() + returnPath + "?" + back.Encode(), nil
}

// redeemTicket gives the app's cookie to a browser that is back from the portal.
func (g gate) redeemTicket() {
	t, found := g.tickets.take(g.r.URL.Query().Get("ticket"))
	isForHere := t.env == g.Env.ID && t.app == g.Name && t.host == g.site.Host
	value, err := g.seal(t.session)
	if err != nil || !found || !isForHere || !equal(t.state, digest(g.cookieValue(stateCookie))) {
		g.startOver()
		return
	}
	http.SetCookie(g.w, g.cookie(value))
	g.redirect(t.to)
}

// startOver follows a ticket that has expired, or is another browser's. If the next fails too, cookies are blocked.
func (g gate) startOver() {
	query := g.r.URL.Query()
	uri := query.Get("to")
	if !strings.HasPrefix(uri, g.site.Path) {
		uri = g.site.Path
	}
	if query.Has(secondTrip) {
		g.redirect(Issuer(g.Env) + ExpiredPath + "?" + g.target(uri).Encode())
		return
	}
	g.toPortal(uri, secondTrip)
}
