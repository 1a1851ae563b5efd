package pages

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

// enter is the portal's part in opening a guarded app.
func (v signInPages) enter() {
	to, err := v.auth.Enter(v.env, v.r)
	switch {
	case err == nil:
		v.redirect(to)
	case errors.Is(err, auth.ErrSignIn):
		v.redirect(auth.SignInURL(v.r.URL.RequestURI()))
	case errors.Is(err, auth.ErrNotInGroup):
		v.deny(v.r.URL.RequestURI())
	default:
		v.notFound()
	}
}

func (v signInPages) deniedPage() { v.deny(v.next()) }

// deny tells a member which group they lack. again is the portal's page that would lead them into the app.
func (v signInPages) deny(again string) {
	app, _, _ := store.Apps.Read(v.store, store.Key(v.env.Name, v.r.URL.Query().Get("app"))) // none has no groups
	groups := app.Applied.Access.Groups
	if len(groups) == 0 {
		v.fail(http.StatusForbidden, "This app is not open to you", auth.ErrNotInGroup)
		return
	}
	steps := []step{{"Try again", again, true}, {"Sign in as somebody else", signInAgainURL(again), true}}
	advice := "Ask an admin of " + v.env.Name + " to add you, and then try again."
	if v.who.Role.Includes(store.Admin) {
		advice = "As an admin, you can add yourself."
		steps = append([]step{{Label: "Change your groups", URL: "/members/" + v.who.Name}}, steps...)
	}
	text := fmt.Sprintf("You are signed in as %s, and %s admits only the members of %s. %s",
		v.who.Name, app.Name, strings.Join(groups, " or "), advice)
	v.tell(http.StatusForbidden, "This app is not open to you", text, steps...)
}

func (v signInPages) cookiesBlocked() {
	to, err := v.auth.Destination(v.env, v.r)
	if err != nil {
		v.notFound()
		return
	}
	text := "Your browser has not kept the cookie of " + to.Site.Host + ". Allow cookies for it, and try again."
	v.tell(http.StatusForbidden, "The sign-in did not finish", text, step{"Open " + to.App.Name, to.URL(), true})
}

// signInLapsed is for an app's single sign-on of which dodo has nothing left, not even the app's name.
func (v signInPages) signInLapsed() {
	v.tell(http.StatusBadRequest, "This sign-in has expired", "Open the app again, and it starts a new one.")
}
