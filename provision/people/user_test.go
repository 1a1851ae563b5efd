package people

import (
	"slices"
	"testing"

	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var (
	promote = UserSettings{Admin: new(true)}
	demote  = UserSettings{Admin: new(false)}
)

func TestOnlyServerAdminsManageUsers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, err := range []error{
		errorOf(f.CreateUser(f.as("owner"), "ana", UserSettings{})),
		errorOf(f.Users(f.as("owner"))),
		errorOf(f.SetUser(f.as("owner"), "owner", promote)),
		errorOf(f.DeleteUser(f.as("owner"), "writer")),
		errorOf(f.Keys(f.as("owner"), "writer")),
		errorOf(f.AddKeys(f.as("owner"), "admin", keyFile("spare"))),
	} {
		expect.Refused(t, err, errs.Denied, "only a server admin may do that")
	}
	// Nor does a misspelling tell others who there is.
	expect.Refused(t, errorOf(f.Grant(f.as("owner"), "home", "writr", store.Read)),
		errs.NotFound, `no user "writr"; `)
	expect.Refused(t, errorOf(f.Grant(f.as("admin"), "home", "writr", store.Read)),
		errs.NotFound, `mean "writer"?`)
}

func TestANewUserHasAFreeNameAndOneEnvironment(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, name := range []string{"owner", "join", "dodo", "admin"} {
		expect.Refused(t, errorOf(f.CreateUser(f.as("admin"), name, UserSettings{})),
			errs.Exists, name+" is taken")
	}
	// That is how a member in a portal is named.
	expect.Refused(t, errorOf(f.CreateUser(f.as("admin"), "ana@home", UserSettings{})),
		errs.Invalid, "user name")
	ana, err := f.CreateUser(f.as("admin"), "ana", UserSettings{Domains: &[]string{"Ana.Test"}})
	if err != nil || ana.Admin || ana.Envs != 1 || !slices.Equal(ana.Domains, []string{"ana.test"}) {
		t.Errorf("got %+v, %v", ana, err)
	}
}

func TestTheLastAdminWhoHasAKeyStays(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.CreateUser(f.as("admin"), "ana", promote))
	const reason = "that would remove the last admin who has a key"
	expect.Refused(t, errorOf(f.SetUser(f.as("admin"), "admin", demote)), errs.Conflict, reason)
	expect.Refused(t, errorOf(f.DeleteUser(f.as("admin"), "admin")), errs.Conflict, reason)
	expect.Refused(t, errorOf(f.RemoveKey(f.as("admin"), fingerprintOf("admin"))),
		errs.Conflict, "an admin's last key")

	f.ok(f.AddKeys(f.as("admin"), "ana", keyFile("ana")))
	f.ok(f.SetUser(f.as("admin"), "admin", demote))
	f.wantRecheck()
	expect.Refused(t, f.as("admin").NeedAdmin(), errs.Denied, "only a server admin")
}

func TestADeletedUserLeavesOnlyTheirEnvironments(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.invite("owner", NewInvite{Env: "home"})
	f.ok(f.Login(f.as("owner"), "home"))
	gone, err := f.DeleteUser(f.as("admin"), "owner")
	if want := []string{"home"}; err != nil || !slices.Equal(gone.Owns, want) || !slices.Equal(gone.DemotedIn, want) {
		t.Fatalf("got %+v, %v", gone, err)
	}
	f.wantRecheck()
	f.wantRole("owner", "")
	f.wantRole("admin", store.Admin)
	left := count(f, store.Invites) + count(f, store.Members) + count(f, store.Links)
	if left > 0 || f.Authz.Knows(fingerprintOf("owner")) {
		t.Errorf("their key, or %d other ways in, are left", left)
	}

	f.ok(f.SetUser(f.as("admin"), "deputy", promote))
	expect.Refused(t, errorOf(f.DeleteUser(f.as("admin"), "admin")),
		errs.Conflict, "you own home; first pass each on")
}

func TestKeysLeftInTheDataFolderRestoreTheAdmin(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Users.Put(tx, "admin", store.User{Name: "admin"}) })
	if found, err := HasAdmin(f.Store); found || err != nil {
		t.Fatalf("there is an admin: %v, %v", found, err)
	}
	expect.Refused(t, LeaveAdminKeys(f.Store.Dir(), []byte("junk")), errs.Invalid, "not a whole public key")
	expect.Must(t, LeaveAdminKeys(f.Store.Dir(), keyFile("rescue")))
	f.AdmitLeftKeys()
	expect.Must(t, f.as("rescue").NeedAdmin())

	f.ok(f.RemoveKey(f.as("admin"), fingerprintOf("rescue")))
	f.AdmitLeftKeys()
	if f.Authz.Knows(fingerprintOf("rescue")) {
		t.Error("the file was taken up twice")
	}
}
