package pages

import (
	"context"
	"encoding/base64"
	"html"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/argon2"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

const (
	portalURL = "https://portal.home.test"
	wikiURL   = "https://wiki.home.test"
	password  = "long-enough"
)

var home = store.Env{ID: "h1", Name: "home", Domain: "home.test"}

// fixture is a portal on a real store. It has the members ana and ben, and the guarded app wiki.
// It stands in for the rest of dodo, of which these tests need little.
type fixture struct {
	*testing.T
	portal *Portal
	// operations are those of every member.
	operations Operations
	audited    []string
}

func (f *fixture) Record(_ *store.Tx, e store.AuditEntry) { f.audited = append(f.audited, e.Action) }
func (f *fixture) RecordRefusal(store.AuditEntry)         {}

func (f *fixture) As(ctx context.Context, _ store.Env, _ auth.Visitor, _ string) (Operations, context.Context) {
	return f.operations, ctx
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t}
	st, err := store.Open(t.TempDir(), "")
	f.must(err)
	f.portal = New(st, auth.New(st, nil, nil), f)
	t.Cleanup(func() { f.must(st.Close()) })
	hash := cheapHash(password)
	f.update(func(tx *store.Tx) {
		store.Envs.Put(tx, home.Name, home)
		store.Domains.Put(tx, store.DomainKey(home.Domain), home.Name)
		store.Users.Put(tx, "owner", store.User{Name: "owner", Admin: true})
		for _, name := range []string{"ana", "ben"} {
			store.Members.Put(tx, home.Key(name), store.Member{ID: name, Name: name, Password: hash})
		}
	})
	sites := []store.Site{{Host: "wiki.home.test", Path: "/"}}
	f.install("wiki", store.Access{Private: true, Auth: store.AuthRequired, Sites: sites})
	return f
}

// cheapHash takes next to no time to check, as a stored hash names its own cost.
func cheapHash(password string) string {
	salt, encode := []byte("some salt"), base64.RawStdEncoding.EncodeToString
	key := argon2.IDKey([]byte(password), salt, 1, 8, 1, 32)
	return "$argon2id$v=19$m=8,t=1,p=1$" + encode(salt) + "$" + encode(key)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) update(change func(*store.Tx)) {
	f.must(f.portal.store.Update(func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}

func (f *fixture) install(name string, access store.Access) {
	revision := store.Revision{Hash: name, URLs: []string{"https://" + name + ".home.test"}, Access: access}
	f.update(func(tx *store.Tx) {
		store.Apps.Put(tx, store.Key(home.Name, name), store.App{Name: name, Desired: revision, Applied: revision})
	})
}

// link returns the address of one that signs ana in, or sets her password.
func (f *fixture) link(signIn bool) (address string) {
	expires := time.Now().Add(time.Hour)
	link := store.Link{Member: store.Member{ID: "ana"}, SignIn: signIn, By: "owner", Expires: expires}
	f.update(func(tx *store.Tx) {
		var err error
		address, err = auth.NewLink(tx, home, link)
		f.must(err)
	})
	return address
}

// serve answers as the portal does, or as an app behind its gate, which says who has come.
func (f *fixture) serve(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	if r.Host == home.Portal() {
		env, _, err := store.Envs.Read(f.portal.store, home.Name)
		f.must(err)
		f.portal.Serve(w, r, env, "192.0.2.1")
		return w
	}
	app, _, err := store.Apps.Read(f.portal.store, store.Key(home.Name, strings.TrimSuffix(r.Host, ".home.test")))
	f.must(err)
	if pass, ok := f.portal.auth.Gate(w, r, auth.Guarded{Env: home, Name: app.Name, Access: app.Applied.Access}); ok {
		_, _ = w.WriteString("for " + pass.Get("Remote-User"))
	}
	return w
}

// browser keeps cookies and follows redirects.
type browser struct {
	*fixture
	jar http.CookieJar
}

func (f *fixture) browser() browser {
	jar, err := cookiejar.New(nil)
	f.must(err)
	return browser{f, jar}
}

// tab is the page at which a request has ended.
type tab struct {
	*testing.T
	url, body string
	status    int
}

func (b browser) request(method, address string, form url.Values) *http.Request {
	r := httptest.NewRequest(method, address, strings.NewReader(form.Encode()))
	if method == http.MethodPost {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Origin", portalURL)
	}
	for _, cookie := range b.jar.Cookies(r.URL) {
		r.AddCookie(cookie)
	}
	return r
}

func (b browser) send(r *http.Request) tab {
	w := b.serve(r)
	answer := w.Result()
	b.must(answer.Body.Close())
	b.jar.SetCookies(r.URL, answer.Cookies())
	if location := w.Header().Get("Location"); location != "" {
		next, err := r.URL.Parse(location)
		b.must(err)
		return b.open(next.String())
	}
	return tab{b.T, r.URL.String(), html.UnescapeString(w.Body.String()), w.Code}
}

func (b browser) open(address string) tab { return b.send(b.request(http.MethodGet, address, nil)) }

func (b browser) post(address string, form url.Values) tab {
	return b.send(b.request(http.MethodPost, address, form))
}

func (b browser) signIn(name string) tab {
	form := b.open(portalURL+"/login?again&next=/account").form(`action="/login"`, "name", name, "password", password)
	return b.post(portalURL+"/login", form)
}

var hiddenField = regexp.MustCompile(`type="hidden" name="([^"]+)" value="([^"]*)"`)

// form returns the hidden fields of the form whose tag has mark, with more names and values.
func (t tab) form(mark string, typed ...string) url.Values {
	t.Helper()
	t.shows(mark)
	_, form, _ := strings.Cut(t.body, mark)
	form, _, _ = strings.Cut(form, "</form>")
	fields := url.Values{}
	for _, m := range hiddenField.FindAllStringSubmatch(form, -1) {
		fields.Set(m[1], m[2])
	}
	return with(fields, typed...)
}

func with(fields url.Values, typed ...string) url.Values {
	fields = maps.Clone(fields)
	for i := 0; i < len(typed); i += 2 {
		fields.Set(typed[i], typed[i+1])
	}
	return fields
}

// link returns the address of the link with a text.
func (t tab) link(text string) string {
	t.Helper()
	found := regexp.MustCompile(`href="([^"]*)"[^>]*>` + text + "<").FindStringSubmatch(t.shows(text).body)
	if strings.HasPrefix(found[1], "/") {
		return portalURL + found[1]
	}
	return found[1]
}

func (t tab) shows(texts ...string) tab {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(t.body, text) {
			t.Fatalf("%s (%d) lacks %q:\n%s", t.url, t.status, text, t.body)
		}
	}
	return t
}
