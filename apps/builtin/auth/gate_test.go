package auth

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/util/expect"
)

func TestTheGateLetsInMembersOfItsGroups(t *testing.T) {
	f := newFixture(t)
	wiki := f.install("wiki", store.Access{Auth: store.AuthRequired, Groups: []string{"crew"}})
	b := f.browser()
	b.open(wiki).shows("sign in first")
	b.send(http.MethodPost, wiki).shows("Sign in first, at " + wiki + LoginPath)
	b.signIn(f.ben)
	b.open(wiki).shows("none of its groups")

	b.signIn(f.ana)
	if p := b.open(wiki + "/page?a=1").shows("app for <ana>"); p.url != wiki+"/page?a=1" {
		t.Errorf("the browser has ended at %s", p.url)
	}
	b.open(wiki + LoginPath).shows("app for <ana>")
	b.open(wiki + logoutPath).shows("portal page " + LogoutPath)
	b.open(wiki + ownFolder + "/other").shows("not found")

	longRequest := b.request(http.MethodGet, wiki+"/")
	before := f.service.StillAdmits(longRequest, f.guarded(longRequest.Host), true)
	f.update(func(tx *store.Tx) { DeleteGroup(tx, home, "crew") })
	b.open(wiki).shows("none of its groups")
	if after := f.service.StillAdmits(longRequest, f.guarded(longRequest.Host), true); !before || after {
		t.Errorf("a request under way is admitted: %v in the group, and %v out of it", before, after)
	}
}

func TestAnAppGetsTheMemberAndNoCookieOfDodos(t *testing.T) {
	f := newFixture(t)
	wiki := f.install("wiki", store.Access{Auth: store.AuthRequired})
	b := f.browser()
	b.signIn(f.ana)
	b.open(wiki)
	r := b.request(http.MethodGet, wiki+"/", "Cookie", "theme=dark", "Remote-User", "ben")
	got, _ := f.service.Gate(httptest.NewRecorder(), r, f.guarded(r.Host))
	want := http.Header{
		"Cookie": {"theme=dark"}, "Remote-User": {"ana"}, "Remote-Name": {"ana"},
		"Remote-Email": {"ana@example.org"}, "Remote-Groups": {"crew"},
	}
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v", got)
	}
}

func TestAnAppsCookieOpensNoOtherApp(t *testing.T) {
	f := newFixture(t)
	wiki := f.install("wiki", store.Access{Auth: store.AuthRequired})
	shop := f.install("shop", store.Access{Auth: store.AuthRequired})
	b := f.browser()
	b.signIn(f.ana)
	b.open(wiki)
	cookie, err := b.request(http.MethodGet, wiki).Cookie(hostCookie + "-wiki")
	expect.Must(t, err)
	f.browser().open(wiki, "Cookie", cookie.String()).shows("app for <ana>")
	f.browser().open(shop, "Cookie", hostCookie+"-shop="+cookie.Value).shows("sign in first")
}

func TestATicketWorksOnceInTheBrowserThatAsked(t *testing.T) {
	f := newFixture(t)
	wiki := f.install("wiki", store.Access{Auth: store.AuthRequired})
	shop := f.install("shop", store.Access{Auth: store.AuthRequired})
	b := f.browser()
	b.signIn(f.ana)
	b.stopAt = returnPath
	// A ticket that does not count sends the browser to the portal for another.
	startsOver := func(b *testBrowser, ticket string) {
		t.Helper()
		b.stopAt = EnterPath
		expect.Contains(t, b.open(ticket).location, "second=1")
		b.stopAt = returnPath
	}
	other := f.browser()
	startsOver(other, b.open(wiki).location)
	other.open(wiki).shows("sign in first")
	startsOver(b, strings.Replace(b.open(wiki).location, wiki, shop, 1))
	ticket := b.open(wiki).location
	b.open(ticket).shows("app for <ana>")
	startsOver(b, ticket)

	b.open(portalURL + EnterPath + "?app=wiki&to=https://elsewhere.test/").shows("no such app")
}

func TestOnlyTheEnvironmentsPagesActForAMember(t *testing.T) {
	f := newFixture(t)
	wiki := f.install("wiki", store.Access{Auth: store.AuthRequired})
	b := f.browser()
	b.signIn(f.ana)
	b.open(wiki)
	for origin, want := range map[string]string{
		wiki:                     "app for <ana>",
		"https://shop.home.test": "app for <ana>",
		"http://shop.home.test":  "Sign in first",
		"https://shop.work.test": "Sign in first",
		"null":                   "Sign in first",
	} {
		b.send(http.MethodPost, wiki, "Origin", origin).shows(want)
	}
	for referer, want := range map[string]string{
		"https://shop.home.test/": "app for <ana>",
		"https://shop.work.test/": "Only pages of this environment",
		"":                        "must send a Referer",
	} {
		b.open(wiki, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "image", "Referer", referer).shows(want)
	}
}

func TestWhatPassesWithNoSignIn(t *testing.T) {
	f := newFixture(t)
	wiki := f.install("wiki", store.Access{Auth: store.AuthRequired, Exempt: []string{"/api"}, SignOut: "/logout"})
	b := f.browser()
	b.open(wiki + "/api/status").shows("app for <>")
	b.open(wiki + "/apis").shows("sign in first")
	b.send(http.MethodPost, wiki+"/logout").shows("app for <>")
	b.open(wiki + "/logout").shows("sign in first")

	for origin, want := range map[string]bool{"https://shop.home.test": true, "https://shop.work.test": false} {
		r := b.request(http.MethodOptions, wiki+"/page", "Origin", origin, "Access-Control-Request-Method", "PUT")
		if f.service.IsPreflight(r, f.guarded(r.Host)) != want {
			t.Errorf("a preflight from %s passes: %v", origin, !want)
		}
	}
}

func TestOptionalSignInNamesOnlyMembersOfItsGroups(t *testing.T) {
	f := newFixture(t)
	blog := f.install("blog", store.Access{Auth: store.AuthOptional, Groups: []string{"crew"}})
	b := f.browser()
	b.open(blog).shows("app for <>")
	b.signIn(f.ben)
	b.open(blog).shows("app for <>")
	b.signIn(f.ana)
	b.open(blog).shows("app for <ana>")
}
