package authz

import (
	"testing"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/provision/audit"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

var (
	home = store.Env{ID: "id1", Name: "home", State: store.EnvReady}
	shop = store.Env{ID: "id2", Name: "shop", State: store.EnvReady}
)

// fixture has the environments home and shop, and the cluster edge. The users owner, writer and reader have those
// roles in home, outsider has none, and root is a server admin. Each has a key of their name; the key deploy is home's.
type fixture struct {
	*Service
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	st := storetest.Open(t)
	storetest.Update(t, st, func(tx *store.Tx) {
		store.Envs.Put(tx, "home", home)
		store.Envs.Put(tx, "shop", shop)
		store.Clusters.Put(tx, "edge", store.Cluster{Name: "edge"})
		for _, name := range []string{"root", "owner", "writer", "reader", "outsider"} {
			store.Users.Put(tx, name, store.User{Name: name, Admin: name == "root"})
			store.Keys.Put(tx, name, store.SSHKey{Fingerprint: name, User: name})
		}
		store.Grants.Put(tx, "home/owner", store.Admin)
		store.Grants.Put(tx, "home/writer", store.Write)
		store.Grants.Put(tx, "home/reader", store.Read)
		store.Keys.Put(tx, "deploy", store.SSHKey{Fingerprint: "deploy", Deploys: "home"})
	})
	return fixture{&Service{Store: st, Audit: audit.NewLog(t.Context(), st), Revocations: new(Revocations)}, t}
}

// as returns the actor behind a key, for the one command that every key may run.
func (f fixture) as(key string) *Actor {
	f.t.Helper()
	actor, err := f.As(Caller{Key: key, From: "192.0.2.1", Command: FetchCommand, Action: "test by " + key})
	expect.Must(f.t, err)
	return actor
}

// signIn returns the actor of a member in home's portal, whose session has the member's name.
func (f fixture) signIn(member store.Member) *Actor {
	f.t.Helper()
	member.ID = member.Name
	var who auth.Visitor
	storetest.Update(f.t, f.Store, func(tx *store.Tx) {
		store.Members.Put(tx, home.Key(member.ID), member)
		session := store.Session{Member: member.ID, Expires: time.Now().Add(time.Hour)}
		store.Sessions.Put(tx, home.Key(member.Name), session)
		who, _ = auth.Resume(tx, home, member.Name)
	})
	return f.AsMember(home, who, "192.0.2.2")
}

// revoke makes a change as the commands that take a right away do.
func (f fixture) revoke(change func(*store.Tx)) {
	f.t.Helper()
	storetest.Update(f.t, f.Store, func(tx *store.Tx) {
		change(tx)
		f.Revocations.RecheckAfter(tx)
	})
}

func (f fixture) entries() (list []store.AuditEntry) {
	f.t.Helper()
	expect.Must(f.t, f.Store.View(func(tx *store.Tx) error {
		list = store.Audit.List(tx, "")
		return nil
	}))
	return list
}
