package auth

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"dodo/store"
)

// SignedOutPath is the portal's page that takes a member's traces in the apps out of a browser.
const SignedOutPath = LogoutPath + "/apps"

// AppSession is an app that signs members in through OpenID Connect, and then keeps sessions of its own.
type AppSession struct {
	App string
	// URL is its first website, if it has one.
	URL string
	// SignOutURL, if the app has one, ends the session of a browser that posts to it.
	SignOutURL   string
	EndOnRestart bool
	access       store.Access
}

// AppSessions lists an environment's apps that keep sessions of their own.
func AppSessions(tx *store.Tx, env store.Env) (list []AppSession) {
	for _, app := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		access := app.Applied.Access
		if len(access.Callbacks) == 0 {
			continue
		}
		session := AppSession{App: app.Name, EndOnRestart: access.EndOnRestart, access: access}
		if len(app.Applied.URLs) > 0 {
			session.URL = app.Applied.URLs[0]
		}
		// A browser sends its cookies with the portal's post only within the portal's own site.
		if access.SignOut != "" && isInDomain(session.URL, env.Domain) {
			session.SignOutURL = session.URL + access.SignOut
		}
		list = append(list, session)
	}
	return list
}

func isInDomain(address, domain string) bool {
	u, err := url.Parse(address)
	return err == nil && strings.HasSuffix("."+u.Hostname(), "."+domain)
}

// AppSessions lists those that the member may sign in to.
func (who Identity) AppSessions(tx *store.Tx, env store.Env) (list []AppSession) {
	for _, session := range AppSessions(tx, env) {
		if who.MayOpen(session.access) {
			list = append(list, session)
		}
	}
	return list
}

// Traces are what a browser may hold of a member who has signed out, and only the browser can remove.
type Traces struct {
	// ForgetURLs each take a guarded website's cookie and cached pages from a browser that posts to them.
	ForgetURLs []string
	Sessions   []AppSession
	// Next is where the browser goes afterwards.
	Next string
}

// AfterSignOut returns where a browser goes that a member has left: to next, by way of SignedOutPath
// if they may have traces in it. by is the app that has signed them out, if one has.
// The member may have left a group since they opened an app, or have been removed, so every app is asked.
func (s *Service) AfterSignOut(tx *store.Tx, env store.Env, member, by, next string) string {
	who, _ := Identify(tx, env, member)
	traces := Traces{Next: next}
	for _, app := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		if access := app.Applied.Access; access.Auth != "" {
			for _, site := range access.Sites {
				// Somebody else answers at a name that is not proved.
				if !store.IsWildcard(site.Host) && store.MayServe(tx, env, site.Host) {
					traces.ForgetURLs = append(traces.ForgetURLs, site.URL()+forgetPath)
				}
			}
		}
	}
	for _, session := range AppSessions(tx, env) {
		if session.App != by && (session.SignOutURL != "" || who.ID == "" || who.MayOpen(session.access)) {
			traces.Sessions = append(traces.Sessions, session)
		}
	}
	if len(traces.ForgetURLs) == 0 && len(traces.Sessions) == 0 {
		return next
	}
	id := newToken()
	s.traces.put(env.Key(id), who.ID, traces) // all who are no members share one allowance
	return SignedOutPath + "?id=" + id
}

// Traces returns those that a request for SignedOutPath is about.
func (s *Service) Traces(env store.Env, r *http.Request) (Traces, bool) {
	return s.traces.peek(env.Key(r.URL.Query().Get("id")))
}

// forget answers with an error, as the ingress would send any other request on to the app.
func (g gate) forget() {
	if g.r.Method != http.MethodPost || g.r.Header.Get("Origin") != Issuer(g.Env) {
		http.Error(g.w, "Only the portal may ask for this.", http.StatusForbidden)
		return
	}
	gone := g.cookie("")
	gone.MaxAge = -1
	http.SetCookie(g.w, gone)
	g.w.Header().Set("Clear-Site-Data", `"cache"`)
	g.w.WriteHeader(http.StatusGone)
}

// SignOut ends a session, and takes it from the browser.
func SignOut(tx *store.Tx, w http.ResponseWriter, env store.Env, session string) {
	EndSession(tx, env, session)
	tx.AfterCommit(func() {
		http.SetCookie(w, cookie(sessionCookie, "", -time.Second))
		http.SetCookie(w, cookie(lastCookie, "", -time.Second))
		http.SetCookie(w, hintCookie(env, "", -time.Second))
	})
}

// LastMember returns the ID of the member who last signed in with a browser, and did not sign out.
// The browser can forge it, so it is good only for cleaning up after them.
func LastMember(r *http.Request) string {
	last, err := r.Cookie(lastCookie)
	if err != nil {
		return ""
	}
	return last.Value
}

// SignOutToken names a member in their pages, so that signing out finds their traces even after
// the session has ended. It opens nothing.
func (s *Service) SignOutToken(env store.Env, member string) (string, error) {
	secret, err := s.SetUp(env)
	if err != nil {
		return "", err
	}
	return member + "." + mac(secret, "sign out", member), nil
}

// MemberOfSignOutToken returns the ID in such a token, or nothing if it is not one.
func (s *Service) MemberOfSignOutToken(env store.Env, token string) string {
	member, _, _ := strings.Cut(token, ".")
	want, err := s.SignOutToken(env, member)
	if err != nil || !equal(want, token) {
		return ""
	}
	return member
}
