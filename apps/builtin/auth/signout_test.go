package auth

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/util/expect"
)

func TestSigningOutLeadsPastTheAppsThatHoldTraces(t *testing.T) {
	f := newFixture(t)
	after := func(by string) (next string) {
		f.update(func(tx *store.Tx) { next = f.service.AfterSignOut(tx, home, f.ben.ID, by, "/next") })
		return next
	}
	if next := after(""); next != "/next" {
		t.Errorf("with no apps, the browser goes to %s", next)
	}

	callbacks := []string{"https://back.test"}
	wiki := f.install("wiki", store.Access{Auth: store.AuthRequired})
	forge := f.install("forge", store.Access{Callbacks: callbacks, SignOut: "/logout"})
	f.install("notes", store.Access{Callbacks: callbacks})
	f.install("payroll", store.Access{Callbacks: callbacks, Groups: []string{"crew"}})
	b := f.browser()
	traces, ok := f.service.Traces(home, b.request(http.MethodGet, portalURL+after("notes")))
	if !ok || traces.Next != "/next" || !slices.Equal(traces.ForgetURLs, []string{wiki + forgetPath}) {
		t.Fatalf("got %+v", traces)
	}
	if len(traces.Sessions) != 1 || traces.Sessions[0].SignOutURL != forge+"/logout" {
		t.Errorf("the sessions to end are %+v", traces.Sessions)
	}

	b.signIn(f.ben)
	b.open(wiki)
	b.send(http.MethodPost, wiki+forgetPath, "Origin", forge).shows("Only the portal")
	b.send(http.MethodPost, wiki, "Origin", wiki).shows("app for <ben>")
	b.send(http.MethodPost, wiki+forgetPath, "Origin", portalURL)
	b.send(http.MethodPost, wiki, "Origin", wiki).shows("Sign in first")
}

func TestASignOutTokenNamesOneMember(t *testing.T) {
	f := newFixture(t)
	token, err := f.service.SignOutToken(home, f.ana.ID)
	expect.Must(t, err)
	for given, want := range map[string]string{token: f.ana.ID, strings.Replace(token, f.ana.ID, f.ben.ID, 1): ""} {
		if got := f.service.MemberOfSignOutToken(home, given); got != want {
			t.Errorf("%s names %q, want %q", given, got, want)
		}
	}
}
