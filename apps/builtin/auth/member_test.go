package auth

import (
	"fmt"
	"slices"
	"testing"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestMembersDifferInNameAndAddress(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		addMember(t, tx, store.Member{Name: "ben"})
		ana := addMember(t, tx, store.Member{Name: "ana", Email: "ana@example.org"})
		for _, c := range []struct {
			member store.Member
			code   errs.Code
			reason string
		}{
			{store.Member{Name: "ana"}, errs.Exists, "the name ana is taken"},
			{store.Member{Name: "eve", Email: ana.Email}, errs.Exists, "another member has the address"},
			{store.Member{Name: "eve", Email: "ben@home.test"}, errs.Exists, "has the address ben@home.test"},
			{store.Member{Name: "Eve Adams"}, errs.Invalid, `such as "eve-adams"`},
		} {
			_, err := Save(tx, home, c.member)
			wantCode(t, err, c.code, c.reason)
		}
		if again := addMember(t, tx, ana); again.ID != ana.ID {
			t.Errorf("saving %+v again gave %+v", ana, again)
		}
		if list := Members(tx, home); len(list) != 2 || list[0].Name != "ana" {
			t.Errorf("the members are %+v", list)
		}
		_, err := Find(tx, home, "anna")
		wantCode(t, err, errs.NotFound, `(did you mean "ana"?); list them with: ssh dodo member list home`)
		_, err = Find(tx, store.Env{ID: "later", Name: home.Name}, "ana")
		wantRefusal(t, err, "has no member")
	})
}

func TestRolesFollowTheSSHUserAndTheAdminsGroup(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		store.Users.Put(tx, "dev", store.User{Name: "dev"})
		store.Grants.Put(tx, store.Key(home.Name, "dev"), store.Write)
		for _, c := range []struct {
			member store.Member
			role   store.Role
		}{
			{store.Member{Name: "guest"}, ""},
			{store.Member{Name: "dev", User: "dev"}, store.Write},
			{store.Member{Name: "owner", User: "owner"}, store.Admin},
			{store.Member{Name: "deputy", Groups: []string{Admins}}, store.Admin},
		} {
			who, ok := Identify(tx, home, addMember(t, tx, c.member).ID)
			opensAdminApps := who.MayOpen(store.Access{Groups: []string{Admins}})
			if !ok || who.Role != c.role || opensAdminApps != (c.role == store.Admin) {
				t.Errorf("%s is %+v, want the role %q", c.member.Name, who, c.role)
			}
		}
		store.Grants.Delete(tx, store.Key(home.Name, "dev"))
		if who := IdentifyUser(tx, home, "dev"); who.Role != "" || who.Name != "dev" {
			t.Errorf("with no grant, dev is %+v", who)
		}
	})
}

func TestAnSSHUserTakesOverNobodysAccount(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		addMember(t, tx, store.Member{Name: "ana"})
		Remove(tx, home, addMember(t, tx, store.Member{Name: "ben"}))
		for _, user := range []string{"ana", "ben", "root"} {
			member, err := ForUser(tx, home, user)
			if err != nil || member.Name != user+"2" {
				t.Errorf("%s got the name %q, %v", user, member.Name, err)
			}
		}
	})
}

func TestGroups(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		expect.Must(t, CreateGroup(tx, home, "crew"))
		expect.Must(t, CheckGroups(tx, home, "crew", Admins))
		wantCode(t, CreateGroup(tx, home, Admins), errs.Exists, "has a group admins already")
		wantCode(t, CreateGroup(tx, home, "none"), errs.Invalid, "stands for no group")
		wantCode(t, CheckGroups(tx, home, "crw"), errs.NotFound, "make it with: ssh dodo group create home crw")

		ana := addMember(t, tx, store.Member{Name: "ana", Groups: []string{"crew", Admins}})
		token := addLink(t, tx, store.Member{Groups: []string{"crew"}}, false)
		DeleteGroup(tx, home, "crew")
		who, _ := Identify(tx, home, ana.ID)
		link, err := ReadLink(tx, home, token)
		expect.Must(t, err)
		if !slices.Equal(who.Groups, []string{Admins}) || len(link.Member.Groups) > 0 {
			t.Errorf("ana is left in %v, and the link gives %v", who.Groups, link.Member.Groups)
		}

		for i := range maxGroups - 1 {
			expect.Must(t, CreateGroup(tx, home, fmt.Sprint("g", i)))
		}
		wantCode(t, CreateGroup(tx, home, "more"), errs.Limit, "100 groups at most")
	})
}
