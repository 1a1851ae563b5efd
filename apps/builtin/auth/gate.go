package auth

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"dodo/store"
)

// A guarded app has a cookie of its own, which opens nothing else. To get it,
// the browser goes to the portal and comes back with a ticket.
const (
	// EnterPath is the portal's part in that.
	EnterPath = "/enter"
	// ExpiredPath is its page for a browser whose ticket has failed twice.
	ExpiredPath = "/expired"
	// These are below each guarded website, and never reach the app.
	ownFolder  = "/.dodo"
	returnPath = ownFolder + "/enter"
	LoginPath  = ownFolder + "/login"
	logoutPath = ownFolder + "/logout"
	forgetPath = ownFolder + "/forget"

	// stateCookie ties a ticket to the browser that asked. triedCookie holds the last hint that was followed.
	stateCookie = hostCookie + "_state"
	triedCookie = hostCookie + "_tried"
)

// Guarded is one app, as its gate needs it.
type Guarded struct {
	Env  store.Env
	Name string
	store.Access
}

type gate struct {
	*Service
	Guarded
	site store.Site
	w    http.ResponseWriter
	r    *http.Request
}

// Gate decides on a request for an app. It either answers it, or returns the
// headers that the app gets in place of the visitor's.
func (s *Service) Gate(w http.ResponseWriter, r *http.Request, app Guarded) (http.Header, bool) {
	site, ok := app.SiteAt(r.Host, r.URL.Path)
	if !ok {
		http.NotFound(w, r)
		return nil, false
	}
	g := gate{s, app, site, w, r}
	if own := g.ownPath(); store.IsBelow(own, ownFolder) {
		g.serveOwn(own)
		return nil, false
	}
	pass := http.Header{}
	if cookies := AppsCookies(r); cookies != "" {
		pass.Set("Cookie", cookies)
	}
	who, known := g.visitor()
	if known {
		pass.Set("Remote-User", who.Name)
		pass.Set("Remote-Name", who.Name)
		pass.Set("Remote-Email", who.Address(app.Env))
		pass.Set("Remote-Groups", strings.Join(who.Groups, ","))
		return pass, true
	}
	if answered := g.answerAnonymous(); answered {
		return nil, false
	}
	return pass, true
}

// answerAnonymous answers a visitor who is not signed in, unless they may pass.
func (g gate) answerAnonymous() (answered bool) {
	switch {
	case g.isExempt():
		return false
	case g.Auth == store.AuthOptional:
		return g.followHint()
	case g.isEmbedded() && g.isFromOutside():
		// Signing in would not help, and the browser would go round in circles.
		const message = "Only pages of this environment may include this, and they must send a Referer."
		http.Error(g.w, message, http.StatusForbidden)
	case g.r.Method == http.MethodGet || g.r.Method == http.MethodHead:
		g.toPortal(g.r.URL.RequestURI())
	default:
		http.Error(g.w, "Sign in first, at https://"+g.site.Host+g.root()+LoginPath, http.StatusUnauthorized)
	}
	return true
}

// StillAdmits reports whether a request that Gate has let through, with a member or without, would still pass so.
func (s *Service) StillAdmits(r *http.Request, app Guarded, signedIn bool) bool {
	site, ok := app.SiteAt(r.Host, r.URL.Path)
	g := gate{s, app, site, nil, r}
	_, known := g.visitor()
	return ok && (known || !signedIn && (g.isExempt() || app.Auth == store.AuthOptional || s.IsPreflight(r, app)))
}

// AppsCookies returns a request's cookies as they came, but for dodo's own.
func AppsCookies(r *http.Request) string {
	var kept []string
	for pair := range strings.SplitSeq(strings.Join(r.Header.Values("Cookie"), ";"), ";") {
		pair = strings.TrimSpace(pair)
		if pair != "" && !strings.HasPrefix(pair, hostCookie) && !strings.HasPrefix(pair, domainCookie) {
			kept = append(kept, pair)
		}
	}
	return strings.Join(kept, "; ")
}

func (g gate) root() string { return strings.TrimSuffix(g.site.Path, "/") }

func (g gate) ownPath() string { return strings.TrimPrefix(g.r.URL.Path, g.root()) }

// cookie is confined to the website's path, as another app may share its host.
func (g gate) cookie(value string) *http.Cookie {
	c := cookie(hostCookie+"-"+g.Name, value, sessionLife)
	if g.root() != "" {
		c.Name, c.Path = domainCookie+"-"+g.Name, g.site.Path
	}
	return c
}

func (g gate) seal(session string) (string, error) {
	secret, err := g.SetUp(g.Env)
	if err != nil {
		return "", err
	}
	return g.sealWith(secret, session), nil
}

func (g gate) sealWith(secret []byte, session string) string {
	return session + "." + mac(secret, "app", session, g.Name, g.site.Host)
}

func (g gate) visitor() (Visitor, bool) {
	var who Visitor
	err := g.store.View(func(tx *store.Tx) error {
		if session, ok := g.sealedSession(tx); ok {
			who = g.visitors.Get(tx, g.Env.Key(session), func() Visitor {
				who, _ := Resume(tx, g.Env, session)
				return who
			})
		}
		return nil
	})
	if err != nil || isPast(who.Until) || g.isFromOutside() {
		return Visitor{}, false
	}
	return who, who.MayOpen(g.Access)
}

// sealedSession returns the session that the app's cookie names, if the gate has made that cookie.
func (g gate) sealedSession(tx *store.Tx) (string, bool) {
	secret := g.secrets.Get(tx, g.Env.ID, func() []byte {
		secret, _ := tx.Unseal(sealedName(g.Env, "secret"))
		return secret
	})
	for _, c := range g.r.CookiesNamed(g.cookie("").Name) {
		session, _, _ := strings.Cut(c.Value, ".")
		if secret != nil && equal(g.sealWith(secret, session), c.Value) {
			return session, true
		}
	}
	return "", false
}

// isEmbedded reports whether the request is for a part of a page on a neighbouring host.
func (g gate) isEmbedded() bool {
	return g.r.Header.Get("Sec-Fetch-Site") == "same-site" && g.r.Header.Get("Sec-Fetch-Dest") != "document"
}

// isFromOutside reports whether another environment's page has made the request.
// Browsers count sibling domains as one site, and send cookies between them.
func (g gate) isFromOutside() (outside bool) {
	origin := g.r.Header.Get("Origin")
	// Scripts, images and frames are asked for with no Origin.
	if origin == "" && g.isEmbedded() {
		page, err := url.Parse(g.r.Referer())
		if err != nil || page.Host == "" {
			return true
		}
		origin = page.Scheme + "://" + page.Host
	}
	if origin == "" || origin == "https://"+g.site.Host {
		return false
	}
	if origin == "null" {
		return g.r.Header.Get("Sec-Fetch-Site") != "same-origin"
	}
	err := g.store.View(func(tx *store.Tx) error {
		env, _ := store.EnvOfHost(tx, strings.TrimPrefix(origin, "https://"))
		outside = env.ID != g.Env.ID || !strings.HasPrefix(origin, "https://")
		return nil
	})
	return outside || err != nil
}

func (g gate) cookieValue(name string) string {
	if c, err := g.r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

// followHint asks the portal once for each sign-in there.
func (g gate) followHint() bool {
	value := g.cookieValue(hintCookie(g.Env, "", 0).Name)
	mode := g.r.Header.Get("Sec-Fetch-Mode")
	navigates := g.r.Method == http.MethodGet && (mode == "" || mode == "navigate")
	if value == "" || g.cookieValue(triedCookie+"_"+g.Name) == value || !navigates {
		return false
	}
	http.SetCookie(g.w, cookie(triedCookie+"_"+g.Name, value, time.Hour))
	g.toPortal(g.r.URL.RequestURI(), quietTrip)
	return true
}

// A trip to the portal may have one of these flags. A quiet one comes back even with no member, and a second one
// follows a ticket that did not work.
const (
	quietTrip  = "quiet"
	secondTrip = "second"
)

func (g gate) toPortal(uri string, flags ...string) {
	// Several tabs may be on their way at once.
	state := g.cookieValue(stateCookie)
	if state == "" {
		state = newToken()
	}
	http.SetCookie(g.w, cookie(stateCookie, state, time.Hour))
	query := g.target(uri)
	query.Set("state", digest(state))
	for _, flag := range flags {
		query.Set(flag, "1")
	}
	g.redirect(Issuer(g.Env) + EnterPath + "?" + query.Encode())
}

// target is what Destination reads.
func (g gate) target(uri string) url.Values {
	return url.Values{"app": {g.Name}, "to": {"https://" + g.site.Host + uri}}
}

func (g gate) redirect(to string) {
	g.w.Header().Set("Cache-Control", "no-store")
	http.Redirect(g.w, g.r, to, http.StatusFound)
}

func (g gate) serveOwn(path string) {
	switch path {
	case LoginPath:
		g.toPortal(g.site.Path)
	case logoutPath:
		g.redirect("https://" + g.Env.Portal() + LogoutPath)
	case forgetPath:
		g.forget()
	case returnPath:
		g.redeemTicket()
	default:
		http.NotFound(g.w, g.r)
	}
}
