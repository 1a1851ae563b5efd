package web

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/expect"
)

const wikiURL = "https://wiki.home.test"

var home = store.Env{ID: "h1", Name: "home", Domain: "home.test"}

// fixture is a server on a real store, with the guarded private app wiki. It stands in for the rest of dodo, of which
// these tests need little.
type fixture struct {
	Backend
	*testing.T
	server *Server
	// wiki is what the app answers.
	wiki http.HandlerFunc
	pod  *httptest.Server
}

func (f *fixture) While(ctx context.Context, _ func() bool) context.Context { return ctx }

func (f *fixture) Visit(context.Context, store.Env, string) (func(), error) { return func() {}, nil }

func (f *fixture) ClusterOf(key string) (string, bool) { return "", key == "key" }

func (f *fixture) DialSite(context.Context, store.Env, string, store.Site) (net.Conn, error) {
	return net.Dial("tcp", f.pod.Listener.Addr().String())
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t}
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	f.pod = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.wiki(w, r) }))
	f.server = New(st, auth.New(st, nil, nil), f)
	t.Cleanup(func() {
		f.server.Close()
		f.pod.Close()
		expect.Must(t, st.Close())
	})
	f.update(func(tx *store.Tx) {
		store.Envs.Put(tx, home.Name, home)
		store.Domains.Put(tx, store.DomainKey(home.Domain), home.Name)
		sites := []store.Site{{Host: "wiki.home.test", Path: "/"}}
		access := store.Access{Private: true, Auth: store.AuthRequired, Sites: sites}
		revision := store.Revision{Hash: "1", Access: access}
		store.Apps.Put(tx, "home/wiki", store.App{Name: "wiki", Desired: revision, Applied: revision})
	})
	return f
}

func (f *fixture) update(change func(*store.Tx)) {
	expect.Must(f.T, f.server.store.Update(func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}

// serve answers a request as it does on the private network.
func (f *fixture) serve(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	ctx := context.WithValue(r.Context(), privateClientKey{}, PrivateClient{home, "192.0.2.1"})
	f.server.servePrivate(w, r.WithContext(ctx))
	return w
}
