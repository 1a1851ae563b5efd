package pages

import (
	"errors"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/errs"
)

type account struct {
	Min      int
	Factors  store.SecondFactors
	Sessions []session
	// AppSessions are set once other browsers are signed out, which has not ended them.
	AppSessions []auth.AppSession
}

type session struct {
	auth.OpenSession
	Browser   string
	IsCurrent bool
}

var accountNotices = map[string]string{
	"password": "Your password is changed. " +
		"Your other browsers are signed out of the portal, and your open links have ended.",
	"sessions": "That is signed out of the portal, and of the apps behind its sign-in.",
	"factor":   "It is added. From now on, your password alone does not sign you in.",
	"removed":  "It is removed.",
}

func (v accountPages) showAccount(mistake error) {
	done := v.r.URL.Query().Get("done")
	data := account{Min: auth.MinPassword}
	err := v.store.View(func(tx *store.Tx) error {
		data.Factors = auth.FactorsOf(tx, v.env, v.who.ID)
		for _, s := range auth.Sessions(tx, v.env, v.who.ID) {
			data.Sessions = append(data.Sessions, session{s, browserName(s.UserAgent), s.Key == v.who.Session})
		}
		if done == "password" || done == "sessions" {
			data.AppSessions = v.who.AppSessions(tx, v.env)
		}
		return nil
	})
	p := v.page("Account", data)
	p.Notice = accountNotices[done]
	v.show("account", p, errors.Join(mistake, err))
}

func (v accountPages) accountPage() { v.showAccount(nil) }

func (v accountPages) changePassword() {
	if err := v.setPassword(v.r.PostFormValue("current"), v.r.PostFormValue("password")); err != nil {
		v.showAccount(err)
		return
	}
	v.redirect("/account?done=password")
}

func (v accountPages) checkCurrentPassword(current string) error {
	if v.who.Password == "" {
		return nil
	}
	_, err := v.auth.CheckPassword(v.ctx, v.env, v.who.Name, current, v.from)
	if errors.Is(err, auth.ErrWrongPassword) {
		return errs.Denied.Errorf("that is not your current password")
	}
	return err
}

func (v accountPages) setPassword(current, password string) error {
	if err := v.checkCurrentPassword(current); err != nil {
		return err
	}
	hash, err := v.auth.HashPassword(v.ctx, password)
	if err != nil {
		return err
	}
	var who auth.Visitor
	err = v.changeAccount("change the password", func(tx *store.Tx) (err error) {
		auth.SetPassword(tx, v.env, v.who.Member, hash, v.who.Session)
		// The session is replaced too, as somebody may have a copy of its cookie.
		again := auth.Proof{Member: v.who.Member, Verified: v.who.Verified, From: v.from, Since: v.who.Since}
		again.Member.Password = hash
		who, err = auth.SignIn(tx, v.w, v.r, v.env, again)
		return err
	})
	if err != nil {
		return err
	}
	v.who = who
	return nil
}

// endSessions ends the one that the form names, or all others.
func (v accountPages) endSessions() {
	which, action := v.r.PostFormValue("session"), "end a session"
	if which == "" {
		action = "end the other sessions"
	}
	v.done(v.changeAccount(action, func(tx *store.Tx) error {
		for _, s := range auth.Sessions(tx, v.env, v.who.ID) {
			if s.Key != v.who.Session && (which == "" || which == s.Key) {
				auth.EndSession(tx, v.env, s.Key)
			}
		}
		return nil
	}), "/account?done=sessions")
}

// A user agent names the browsers and systems that it derives from too, so the more particular come first.
var (
	browsers = [][2]string{
		{"Edg", "Edge"}, {"OPR/", "Opera"}, {"SamsungBrowser/", "Samsung Internet"}, {"Firefox/", "Firefox"},
		{"FxiOS/", "Firefox"}, {"CriOS/", "Chrome"}, {"Chrome/", "Chrome"}, {"Safari/", "Safari"}, {"", "A browser"},
	}
	systems = [][2]string{
		{"iPhone", " on an iPhone"}, {"iPad", " on an iPad"}, {"Android", " on Android"}, {"Windows", " on Windows"},
		{"Macintosh", " on a Mac"}, {"CrOS", " on a Chromebook"}, {"Linux", " on Linux"},
	}
)

// browserName is what its owner would call a browser.
func browserName(userAgent string) string {
	first := func(names [][2]string) string {
		for _, name := range names {
			if strings.Contains(userAgent, name[0]) {
				return name[1]
			}
		}
		return ""
	}
	return first(browsers) + first(systems)
}
