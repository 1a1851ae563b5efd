package pages

import (
	"net/http"
	"strings"
	"testing"

	"dodo/store"
)

const signOutForm = `action="/logout"`

func TestSigningOutEndsAllThatTheBrowserHolds(t *testing.T) {
	f := newFixture(t)
	b, other := f.browser(), f.browser()
	other.signIn("ana")
	staleTab := b.signIn("ana").form(signOutForm)
	b.open(wikiURL).shows("for ana")
	b.signIn("ana")
	b.post(portalURL+"/logout", staleTab).shows("You are signed out", `data-post="`+wikiURL+`/.dodo/forget"`)
	b.open(wikiURL).shows("Sign in to home")
	b.signIn("ben")
	b.open(wikiURL).shows("for ben")
	other.open(wikiURL).shows("for ana")

	// That tab is now another member's, and its form has been sent before.
	b.post(portalURL+"/logout", staleTab).shows("You are signed out")
	b.open(wikiURL).shows("Sign in to home")
}

func TestTheNextMemberFindsNothingOfTheLast(t *testing.T) {
	b := newFixture(t).browser()
	b.signIn("ana")
	b.open(wikiURL).shows("for ana")
	b.signIn("ben").shows("The previous member is signed out", wikiURL+"/.dodo/forget", `id="next" href="/account"`)
	b.open(wikiURL).shows("for ben")
}

func TestTracesGoEvenIfTheMemberHas(t *testing.T) {
	f := newFixture(t)
	callbacks := []string{"https://back.test"}
	f.install("forge", store.Access{Callbacks: callbacks, SignOut: "/logout", Groups: []string{"staff"}})
	const signsOut = `data-post="https://forge.home.test/logout"`
	b, other := f.browser(), f.browser()
	b.signIn("ana")
	tab := other.signIn("ana").form(signOutForm)
	f.update(func(tx *store.Tx) { store.Members.Delete(tx, home.Key("ana")) })
	b.signIn("ben").shows("The previous member is signed out", signsOut)
	other.post(portalURL+"/logout", tab).shows("You are signed out", signsOut)
}

func TestACopyOfTheCookieEndsWithTheNextPassword(t *testing.T) {
	f := newFixture(t)
	b := f.browser()
	copyOf := func() browser {
		thief, portal := f.browser(), b.request(http.MethodGet, portalURL, nil).URL
		thief.jar.SetCookies(portal, b.jar.Cookies(portal))
		thief.open(wikiURL).shows("for ana")
		return thief
	}
	b.signIn("ana")
	thief := copyOf()
	form := b.signIn("ana").form(`action="/account"`, "current", password, "password", "another one")
	thief.open(wikiURL).shows("Sign in to home")
	thief = copyOf()
	b.post(portalURL+"/account", form).shows("Your password is changed")
	thief.open(wikiURL).shows("Sign in to home")
	b.open(wikiURL).shows("for ana")
}

func TestOnlyThePortalMakesAnAppForget(t *testing.T) {
	b := newFixture(t).browser()
	r := b.request(http.MethodPost, wikiURL+"/.dodo/forget", nil)
	header := b.serve(r).Header()
	dropsCookie := strings.HasPrefix(header.Get("Set-Cookie"), "__Host-dodo-wiki=;")
	if header.Get("Clear-Site-Data") != `"cache"` || !dropsCookie {
		t.Errorf("the answer has %v", header)
	}
	r.Header.Set("Origin", "https://elsewhere.test")
	b.send(r).shows("Only the portal may ask")
}

func TestAppsWithSessionsOfTheirOwnAreSignedOutOrNamed(t *testing.T) {
	f := newFixture(t)
	callbacks := []string{"https://back.test"}
	f.install("forge", store.Access{
		Callbacks: callbacks, SignOut: "/user/logout", EndOnRestart: true,
		Private: true, Auth: store.AuthRequired, Sites: []store.Site{{Host: "forge.home.test", Path: "/"}},
	})
	f.install("notes", store.Access{Callbacks: callbacks})
	f.install("payroll", store.Access{Callbacks: callbacks, Groups: []string{"staff"}})
	b, other := f.browser(), f.browser()
	otherTab := other.signIn("ana").form(signOutForm)

	form := b.signIn("ana").form(`action="/account"`, "current", password, "password", "another one")
	b.post(portalURL+"/account", form).shows("forge</a> keeps its own sessions", "restart forge", "notes</a> keeps")

	// The other browser's session has ended, and it can still sign out of the apps.
	page := other.post(portalURL+"/logout", otherTab)
	page.shows(`<li data-post="https://forge.home.test/user/logout">`, `<li><a href="https://notes.home.test">`)
	if strings.Contains(page.body, "payroll") {
		t.Error("the page names an app that is not open to the member")
	}
	if page := other.post("https://forge.home.test/user/logout", nil); page.body != "for " {
		t.Errorf("the gate answered a sign-out itself: %s", page.body)
	}
	other.post("https://forge.home.test/user/settings", nil).shows("Sign in first")

	f.browser().post(portalURL+"/logout", with(otherTab, "member", "ana.guessed")).shows("Sign in to home")
}
