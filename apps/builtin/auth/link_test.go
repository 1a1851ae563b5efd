package auth

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestANewPasswordEndsTheMembersLinks(t *testing.T) {
	ways := map[string]func(*store.Tx, store.Member){
		"on the account page": func(tx *store.Tx, member store.Member) { SetPassword(tx, home, member, "hash", "") },
		"by a link": func(tx *store.Tx, member store.Member) {
			_, err := UseLink(tx, home, addLink(t, tx, member, false), "", "hash")
			expect.Must(t, err)
		},
	}
	for _, setPassword := range ways {
		inStore(t, func(tx *store.Tx) {
			// The welcome link is older than the account, and knows it only by its SSH user.
			welcome := addLink(t, tx, store.Member{Name: "owner", User: "owner"}, false)
			owner := addMember(t, tx, store.Member{Name: "owner", User: "owner"})
			login := addLink(t, tx, owner, true)
			other := addLink(t, tx, addMember(t, tx, store.Member{Name: "ben"}), false)
			setPassword(tx, owner)
			for _, token := range []string{welcome, login} {
				_, err := ReadLink(tx, home, token)
				wantRefusal(t, err, "has been used or withdrawn")
			}
			_, err := ReadLink(tx, home, other)
			expect.Must(t, err)
		})
	}
}

func TestLinksAreListedAndWithdrawn(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		ana := addMember(t, tx, store.Member{Name: "ana"})
		addLink(t, tx, ana, false)
		addLink(t, tx, ana, true)
		unnamed := addLink(t, tx, store.Member{}, false)
		for _, step := range []struct {
			which       string
			ended, left int
		}{{"", 0, 3}, {"ben", 0, 3}, {"ana", 2, 1}, {LinkID("https://portal.home.test/welcome/" + unnamed), 1, 0}} {
			ended := WithdrawLinks(tx, home, step.which)
			if left := Links(tx, home); len(ended) != step.ended || len(left) != step.left {
				t.Errorf("%q ended %d links and left %d, want %+v", step.which, len(ended), len(left), step)
			}
		}
		_, err := ReadLink(tx, home, unnamed)
		wantRefusal(t, err, "withdrawn")
	})
}

func TestAWelcomeLinkMakesOneMember(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		token := addLink(t, tx, store.Member{Groups: []string{Admins}}, false)
		member, err := UseLink(tx, home, strings.ToUpper(token), " Ana ", "hash")
		expect.Must(t, err)
		if member.Name != "ana" || member.Password != "hash" || !slices.Equal(member.Groups, []string{Admins}) {
			t.Errorf("got %+v", member)
		}
		_, err = UseLink(tx, home, token, "eve", "hash")
		wantCode(t, err, errs.NotFound, "has been used")

		Remove(tx, home, member)
		for _, name := range []string{"admin", "ana"} {
			_, err = UseLink(tx, home, addLink(t, tx, store.Member{}, false), name, "hash")
			wantCode(t, err, errs.Denied, "only an admin can give out the name "+name)
		}
	})
}

func TestASignInLinkSetsNoPassword(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		ana := addMember(t, tx, store.Member{Name: "ana", Password: "old"})
		earlier := addLink(t, tx, ana, true)
		member, err := UseLink(tx, home, addLink(t, tx, ana, true), "eve", "new")
		if err != nil || member.Name != "ana" || member.Password != "old" {
			t.Errorf("got %+v, %v", member, err)
		}
		_, err = ReadLink(tx, home, earlier)
		wantRefusal(t, err, "withdrawn")
	})
}

func TestALinkEndsWithItsTimeOrItsMakersRights(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		address, err := NewLink(tx, home, store.Link{By: "owner", Expires: time.Now().Add(-time.Second)})
		expect.Must(t, err)
		_, err = ReadLink(tx, home, path.Base(address))
		wantRefusal(t, err, "has expired")

		token := addLink(t, tx, store.Member{}, false)
		store.Users.Put(tx, "owner", store.User{Name: "owner"})
		store.Grants.Put(tx, store.Key(home.Name, "owner"), store.Write)
		_, err = ReadLink(tx, home, token)
		wantRefusal(t, err, "withdrawn")

		DropDeadLinks(tx, home)
		store.Grants.Put(tx, store.Key(home.Name, "owner"), store.Admin)
		_, err = ReadLink(tx, home, token)
		wantRefusal(t, err, "withdrawn")
	})
}
