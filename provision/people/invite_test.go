package people

import (
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/provision/authz"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const notValid = "this invitation is not valid"

// invite returns a new invitation's token.
func (f *fixture) invite(by string, req NewInvite) string {
	f.t.Helper()
	invite, err := f.CreateInvite(f.as(by), req)
	expect.Must(f.t, err)
	return invite.Token
}

func (f *fixture) join(key, token, name string) (Joined, error) {
	return f.Join(authz.Caller{Key: fingerprintOf(key)}, keyFile(key), token, name)
}

func TestAnInvitationWorksOnceAndOutlastsARefusal(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	token := f.invite("owner", NewInvite{Env: "home"})
	expect.Refused(t, errorOf(f.join("ana", token+"x", "ana")), errs.Denied, notValid)
	expect.Refused(t, errorOf(f.join("ana", token, "owner")), errs.Exists, "the user name owner is taken")
	expect.Refused(t, errorOf(f.join("ana", token, token)),
		errs.Invalid, "the second word must be the user name")
	expect.Refused(t, errorOf(f.join("writer", token, "ana")),
		errs.Conflict, "your key belongs to the user writer")

	got, err := f.join("ana", " "+strings.ToUpper(token), "ana")
	if want := (Joined{User: "ana", Key: fingerprintOf("ana"), Env: "home", Role: store.Read}); got != want {
		t.Fatalf("got %+v, %v", got, err)
	}
	f.ok(f.as("ana").Env("home", store.Read))
	expect.Refused(t, errorOf(f.join("ben", token, "ben")), errs.Denied, notValid)
	f.wantNotAudited(token)
}

func TestAUserWhoJoinsAgainOnlyGains(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.join("writer", f.invite("owner", NewInvite{Env: "home"}), "writer"))
	f.wantRole("writer", store.Write)
	f.ok(f.join("writer", f.invite("owner", NewInvite{Env: "home", Role: store.Admin}), "writer"))
	f.wantRole("writer", store.Admin)
	f.ok(f.join("writer", f.invite("admin", NewInvite{}), "writer"))
	f.ok(f.join("writer", f.invite("admin", NewInvite{Envs: new(2), Domains: []string{"Corp.test"}}), "writer"))
	user, _, err := store.Users.Read(f.Store, "writer")
	if user.Envs != 3 || !slices.Equal(user.Domains, []string{"corp.test"}) {
		t.Errorf("got %+v, %v", user, err)
	}
}

func TestOnlyAServerAdminInvitesToCreateEnvironments(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, req := range []NewInvite{
		{}, {Envs: new(0)}, {Env: "home", Envs: new(1)}, {Env: "home", Domains: []string{"corp.test"}},
	} {
		expect.Refused(t, errorOf(f.CreateInvite(f.as("owner"), req)),
			errs.Denied, "only a server admin may let someone")
	}
	tooLong := NewInvite{Life: maxInviteLife + time.Second}
	expect.Refused(t, errorOf(f.CreateInvite(f.as("admin"), tooLong)), errs.Limit, "90 days at most")
}

func TestAnInvitationLapsesWithItsMakersRightOrWithTime(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.ok(f.SetUser(f.as("admin"), "owner", promote))
	lapsed := []string{
		f.invite("deputy", NewInvite{Env: "home"}),
		f.invite("owner", NewInvite{}),
		f.invite("owner", NewInvite{Env: "home", Envs: new(1)}),
	}
	kept := f.invite("owner", NewInvite{Env: "home"})
	lapsed = append(lapsed, f.invite("admin", NewInvite{Life: time.Nanosecond}))
	f.ok(f.Grant(f.as("owner"), "home", "deputy", store.Write))
	f.ok(f.SetUser(f.as("admin"), "owner", demote))
	for _, token := range lapsed {
		expect.Refused(t, errorOf(f.join("ana", token, "ana")), errs.Denied, notValid)
	}
	f.ok(f.join("ana", kept, "ana"))
}

func TestAnInvitationIsSeenAndRevokedByThoseWhoCouldMakeIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	toHome, toServer := f.invite("deputy", NewInvite{Env: "home"}), f.invite("admin", NewInvite{})
	for user, want := range map[string]int{"admin": 2, "owner": 1, "writer": 0} {
		list, err := f.Invites(f.as(user))
		if err != nil || len(list) != want || slices.ContainsFunc(list, func(i Invite) bool { return i.Token != "" }) {
			t.Errorf("%s sees %+v, %v", user, list, err)
		}
	}
	for _, c := range [][2]string{{"writer", toHome}, {"owner", toServer}, {"admin", ""}} {
		expect.Refused(t, errorOf(f.RevokeInvite(f.as(c[0]), c[1])),
			errs.NotFound, "there is no such invitation")
	}
	f.ok(f.RevokeInvite(f.as("owner"), toHome))
	expect.Refused(t, errorOf(f.join("ana", toHome, "ana")), errs.Denied, notValid)
	f.wantNotAudited(toHome)
}
