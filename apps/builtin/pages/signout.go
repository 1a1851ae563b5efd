package pages

import (
	"net/http"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

func (v signInPages) signOutPage() { v.show("signout", v.page("Sign out", nil), nil) }

// signOut asks for no token of the session, as a tab that is older than the session must work too.
// Other sites' forms never get here.
func (v signInPages) signOut() {
	if v.who.ID == "" {
		v.who = v.unfinished()
	}
	next, member := auth.SignInPath, v.who.ID
	if member == "" {
		member = v.auth.MemberOfSignOutToken(v.env, v.r.PostFormValue("member"))
	}
	if member == "" {
		v.redirect(next)
		return
	}
	err := v.store.Update(func(tx *store.Tx) error {
		if v.who.ID != "" {
			auth.SignOut(tx, v.w, v.env, v.who.Session)
			v.backend.Record(tx, v.entry(v.who.Member, "sign out"))
		}
		next = v.auth.AfterSignOut(tx, v.env, member, "", next)
		return nil
	})
	if err != nil {
		v.refuse(err)
		return
	}
	v.who = auth.Visitor{}
	v.redirect(next)
}

// signedOutPage has the browser itself ask each app, as only it holds their cookies and cached pages.
func (v signInPages) signedOutPage() {
	traces, ok := v.auth.Traces(v.env, v.r)
	if !ok {
		v.redirect(auth.SignInPath)
		return
	}
	v.mayFetch()
	title := "You are signed out"
	if v.who.ID != "" || v.unfinished().ID != "" {
		title = "The previous member is signed out"
	}
	v.send(http.StatusOK, "signedout", v.alone(title, traces))
}
