package pages

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"dodo/store"
	"dodo/store/util/expect"
)

const deepLink = wikiURL + "/deep?page=2"

func (b browser) signInAt(page tab, name string) tab {
	return b.post(portalURL+"/login", page.form(`action="/login"`, "name", name, "password", password))
}

func TestSessionsAndLinksExpire(t *testing.T) {
	withClock(t, func(f *fixture) {
		b, link := f.browser(), f.link(false)
		form := b.signIn("ben").form(`action="/account"`)
		time.Sleep(time.Hour - time.Second)
		linkForm := f.browser().open(link).form(`method="post"`, "password", password)
		time.Sleep(2 * time.Second)
		f.browser().post(link, linkForm).shows("This link no longer works")

		time.Sleep(30*24*time.Hour - time.Hour - time.Minute)
		b.open(wikiURL).shows("for ben")
		// The browser would drop its cookie now, and a copy of it must not work either.
		kept := b.request(http.MethodGet, wikiURL, nil)
		post := b.request(http.MethodPost, portalURL+"/account", form)
		post.Header.Set("Referer", portalURL+"/account")
		time.Sleep(time.Minute)
		b.send(kept).shows("Sign in to home")
		b.signInAt(b.send(post), "ben").shows("Where you are signed in")
	})
}

func TestASlowSignInStillEndsAtTheDeepLink(t *testing.T) {
	withClock(t, func(f *fixture) {
		b := f.browser()
		page := b.open(deepLink)
		time.Sleep(2 * time.Hour)
		expect.Equal(f.T, "the address", b.signInAt(page, "ana").shows("for ana").url, deepLink)
	})
}

// cookieless keeps only the portal's cookies.
type cookieless struct{ http.CookieJar }

func (j cookieless) SetCookies(u *url.URL, cookies []*http.Cookie) {
	if u.Host == home.Portal() {
		j.CookieJar.SetCookies(u, cookies)
	}
}

func TestABrowserThatBlocksTheAppsCookiesIsToldSo(t *testing.T) {
	b := newFixture(t).browser()
	b.jar = cookieless{b.jar}
	page := b.signInAt(b.open(deepLink), "ana").shows("has not kept the cookie of wiki.home.test")
	expect.Equal(t, "the link", page.link("Open wiki"), deepLink)
	b.open(portalURL + "/expired?app=wiki&to=https://elsewhere.test/").shows("Nothing here")
}

func TestTheDeniedPageNamesAppAndGroupAndKeepsTheDeepLink(t *testing.T) {
	f := newFixture(t)
	sites := []store.Site{{Host: "wiki.home.test", Path: "/"}}
	f.install("wiki", store.Access{Auth: store.AuthRequired, Groups: []string{"crew"}, Sites: sites})
	b := f.browser()
	page := b.signInAt(b.open(deepLink), "ana").shows("signed in as ana, and wiki admits only the members of crew")
	b.open(page.link("Sign in as somebody else")).shows("Sign in to home")
	f.update(func(tx *store.Tx) {
		store.Members.Edit(tx, home.Key("ana"), func(m *store.Member) { m.Groups = []string{"crew"} })
	})
	expect.Equal(t, "the address", b.open(page.link("Try again")).shows("for ana").url, deepLink)
}

func TestAMemberEndsOnlyTheirOwnSessions(t *testing.T) {
	f := newFixture(t)
	b, phone, ben := f.browser(), f.browser(), f.browser()
	r := phone.request(http.MethodPost, portalURL+"/login?next=/account", url.Values{
		"name": {"ana"}, "password": {password},
	})
	r.Header.Set("User-Agent", "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) Version/18.1 Safari/604.1")
	phone.send(r)
	phone.open(wikiURL).shows("for ana")
	form := b.signIn("ana").shows("Safari on an iPhone", "from 192.0.2.1").form(`action="/account/sessions"`)

	ben.post(portalURL+"/account/sessions", ben.signIn("ben").form(`action="/account"`, "session", form.Get("session")))
	phone.open(wikiURL).shows("for ana")
	after := b.post(portalURL+"/account/sessions", form).shows("is signed out")
	if strings.Contains(after.body, "iPhone") {
		t.Error("the session is still listed")
	}
	phone.open(wikiURL).shows("Sign in to home")
	b.open(wikiURL).shows("for ana")
}
