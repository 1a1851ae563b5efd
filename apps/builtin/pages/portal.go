// Package pages is each environment's portal: the pages at which members sign in, open their apps and tend their
// accounts, and at which admins manage apps and people. Package web decides which requests reach it.
package pages

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

const (
	maxForm = 1 << 20
	policy  = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)

// Portal serves the pages of all environments.
type Portal struct {
	store   *store.Store
	auth    *auth.Service
	backend Backend
	routes  http.Handler
	answers *answers
}

// New returns the portal.
func New(st *store.Store, signIn *auth.Service, backend Backend) *Portal {
	return &Portal{store: st, auth: signIn, backend: backend, routes: routes(), answers: newAnswers()}
}

// visit is one request to a portal.
type visit struct {
	*Portal
	w    http.ResponseWriter
	r    *http.Request
	env  store.Env
	from string
	// who has no ID unless a member is signed in. do and ctx are set for the pages that need one.
	who auth.Visitor
	do  Operations
	ctx context.Context
}

type visitKey struct{}

// Serve answers a request for an environment's portal. from is the visitor's address.
func (p *Portal) Serve(w http.ResponseWriter, r *http.Request, env store.Env, from string) {
	defer guard.Catch(new(error), "portal", env.Name)
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY",
		// A gate needs the Referer's origin to survive the way through the portal.
		"Referrer-Policy": "strict-origin-when-cross-origin", "Cache-Control": "no-store", "X-Robots-Tag": "noindex",
	} {
		w.Header().Set(name, value)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // both protocols can
	}
	if auth.IsOIDC(r.URL.Path) && !p.auth.IsLapsedOIDC(env, r) {
		// The library's one page posts a code to the app, by script.
		w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
		p.auth.ServeOIDC(w, r, env)
		return
	}
	v := &visit{Portal: p, w: w, env: env, from: from}
	v.who, _ = p.auth.Visitor(env, r)
	p.routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitKey{}, v)))
}

func (v *visit) asMember(page func()) {
	switch {
	case v.who.ID == "" && strings.HasSuffix(v.r.URL.Path, "/live"):
		v.w.WriteHeader(http.StatusUnauthorized)
	case v.who.ID == "":
		v.redirect(v.signInURL())
	case v.hasFormToken():
		v.do, v.ctx = v.backend.As(v.r.Context(), v.env, v.who, v.from)
		page()
	}
}

// signInURL leads back to this page, or for a form to the page that it was on.
func (v *visit) signInURL() string {
	next := v.r.URL.RequestURI()
	if v.r.Method == http.MethodPost {
		next = v.cameFrom()
	}
	if next == "" || next == "/" || v.r.URL.Path == auth.LogoutPath {
		return auth.SignInPath
	}
	return auth.SignInURL(next)
}

// cameFrom is the portal's page that has led here, if one has.
func (v *visit) cameFrom() string {
	page, err := url.Parse(v.r.Referer())
	if err != nil || page.Hostname() != v.env.Portal() || !isOwnPath(page.RequestURI()) {
		return ""
	}
	return page.RequestURI()
}

// hasFormToken answers a form that is not from one of the session's own pages.
func (v *visit) hasFormToken() bool {
	if v.r.Method != http.MethodPost || auth.HasFormToken(v.r) {
		return true
	}
	v.fail(http.StatusForbidden, "That form has expired",
		errs.Denied.Errorf("nothing was changed").Hint("open its page again, and try once more"))
	return false
}

func (v *visit) redirect(to string) { http.Redirect(v.w, v.r, to, http.StatusSeeOther) }

// mayFetch lets the page's script ask the apps.
func (v *visit) mayFetch() {
	v.w.Header().Set("Content-Security-Policy", strings.Replace(policy, "connect-src 'self'", "connect-src https:", 1))
}

// mayLeadOn lets the redirects after the page's form end at an app, as browsers hold those to form-action too.
func (v *visit) mayLeadOn() {
	v.w.Header().Set("Content-Security-Policy", policy+" https: http://localhost:* http://127.0.0.1:*")
}

func (v *visit) notFound() {
	v.fail(http.StatusNotFound, "Nothing here", errs.NotFound.Errorf("there is no page at this address"))
}
