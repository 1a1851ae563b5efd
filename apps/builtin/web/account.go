package web

import (
	"errors"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/errs"
)

type accountForm struct {
	Min int
	// Sessions are set once the password is changed, which has not ended them.
	Sessions []auth.AppSession
}

func (v *visit) showAccount(mistake error) {
	p, form := v.page("Account", nil), accountForm{Min: auth.MinPassword}
	if v.r.URL.Query().Has("changed") && mistake == nil {
		p.Notice = "Your password is changed. " +
			"Your other browsers are signed out of the portal, and your open links have ended."
		mistake = v.store.View(func(tx *store.Tx) error {
			form.Sessions = v.who.AppSessions(tx, v.env)
			return nil
		})
	}
	p.Data = form
	v.show("account", p, mistake)
}

func (v *visit) accountPage() { v.showAccount(nil) }

func (v *visit) changePassword() {
	if err := v.setPassword(v.r.PostFormValue("current"), v.r.PostFormValue("password")); err != nil {
		v.showAccount(err)
		return
	}
	v.redirect("/account?changed")
}

func (v *visit) setPassword(current, password string) error {
	if v.who.Password != "" {
		_, err := v.auth.CheckPassword(v.ctx, v.env, v.who.Name, current, v.from)
		if errors.Is(err, auth.ErrWrongPassword) {
			return errs.Denied.Errorf("that is not your current password")
		}
		if err != nil {
			return err
		}
	}
	hash, err := v.auth.HashPassword(v.ctx, password)
	if err != nil {
		return err
	}
	var who auth.Visitor
	err = v.store.Update(func(tx *store.Tx) (err error) {
		if _, ok := auth.Resume(tx, v.env, v.who.Session); !ok {
			return auth.ErrSignIn
		}
		auth.SetPassword(tx, v.env, v.who.Member, hash, v.who.Session)
		v.backend.Record(tx, v.entry(v.who.Member, "change the password"))
		// The session is replaced too, as somebody may have a copy of its cookie.
		member := v.who.Member
		member.Password = hash
		who, err = auth.SignIn(tx, v.w, v.r, v.env, member)
		return err
	})
	if err != nil {
		return err
	}
	v.who = who
	return nil
}
