package people

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestOnlyItsAdminsChangeWhoGetsIntoAnEnvironment(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	writer := f.as("writer")
	for _, err := range []error{
		errorOf(f.Grant(writer, "home", "writer", store.Admin)),
		f.Revoke(writer, "home", "", "deputy"),
		errorOf(f.AddDeployKey(writer, DeployKey{Env: "home"}, keyFile("ci"))),
		errorOf(f.CreateInvite(writer, NewInvite{Env: "home"})),
		errorOf(f.InviteMember(writer, "home", NewMember{Name: "ana"})),
		errorOf(f.ResetMember(writer, "home", Reset{Name: "owner"})),
		errorOf(f.RemoveMember(writer, "home", "owner")),
		errorOf(f.MemberLinks(writer, "home")),
		errorOf(f.WithdrawLinks(writer, "home", "owner")),
		errorOf(f.CreateGroup(writer, "home", "crew")),
		errorOf(f.SetInGroup(writer, "home", "admins", []string{"writer"}, true)),
		errorOf(f.DeleteGroup(writer, "home", "crew")),
	} {
		expect.Refused(t, err, errs.Denied, "this needs admin access to home, and you have write")
	}
	outsider := f.as("outsider")
	for _, err := range []error{
		errorOf(f.Access(outsider, "home")),
		errorOf(f.Members(outsider, "home")),
		errorOf(f.Groups(outsider, "home")),
		errorOf(f.AppSessions(outsider, "home")),
		errorOf(f.Login(outsider, "home")),
	} {
		expect.Refused(t, err, errs.NotFound, `there is no environment "home"`)
	}
}

func TestTheOwnerStaysAnAdmin(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const reason = "owner owns home and stays its admin"
	for _, user := range []string{"owner", "deputy", "admin"} {
		expect.Refused(t, errorOf(f.Grant(f.as(user), "home", "owner", store.Write)), errs.Conflict, reason)
		expect.Refused(t, f.Revoke(f.as(user), "home", "", "owner"), errs.Conflict, reason)
	}
	f.wantRole("owner", store.Admin)
}

func TestAccessIsGrantedLoweredAndRevoked(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for user, wasAdmin := range map[string]bool{"deputy": true, "outsider": false} {
		if demoted, err := f.Grant(f.as("owner"), "home", user, store.Read); demoted != wasAdmin || err != nil {
			t.Errorf("%s is demoted: %v, %v", user, demoted, err)
		}
		f.wantRecheck()
	}
	expect.Must(t, f.Revoke(f.as("owner"), "home", "", "writer"))
	f.wantRecheck()
	expect.Refused(t, f.Revoke(f.as("owner"), "home", "", "writer"), errs.NotFound, `"writer" has no access to home`)
	f.ok(f.AddDeployKey(f.as("owner"), DeployKey{Env: "home"}, keyFile("ci")))

	got, err := f.Access(f.as("outsider"), "home")
	want := []Access{
		{User: "deputy", Role: store.Read}, {User: "outsider", Role: store.Read}, {User: "owner", Role: store.Admin},
		{Key: fingerprintOf("ci"), Role: store.Read},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, name := range []string{"", "owner"} {
		expect.Refused(t, errorOf(ParseRole(name)), errs.Invalid, "use read, logs, write or admin")
	}
}

func TestAKeyHasOneHolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.AddDeployKey(f.as("owner"), DeployKey{Env: "home"}, keyFile("ci")))
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Envs.Put(tx, "shop", store.Env{ID: "id2", Name: "shop"}) })
	token := f.invite("admin", NewInvite{})
	for _, err := range []error{
		errorOf(f.AddKeys(f.as("writer"), "", keyFile("spare", "owner"))),
		errorOf(f.AddKeys(f.as("writer"), "", keyFile("ci"))),
		errorOf(f.AddDeployKey(f.as("owner"), DeployKey{Env: "home"}, keyFile("owner"))),
		errorOf(f.AddDeployKey(f.as("admin"), DeployKey{Env: "shop"}, keyFile("ci"))),
		errorOf(AdmitAdmin(f.Store, keyFile("owner"))),
		errorOf(f.join("ci", token, "ana")),
	} {
		expect.Refused(t, err, errs.Exists, "is already in use, and a key has one holder")
	}
	f.ok(f.AddKeys(f.as("writer"), "", keyFile("writer")))
	if keys, err := f.Keys(f.as("writer"), ""); len(keys) != 1 {
		t.Errorf("after a refused file, and their own key again, they have %+v, %v", keys, err)
	}
}

func TestAHolderHas100KeysAtMost(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var names []string
	for i := range maxKeys - 1 {
		names = append(names, fmt.Sprint(i))
	}
	f.ok(f.AddKeys(f.as("writer"), "", keyFile(names...)))
	expect.Refused(t, errorOf(f.AddKeys(f.as("writer"), "", keyFile("spare"))),
		errs.Limit, "the limit of 100 keys")
	f.ok(f.AddKeys(f.as("owner"), "", keyFile("spare")))
}

func TestAKeyIsRemovedByItsHolderOrAnAdminOverIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.AddDeployKey(f.as("owner"), DeployKey{Env: "home"}, keyFile("ci", "cd")))
	for _, c := range []struct{ key, refused, allowed string }{
		{"ci", "writer", "deputy"}, {"writer", "owner", "writer"}, {"deputy", "owner", "admin"},
	} {
		fingerprint := fingerprintOf(c.key)
		expect.Refused(t, errorOf(f.RemoveKey(f.as(c.refused), fingerprint)), errs.NotFound, "there is no key")
		f.ok(f.RemoveKey(f.as(c.allowed), strings.TrimPrefix(fingerprint, "SHA256:")))
		f.wantRecheck()
		if f.Authz.Knows(fingerprint) {
			t.Errorf("the key %s still works", c.key)
		}
	}
	expect.Refused(t, f.Revoke(f.as("owner"), "home", "", fingerprintOf("outsider")), errs.NotFound, "has no access")
	expect.Must(t, f.Revoke(f.as("owner"), "home", "", fingerprintOf("cd")))
	if f.Authz.Knows(fingerprintOf("cd")) {
		t.Error("a revoked deploy key still works")
	}
}

func TestAForgottenEnvironmentLeavesNoWayIntoItsSuccessor(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.AddDeployKey(f.as("owner"), DeployKey{Env: "home"}, keyFile("ci")))
	f.invite("admin", NewInvite{Env: "home"})
	f.addDevice("writer")
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		store.Grants.Put(tx, "home2/owner", store.Admin)
		f.ForgetEnv(tx, home)
	})
	f.wantRecheck()
	if count(f, store.Grants) != 1 || count(f, store.Invites)+count(f, store.Devices) > 0 {
		t.Error("a grant, invitation or device is left, or another environment's grant is gone")
	}
	if f.Authz.Knows(fingerprintOf("ci")) {
		t.Error("its deploy key is left")
	}
}
