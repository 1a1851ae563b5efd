package auth

import (
	"testing"
	"time"

	"dodo/store"
	"dodo/store/util/expect"
)

func TestNamesThatGiteaReserves(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		for _, name := range []string{"user", "api", "org"} {
			_, err := Save(tx, home, store.Member{Name: name})
			wantRefusal(t, err, "Gitea cannot give it an account")
		}
		member, err := ForUser(tx, home, "user")
		if err != nil || member.Name != "user2" {
			t.Errorf("the SSH user got the name %q, %v", member.Name, err)
		}
		// One who has such a name already keeps it.
		old := store.Member{ID: "old", Name: "api"}
		store.Members.Put(tx, home.Key(old.ID), old)
		addMember(t, tx, old)
	})
}

func TestARemovedMemberComesBackAsThemselves(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		store.Apps.Put(tx, "home/gitea", store.App{Name: "gitea", Applied: clientRevision("a")})
		ana := store.Member{Name: "ana", Email: "ana@example.org", Password: "hash", Groups: []string{Admins}}
		ana = addMember(t, tx, ana)
		Remove(tx, home, ana)

		_, err := Readmit(tx, home, store.Member{Name: "anna", Email: ana.Email})
		wantRefusal(t, err, "the address ana@example.org belonged to a removed member, whose account in gitea")

		again, err := Readmit(tx, home, store.Member{Name: "ana"})
		expect.Must(t, err)
		again = addMember(t, tx, again)
		if again.ID != ana.ID || again.Password != "" || len(again.Groups) > 0 || again.Created.IsZero() {
			t.Errorf("%+v came back as %+v", ana, again)
		}

		owner, err := ForUser(tx, home, "owner")
		expect.Must(t, err)
		Remove(tx, home, owner)
		if back, err := ForUser(tx, home, "owner"); err != nil || back.ID != owner.ID {
			t.Errorf("%+v came back as %+v, %v", owner, back, err)
		}
	})
}

func TestAFormerMemberWithNoRecordedID(t *testing.T) {
	inStore(t, func(tx *store.Tx) {
		store.FormerMembers.Put(tx, home.Key("owner"), store.FormerMember{User: "owner", Removed: time.Now()})
		_, err := Readmit(tx, home, store.Member{Name: "owner"})
		expect.Must(t, err)

		store.Apps.Put(tx, "home/gitea", store.App{Name: "gitea", Applied: clientRevision("a")})
		_, err = Readmit(tx, home, store.Member{Name: "owner"})
		wantRefusal(t, err, "delete the account owner there and add --new")
		if member, err := ForUser(tx, home, "owner"); err != nil || member.Name != "owner2" {
			t.Errorf("the SSH user got the name %q, %v", member.Name, err)
		}
	})
}
