package auth

import (
	"strings"
	"testing"
	"time"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var home = store.Env{ID: "h1", Name: "home", Domain: "home.test"}

// inStore runs a test in one transaction of a real store, which has the server admin "owner".
func inStore(t *testing.T, test func(tx *store.Tx)) {
	t.Helper()
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	defer func() { expect.Must(t, st.Close()) }()
	expect.Must(t, st.Update(func(tx *store.Tx) error {
		store.Users.Put(tx, "owner", store.User{Name: "owner", Admin: true})
		test(tx)
		return nil
	}))
}

func wantRefusal(t *testing.T, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want a refusal with %q", err, reason)
	}
}

// wantCode is wantRefusal, with the refusal's code.
func wantCode(t *testing.T, err error, code errs.Code, reason string) {
	t.Helper()
	wantRefusal(t, err, reason)
	if got := errs.CodeOf(err); got != code {
		t.Errorf("%v has the code %s, want %s", err, got, code)
	}
}

func addMember(t *testing.T, tx *store.Tx, member store.Member) store.Member {
	t.Helper()
	member, err := Save(tx, home, member)
	expect.Must(t, err)
	return member
}

// addLink returns a new link's token.
func addLink(t *testing.T, tx *store.Tx, member store.Member, signIn bool) string {
	t.Helper()
	link := store.Link{Member: member, SignIn: signIn, By: "owner", Expires: time.Now().Add(time.Hour)}
	address, err := NewLink(tx, home, link)
	expect.Must(t, err)
	return address[strings.LastIndex(address, "/")+1:]
}

// clientRevision has an OpenID Connect client.
func clientRevision(hash string, groups ...string) store.Revision {
	return store.Revision{Hash: hash, Access: store.Access{Groups: groups, Callbacks: []string{"https://" + hash}}}
}
