package auth

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"dodo/store"
	"dodo/store/util/expect"
)

func TestWhatEndsASession(t *testing.T) {
	for name, end := range map[string]func(*store.Tx, Visitor){
		"signing out":    func(tx *store.Tx, who Visitor) { SignOut(tx, httptest.NewRecorder(), home, who.Session) },
		"a new password": func(tx *store.Tx, who Visitor) { SetPassword(tx, home, who.Member, "hash", "") },
		"removal":        func(tx *store.Tx, who Visitor) { Remove(tx, home, who.Member) },
		"time": func(tx *store.Tx, who Visitor) {
			store.Sessions.Edit(tx, home.Key(who.Session), func(s *store.Session) { s.Expires = s.Started })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			wiki := f.install("wiki", store.Access{Auth: store.AuthRequired})
			b, other := f.browser(), f.browser()
			who := b.signIn(f.ana)
			other.signIn(f.ben)
			b.open(wiki).shows("app for <ana>")

			f.update(func(tx *store.Tx) { end(tx, who) })
			b.open(wiki).shows("sign in first")
			if b.visitor() != "" || other.visitor() != "ben" {
				t.Errorf("%q and %q are signed in", b.visitor(), other.visitor())
			}
		})
	}
}

func TestANewPasswordSparesOneSession(t *testing.T) {
	f := newFixture(t)
	b, other := f.browser(), f.browser()
	who := b.signIn(f.ana)
	other.signIn(f.ana)
	f.update(func(tx *store.Tx) {
		SetPassword(tx, home, f.ana, "new", who.Session)
		// f.ana is the member as she was when her old password was checked.
		r := other.request(http.MethodPost, portalURL)
		_, err := SignIn(tx, httptest.NewRecorder(), r, home, Proof{Member: f.ana})
		wantRefusal(t, err, "do not match")
	})
	if b.visitor() != "ana" || other.visitor() != "" {
		t.Errorf("%q and %q are signed in", b.visitor(), other.visitor())
	}
}

func TestTheOldestSessionGivesWay(t *testing.T) {
	f := newFixture(t)
	first, second := f.browser(), f.browser()
	first.signIn(f.ana)
	second.signIn(f.ana)
	f.update(func(tx *store.Tx) {
		for range maxSessions - 1 {
			r := f.browser().request(http.MethodPost, portalURL)
			_, err := SignIn(tx, httptest.NewRecorder(), r, home, Proof{Member: f.ana})
			expect.Must(t, err)
		}
	})
	if first.visitor() != "" || second.visitor() != "ana" {
		t.Errorf("%q and %q are signed in", first.visitor(), second.visitor())
	}
}

func TestAFormTokenBelongsToOneSession(t *testing.T) {
	f := newFixture(t)
	b, other := f.browser(), f.browser()
	b.signIn(f.ana)
	other.signIn(f.ana)
	token := FormToken(b.request(http.MethodGet, portalURL))
	for sender, want := range map[*testBrowser]bool{b: true, other: false} {
		r := sender.request(http.MethodPost, portalURL)
		r.PostForm = url.Values{"csrf": {token}}
		if HasFormToken(r) != want {
			t.Errorf("the token is accepted: %v, want %v", !want, want)
		}
	}
}

func TestPruneAndForget(t *testing.T) {
	f := newFixture(t)
	f.browser().signIn(f.ana)
	f.update(func(tx *store.Tx) { store.Sessions.Put(tx, home.Key("expired"), store.Session{Member: f.ana.ID}) })
	secret, err := f.service.SetUp(home)
	expect.Must(t, err)

	expect.Must(t, f.service.Prune())
	f.update(func(tx *store.Tx) {
		if keys := store.Sessions.Keys(tx, ""); len(keys) != 1 || keys[0] == home.Key("expired") {
			t.Errorf("pruning left %v", keys)
		}
		f.service.Forget(tx, home)
		left := slices.Concat(store.Sessions.Keys(tx, ""), store.Members.Keys(tx, ""), store.Groups.Keys(tx, ""))
		if len(left) > 0 {
			t.Errorf("forgetting left %v", left)
		}
	})
	if again, err := f.service.SetUp(home); err != nil || bytes.Equal(again, secret) {
		t.Errorf("the secret was kept, or cannot be made again: %v", err)
	}
}
