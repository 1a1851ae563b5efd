package auth

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/util/expect"
)

const portalURL = "https://portal.home.test"

// fixture is the sign-in of home on a real store. ana is in the group crew, and ben in none.
type fixture struct {
	*testing.T
	service  *Service
	ana, ben store.Member
	// signOuts counts the sessions that apps have ended.
	signOuts int
}

func secretOf(app string) string { return "secret-of-" + app }

func newFixture(t *testing.T) *fixture {
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, st.Close()) })
	f := &fixture{T: t}
	clientSecret := func(_ store.Env, app string, _ store.Revision) (string, error) { return secretOf(app), nil }
	f.service = New(st, clientSecret, func(*store.Tx) { f.signOuts++ })
	f.update(func(tx *store.Tx) {
		for _, env := range []store.Env{home, {ID: "w1", Name: "work", Domain: "work.test"}} {
			store.Envs.Put(tx, env.Name, env)
			store.Domains.Put(tx, store.DomainKey(env.Domain), env.Name)
		}
		expect.Must(t, CreateGroup(tx, home, "crew"))
		f.ana = addMember(t, tx, store.Member{Name: "ana", Email: "ana@example.org", Groups: []string{"crew"}})
		f.ben = addMember(t, tx, store.Member{Name: "ben"})
	})
	return f
}

func (f *fixture) update(change func(*store.Tx)) {
	f.Helper()
	expect.Must(f.T, f.service.store.Update(func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}

// install gives home an app with a website at NAME.home.test, and returns its address.
func (f *fixture) install(name string, access store.Access) string {
	site := store.Site{Host: name + ".home.test", Path: "/"}
	access.Sites = []store.Site{site}
	revision := store.Revision{Hash: name, URLs: []string{site.URL()}, Access: access}
	f.update(func(tx *store.Tx) {
		store.Apps.Put(tx, store.Key(home.Name, name), store.App{Name: name, Desired: revision, Applied: revision})
	})
	return site.URL()
}

func (f *fixture) guarded(host string) Guarded {
	app, _, err := store.Apps.Read(f.service.store, store.Key(home.Name, strings.TrimSuffix(host, ".home.test")))
	expect.Must(f.T, err)
	return Guarded{Env: home, Name: app.Name, Access: app.Applied.Access}
}

// ServeHTTP stands in for the portal's pages, which say their path, and for apps, which say who has come.
func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Host != home.Portal():
		if pass, ok := f.service.Gate(w, r, f.guarded(r.Host)); ok {
			_, _ = w.Write([]byte("app for <" + pass.Get("Remote-User") + ">"))
		}
	case IsOIDC(r.URL.Path):
		f.service.ServeOIDC(w, r, home)
	case r.URL.Path == EnterPath:
		to, err := f.service.Enter(home, r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		http.Redirect(w, r, to, http.StatusSeeOther)
	default:
		_, _ = w.Write([]byte("portal page " + r.URL.Path))
	}
}

// testBrowser keeps cookies and follows redirects, but not to a path that ends in stopAt.
type testBrowser struct {
	*fixture
	jar    http.CookieJar
	stopAt string
}

func (f *fixture) browser() *testBrowser {
	jar, err := cookiejar.New(nil)
	expect.Must(f.T, err)
	return &testBrowser{fixture: f, jar: jar}
}

// page is where a request has ended. location is set if that is a redirect.
type page struct {
	*testing.T
	status              int
	url, location, body string
}

// request has the browser's cookies, and headers from pairs of name and value.
func (b *testBrowser) request(method, address string, headers ...string) *http.Request {
	r := httptest.NewRequest(method, address, nil)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	for _, cookie := range b.jar.Cookies(r.URL) {
		r.AddCookie(cookie)
	}
	return r
}

func (b *testBrowser) keepCookies(r *http.Request, w *httptest.ResponseRecorder) {
	b.jar.SetCookies(r.URL, (&http.Response{Header: w.Header()}).Cookies())
}

func (b *testBrowser) send(method, address string, headers ...string) page {
	r, w := b.request(method, address, headers...), httptest.NewRecorder()
	b.ServeHTTP(w, r)
	b.keepCookies(r, w)
	p := page{T: b.T, status: w.Code, url: address, body: w.Body.String()}
	if w.Header().Get("Location") == "" {
		return p
	}
	next, err := r.URL.Parse(w.Header().Get("Location"))
	expect.Must(b.T, err)
	p.location = next.String()
	if b.stopAt != "" && strings.HasSuffix(next.Path, b.stopAt) {
		return p
	}
	return b.open(p.location)
}

func (b *testBrowser) open(address string, headers ...string) page {
	return b.send(http.MethodGet, address, headers...)
}

func (b *testBrowser) signIn(member store.Member) (who Visitor) {
	r, w := b.request(http.MethodPost, portalURL+SignInPath), httptest.NewRecorder()
	expect.Must(b.T, b.service.store.Update(func(tx *store.Tx) (err error) {
		who, err = SignIn(tx, w, r, home, Proof{Member: member})
		return err
	}))
	b.keepCookies(r, w)
	return who
}

// visitor returns the name of the member who is signed in at the portal, if one is.
func (b *testBrowser) visitor() string {
	who, _ := b.service.Visitor(home, b.request(http.MethodGet, portalURL))
	return who.Name
}

func (p page) shows(text string) page {
	p.Helper()
	if !strings.Contains(p.body, text) {
		p.Fatalf("%s (%d) lacks %q:\n%s", p.url, p.status, text, p.body)
	}
	return p
}
