package people

import (
	"path"
	"slices"
	"testing"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/vpn"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// addDevice gives an SSH user an account in home, and a device.
func (f *fixture) addDevice(user string) {
	f.t.Helper()
	_, public, err := vpn.NewKey()
	expect.Must(f.t, err)
	storetest.Update(f.t, f.Store, func(tx *store.Tx) {
		member, err := auth.ForUser(tx, home, user)
		expect.Must(f.t, err)
		f.ok(f.VPN.Add(tx, home, store.Device{Name: user + "-phone", Member: member.ID, PublicKey: public}))
	})
}

func (f *fixture) wantLinks(want ...string) {
	f.t.Helper()
	links, err := f.MemberLinks(f.as("owner"), "home")
	expect.Must(f.t, err)
	var got []string
	for _, link := range links {
		got = append(got, link.Kind+" "+link.Member)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("the open links are %q, want %q", got, want)
	}
}

func TestAUsersAccountAndDevicesGoWithTheirLastRole(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addDevice("writer")
	f.addDevice("deputy")
	wantLeft := func(n int) {
		t.Helper()
		if members, devices := count(f, store.Members), count(f, store.Devices); members != n || devices != n {
			t.Errorf("left are %d members and %d devices, want %d", members, devices, n)
		}
	}
	f.ok(f.Grant(f.as("owner"), "home", "writer", store.Read))
	wantLeft(2)
	expect.Must(t, f.Revoke(f.as("owner"), "home", "", "writer"))
	wantLeft(1)
	f.wantRecheck()
	f.ok(f.RemoveMember(f.as("owner"), "home", "deputy"))
	wantLeft(0)
	f.wantRecheck()
}

func TestALinkDoesNotComeBackWithItsMakersRight(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.InviteMember(f.as("deputy"), "home", NewMember{Name: "ana"}))
	f.ok(f.Login(f.as("deputy"), "home"))
	f.wantLinks("login deputy", "invitation ana")
	f.ok(f.Grant(f.as("owner"), "home", "deputy", store.Read))
	f.ok(f.Grant(f.as("owner"), "home", "deputy", store.Admin))
	f.wantLinks("login deputy")
}

func TestAMemberIsNewOrReturns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	invite := func(req NewMember) (Link, error) { return f.InviteMember(f.as("owner"), "home", req) }
	want := func(created, returns bool) {
		t.Helper()
		link, err := invite(NewMember{Name: "ana"})
		if err != nil || link.Created != created || link.Returns != returns {
			t.Errorf("got %+v, %v", link, err)
		}
	}
	want(true, false)
	want(false, false)
	expect.Refused(t, errorOf(invite(NewMember{Name: "ana", Fresh: true})),
		errs.Exists, "so --new cannot make one")
	f.ok(f.RemoveMember(f.as("owner"), "home", "ana"))
	expect.Refused(t, errorOf(f.ResetMember(f.as("owner"), "home", Reset{Name: "ana"})),
		errs.NotFound, `has no member "ana"`)
	want(true, true)

	expect.Refused(t, errorOf(invite(NewMember{Email: "ben"})), errs.Invalid, "is not an email address")
	expect.Refused(t, errorOf(invite(NewMember{Groups: []string{"crew"}})), errs.NotFound, "crew")
	expect.Refused(t, errorOf(invite(NewMember{Life: 2 * maxInviteLife})), errs.Limit, "90 days at most")
}

func TestWithdrawingALinkKeepsItsTokenOutOfTheAuditLog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	link, err := f.InviteMember(f.as("owner"), "home", NewMember{})
	expect.Must(t, err)
	token := path.Base(link.URL)
	for which, code := range map[string]errs.Code{token: errs.NotFound, link.URL: ""} {
		actor := f.as("owner")
		actor.Describe("member withdraw home", which)
		_, err := f.WithdrawLinks(actor, "home", which)
		expect.Refused(t, err, code, "has no open link with that id")
		if err != nil {
			actor.Refused(err)
		}
	}
	f.wantLinks()
	f.wantNotAudited(token)
}

func TestAGroupStaysWhileItDecidesAnything(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	owner := f.as("owner")
	f.ok(f.Login(f.as("deputy"), "home"))
	f.ok(f.CreateGroup(owner, "home", "crew"))
	crew, err := f.SetInGroup(owner, "home", "crew", []string{"deputy"}, true)
	if err != nil || !slices.Equal(crew.Members, []string{"deputy"}) {
		t.Errorf("got %+v, %v", crew, err)
	}
	f.wantRecheck()
	_, err = f.SetInGroup(owner, "home", "admins", []string{"deputy"}, false)
	expect.Refused(t, err, errs.Conflict, "deputy is in admins as an admin of home")
	expect.Refused(t, errorOf(f.DeleteGroup(owner, "home", "admins")),
		errs.Conflict, "every environment has the group")

	guarded := store.Revision{Access: store.Access{Groups: []string{"crew"}}}
	for _, wiki := range []store.App{{Name: "wiki", Applied: guarded}, {Name: "wiki", Desired: guarded}} {
		storetest.Update(t, f.Store, func(tx *store.Tx) { store.Apps.Put(tx, "home/wiki", wiki) })
		expect.Refused(t, errorOf(f.DeleteGroup(owner, "home", "crew")),
			errs.Conflict, "crew decides who opens wiki")
	}
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Apps.Delete(tx, "home/wiki") })
	f.ok(f.DeleteGroup(owner, "home", "crew"))
	if groups, err := f.Groups(owner, "home"); len(groups) != 1 {
		t.Errorf("left are %+v, %v", groups, err)
	}
}
