package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

func (v *visit) entry(member store.Member, action string) store.AuditEntry {
	entry := store.AuditEntry{Key: "portal", From: v.from, Action: action, Env: v.env.Name, EnvID: v.env.ID}
	if member.ID != "" {
		entry.User = member.Name + "@" + v.env.Name
	}
	return entry
}

// maxNext leaves room for an OpenID request, and keeps the answers and traces that hold it small.
const maxNext = 16 << 10

// next is where a sign-in leads: a page of the portal, never another site.
func (v *visit) next() string {
	next := v.r.FormValue("next")
	if len(next) > maxNext {
		return "/"
	}
	isPath := strings.HasPrefix(next, "/") && !strings.HasPrefix(next, "//") && !strings.Contains(next, `\`)
	if u, err := url.Parse(next); err != nil || u.Host != "" || !isPath {
		return "/"
	}
	return next
}

type signInForm struct{ Name, Next string }

func (v *visit) showSignIn(mistake error) {
	// Browsers hold the redirects after a form to this rule, and these may end at an app.
	v.w.Header().Set("Content-Security-Policy", policy+" https: http://localhost:* http://127.0.0.1:*")
	p := v.page("Sign in", signInForm{v.r.PostFormValue("name"), v.next()})
	p.Who = auth.Visitor{}
	v.show("signin", p, mistake)
}

func (v *visit) signInPage() {
	if v.who.ID != "" && !v.r.URL.Query().Has("again") {
		v.redirect(v.next())
		return
	}
	v.showSignIn(nil)
}

// signInWithPassword returns the member that the form names, if there is one, also with an error.
func (v *visit) signInWithPassword() (store.Member, error) {
	name, password := v.r.PostFormValue("name"), v.r.PostFormValue("password")
	member, err := v.auth.CheckPassword(v.r.Context(), v.env, name, password, v.from)
	if err != nil {
		return member, err
	}
	proved := func(*store.Tx) (store.Member, error) { return member, nil }
	return member, v.startSession("sign in with a password", v.next(), proved)
}

func (v *visit) signIn() {
	member, err := v.signInWithPassword()
	if err != nil {
		// What was typed as a name may be a password.
		entry := v.entry(store.Member{}, strings.TrimSpace("sign in "+member.Name))
		entry.Error = err.Error()
		v.backend.RecordRefusal(entry)
		v.showSignIn(err)
	}
}

// startSession signs in the member that prove returns, and sends the browser on to next.
func (v *visit) startSession(action, next string, prove func(*store.Tx) (store.Member, error)) error {
	var who auth.Visitor
	err := v.store.Update(func(tx *store.Tx) error {
		member, err := prove(tx)
		if err != nil {
			return err
		}
		// Whoever was signed in here before must not stay so in the apps, even if their session has ended.
		if last := cmp.Or(v.who.ID, auth.LastMember(v.r)); last != "" && last != member.ID {
			next = v.auth.AfterSignOut(tx, v.env, last, "", next)
		}
		v.backend.Record(tx, v.entry(member, action))
		who, err = auth.SignIn(tx, v.w, v.r, v.env, member)
		return err
	})
	if err != nil {
		return err
	}
	v.who = who
	v.redirect(next)
	return nil
}

type linkForm struct {
	store.Link
	Name string
	Min  int
}

// readLink changes nothing, as a chat program's preview may be the one that asks.
func (v *visit) readLink() (link store.Link, err error) {
	err = v.store.View(func(tx *store.Tx) error {
		link, err = auth.ReadLink(tx, v.env, v.r.PathValue("token"))
		return err
	})
	return link, err
}

func (v *visit) linkIsGone(err error) { v.fail(http.StatusGone, "This link no longer works", err) }

func (v *visit) showLink(link store.Link, name string, mistake error) {
	p := v.page("Welcome", linkForm{link, name, auth.MinPassword})
	p.Who = auth.Visitor{}
	v.show("link", p, mistake)
}

func (v *visit) linkPage() {
	link, err := v.readLink()
	if err != nil {
		v.linkIsGone(err)
		return
	}
	v.showLink(link, link.Member.Name, nil)
}

func (v *visit) useLink() {
	link, err := v.readLink()
	if err != nil {
		v.linkIsGone(err)
		return
	}
	name := cmp.Or(v.r.PostFormValue("name"), link.Member.Name)
	if err := v.signInByLink(link, name); err != nil {
		v.showLink(link, name, err)
	}
}

func (v *visit) signInByLink(link store.Link, name string) (err error) {
	action, hash := "sign in by a link", ""
	if !link.SignIn {
		action = "set a password by a link from " + link.By
		hash, err = v.auth.HashPassword(v.r.Context(), v.r.PostFormValue("password"))
		if err != nil {
			return err
		}
	}
	return v.startSession(action, "/", func(tx *store.Tx) (store.Member, error) {
		return auth.UseLink(tx, v.env, v.r.PathValue("token"), name, hash)
	})
}

func (v *visit) enter() {
	to, err := v.auth.Enter(v.env, v.r)
	switch {
	case err == nil:
		v.redirect(to)
	case errors.Is(err, auth.ErrSignIn):
		v.redirect(auth.SignInURL(v.r.URL.RequestURI()))
	case errors.Is(err, auth.ErrNotInGroup):
		v.denied()
	default:
		v.notFound()
	}
}

func (v *visit) denied() {
	v.fail(http.StatusForbidden, "This app is not open to you", auth.ErrNotInGroup)
}
