package pages

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pquerna/otp/totp"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/expect"
)

const (
	authenticatorURL = portalURL + "/account/authenticator"
	asksForCode      = "The code from your authenticator app"
)

// withClock runs a test in which time.Sleep moves the clock, and takes no time.
func withClock(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) { test(newFixture(t)) })
}

func (f *fixture) codeOf(key string) string {
	code, err := totp.GenerateCode(key, time.Now())
	f.must(err)
	return code
}

var recoveryCode = regexp.MustCompile(`\b[a-z2-7]{4}(-[a-z2-7]{4}){3}\b`)

// addAuthenticator returns its key, and the page that follows. It moves on to the next code.
func (b browser) addAuthenticator(page tab) (key string, after tab) {
	form := page.form(`id="authenticator"`)
	key = form.Get("key")
	b.post(authenticatorURL, with(form, "code", "12345x")).shows("does not go with this key", key)
	after = b.post(authenticatorURL, with(form, "code", b.codeOf(key)))
	time.Sleep(30 * time.Second)
	return key, after
}

func (b browser) giveCode(code string) tab {
	return b.post(portalURL+verifyPath, b.open(portalURL+"/account").form(`action="/verify"`, "code", code))
}

func TestAPasswordAloneOpensNothingOnceThereIsASecondFactor(t *testing.T) {
	withClock(t, func(f *fixture) {
		b, before, other := f.browser(), f.browser(), f.browser()
		before.signIn("ana")
		b.signIn("ana")
		key, page := b.addAuthenticator(b.open(authenticatorURL))
		codes := recoveryCode.FindAllString(page.shows("Save your recovery codes").body, -1)
		expect.Equal(f.T, "the number of recovery codes", len(codes), 10)
		b.open(wikiURL).shows("for ana")
		before.open(wikiURL).shows("Sign in to home")

		other.signIn("ana").shows(asksForCode)
		for _, address := range []string{wikiURL, authenticatorURL, portalURL + "/account/passkey/challenge"} {
			other.open(address).shows(asksForCode)
		}
		other.giveCode("000000x").shows("That code is wrong")
		code := f.codeOf(key)
		other.giveCode(code[:3] + " " + code[3:]).shows("Where you are signed in")

		// Each code works once.
		other.signIn("ana")
		other.giveCode(code).shows("That code is wrong")
		other.giveCode(codes[3]).shows("9 left")
		other.signIn("ana")
		other.giveCode(codes[3]).shows("That code is wrong")
		if !slices.Contains(f.audited, "finish signing in with a recovery code") {
			f.Errorf("the audit log has %q", f.audited)
		}

		// Nor does a link for a forgotten password get past it.
		link := f.link(false)
		other.post(link, other.open(link).form(`method="post"`, "password", "another one")).shows(asksForCode)
	})
}

func TestCodesCannotBeGuessed(t *testing.T) {
	withClock(t, func(f *fixture) {
		b := f.browser()
		b.signIn("ana")
		key, _ := b.addAuthenticator(b.open(authenticatorURL))
		b.signIn("ana")
		for range 10 {
			b.giveCode("wrong").shows("That code is wrong")
		}
		page := b.giveCode(f.codeOf(key)).shows("too many wrong codes")
		expect.Equal(f.T, "the status", page.status, http.StatusTooManyRequests)
		time.Sleep(10 * time.Minute)
		b.giveCode(f.codeOf(key)).shows("Where you are signed in")
	})
}

func TestARequiredFactorIsAddedOnTheWayToTheApp(t *testing.T) {
	withClock(t, func(f *fixture) {
		b, old := f.browser(), f.browser()
		old.signIn("ben")
		time.Sleep(2 * time.Hour)
		b.signIn("ana")
		b.open(wikiURL).shows("for ana")
		f.update(func(tx *store.Tx) { auth.RequireSecondFactor(tx, home, true) })
		old.open(authenticatorURL).shows("Sign in to home")

		page := b.open(wikiURL + "/deep?page=2").shows("asks for more than a password")
		_, page = b.addAuthenticator(b.open(page.link("Add an authenticator app")))
		page = b.open(page.link("I have saved them")).shows("for ana")
		expect.Equal(f.T, "the address", page.url, wikiURL+"/deep?page=2")

		form := b.open(authenticatorURL + "/remove").form(`id="question"`)
		b.post(authenticatorURL+"/remove", form).shows("this is your last")
	})
}

func TestChangingAFactorNeedsAFreshSignIn(t *testing.T) {
	withClock(t, func(f *fixture) {
		b := f.browser()
		b.signIn("ana")
		key, _ := b.addAuthenticator(b.open(authenticatorURL))
		form := b.open(authenticatorURL + "/remove").form(`id="question"`)
		time.Sleep(15 * time.Minute)
		b.open(portalURL + "/account/passkey").shows("show once more that it is you")
		b.post(authenticatorURL+"/remove", form).shows("show once more that it is you")

		// A change of password asks for no factor, so it does not count as one.
		change := b.open(portalURL+"/account").form(`action="/account"`, "current", password, "password", password)
		b.post(portalURL+"/account", change).shows("Your password is changed")
		b.open(authenticatorURL + "/remove").shows("show once more that it is you")

		b.signIn("ana")
		b.giveCode(f.codeOf(key))
		b.post(authenticatorURL+"/remove", b.open(authenticatorURL+"/remove").form(`id="question"`))
		f.browser().signIn("ana").shows("Where you are signed in")
	})
}

// A link from an SSH key needs no factor, but the password beside it does.
func TestAMemberWhoSignsInByLinkIsAskedForTheRequiredFactor(t *testing.T) {
	withClock(t, func(f *fixture) {
		f.update(func(tx *store.Tx) { auth.RequireSecondFactor(tx, home, true) })
		b, link := f.browser(), f.link(true)
		b.post(link+"?next=/account", b.open(link).form(`method="post"`, "next", "/account"))
		page := b.open(portalURL + "/account").shows("your password still has none")
		b.addAuthenticator(b.open(page.link("an authenticator app")))
		if strings.Contains(b.open(portalURL+"/account").body, "still has none") {
			f.Error("the page asks for a factor that is there")
		}
	})
}
