package web

import (
	"context"
	"net/http"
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

// visit is one request to a portal.
type visit struct {
	*Server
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

func (s *Server) portalRoutes() http.Handler {
	mux := http.NewServeMux()
	open := func(pattern string, page func(*visit)) {
		mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
			v := r.Context().Value(visitKey{}).(*visit)
			v.r = r
			if r.Method == http.MethodPost {
				v.once(page)
			} else {
				page(v)
			}
		})
	}
	members := func(pattern string, page func(*visit)) { open(pattern, func(v *visit) { v.asMember(page) }) }

	mux.Handle("GET /static/{file}", assets)
	open("/", (*visit).notFound)
	open("GET /ca.crt", (*visit).downloadCA)
	open("GET "+auth.SignInPath, (*visit).signInPage)
	open("POST "+auth.SignInPath, (*visit).signIn)
	for _, path := range []string{"/welcome/{token}", "/login/{token}"} {
		open("GET "+path, (*visit).linkPage)
		open("POST "+path, (*visit).useLink)
	}
	open("GET "+auth.EnterPath, (*visit).enter)
	members("GET "+auth.DeniedPath, (*visit).denied)
	members("GET "+auth.LogoutPath, (*visit).signOutPage)
	open("POST "+auth.LogoutPath, (*visit).signOut)
	open("GET "+auth.SignedOutPath, (*visit).signedOutPage)
	members("GET /account", (*visit).accountPage)
	members("POST /account", (*visit).changePassword)

	members("GET /{$}", (*visit).launcher)
	members("GET /live", (*visit).liveLauncher)
	members("GET /devices", (*visit).devicesPage)
	members("POST /devices", (*visit).addDevice)
	members("POST /devices/{name}/remove", (*visit).removeDevice)

	members("GET /catalog", (*visit).catalogPage)
	for _, path := range []string{"/catalog/{source}", "/apps/{app}"} {
		members("GET "+path, (*visit).formPage)
		members("POST "+path, (*visit).submitForm)
	}
	members("POST /apps/{app}/restart", (*visit).restartApp)
	members("POST /apps/{app}/discard", (*visit).dropChange)
	members("GET /apps/{app}/remove", (*visit).removePage)
	members("POST /apps/{app}/remove", (*visit).removeApp)
	members("GET /jobs/{id}", (*visit).jobPage)
	members("POST /jobs/{id}/retry", (*visit).retryJob)
	members("GET /jobs/{id}/live", (*visit).liveJob)
	// This also covers the forms that come before a session, and refuses sibling domains.
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *Server) servePortal(w http.ResponseWriter, r *http.Request, env store.Env, from string) {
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
	if auth.IsOIDC(r.URL.Path) {
		// The library's one page posts a code to the app, by script.
		w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
		s.auth.ServeOIDC(w, r, env)
		return
	}
	v := &visit{Server: s, w: w, env: env, from: from}
	v.who, _ = s.auth.Visitor(env, r)
	s.portal.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitKey{}, v)))
}

func (v *visit) asMember(page func(*visit)) {
	switch isPost := v.r.Method == http.MethodPost; {
	case v.who.ID == "" && strings.HasSuffix(v.r.URL.Path, "/live"):
		v.w.WriteHeader(http.StatusUnauthorized)
	case v.who.ID == "" && (isPost || v.r.URL.Path == "/" || v.r.URL.Path == auth.LogoutPath):
		v.redirect(auth.SignInPath)
	case v.who.ID == "":
		v.redirect(auth.SignInURL(v.r.URL.RequestURI()))
	case isPost && !auth.HasFormToken(v.r):
		v.fail(http.StatusForbidden, "That form has expired",
			errs.Denied.Errorf("go back, reload the page, and try again"))
	default:
		v.do, v.ctx = v.backend.As(v.r.Context(), v.env, v.who, v.from)
		page(v)
	}
}

func (v *visit) redirect(to string) { http.Redirect(v.w, v.r, to, http.StatusSeeOther) }

func (v *visit) notFound() {
	v.fail(http.StatusNotFound, "Nothing here", errs.NotFound.Errorf("there is no page at this address"))
}
