package pages

import (
	"cmp"
	"encoding/hex"
	"html/template"
	"net/http"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

// fresh has a member sign in again before a page that changes how they sign in, unless they have just done so.
func fresh(page func(accountPages)) func(accountPages) {
	return func(v accountPages) {
		if v.who.IsFresh() {
			page(v)
			return
		}
		v.redirect(signInAgainURL(strings.TrimSuffix(v.r.URL.Path, "/challenge")))
	}
}

// enrolling is for the pages that add a factor. They are also open to a member whose sign-in waits for their first.
func enrolling(page func(accountPages)) func(accountPages) {
	return func(v accountPages) {
		if v.who.ID != "" {
			v.asMember(func() { fresh(page)(v) })
			return
		}
		if !v.atSecondStep() {
			return
		}
		if v.factors().Any() {
			v.redirect(withNext(verifyPath, v.next()))
			return
		}
		page(v)
	}
}

// afterEnrolment is the page that was asked for, or else the account.
func (v accountPages) afterEnrolment() string {
	if v.r.FormValue("next") == "" {
		return "/account?done=factor"
	}
	return v.next()
}

type enrolment struct {
	Name, Next, Back string
	Key              auth.TOTPKey
	URL              template.URL
}

func (v accountPages) showEnrolment(name, title string, form enrolment, mistake error) {
	v.mayLeadOn()
	form.Next, form.Back = v.afterEnrolment(), "/account"
	if v.unfinished().ID != "" {
		form.Back = withNext(verifyPath, form.Next)
	}
	v.show(name, v.alone(title, form), mistake)
}

// enrol adds a factor, and gives the browser a session that has shown it.
func (v accountPages) enrol(action string, add func(*store.Tx) (recovery []string, err error)) error {
	var recovery []string
	var who auth.Visitor
	err := v.store.Update(func(tx *store.Tx) (err error) {
		_, isSignedIn := auth.Resume(tx, v.env, v.who.Session)
		_, isUnfinished := auth.ResumeUnfinished(tx, v.env, v.who.Session)
		if !isSignedIn && (!isUnfinished || auth.FactorsOf(tx, v.env, v.who.ID).Any()) {
			return auth.ErrSignIn
		}
		recovery, err = add(tx)
		if err != nil {
			return err
		}
		who, err = v.replaceSession(tx, proof{member: v.who.Member, action: action, verified: true})
		return err
	})
	if err != nil {
		return err
	}
	v.who = who
	if len(recovery) == 0 {
		v.redirect(v.afterEnrolment())
		return nil
	}
	v.showCodes(recovery, v.afterEnrolment())
	return nil
}

func (v accountPages) showNewPasskey(mistake error) {
	name := cmp.Or(v.r.PostFormValue("name"), browserName(v.r.UserAgent()))
	v.showEnrolment("passkey", "Add a passkey", enrolment{Name: name}, mistake)
}

func (v accountPages) newPasskeyPage() { v.showNewPasskey(nil) }

func (v accountPages) newPasskeyChallenge() { v.sendCeremony(v.auth.BeginNewPasskey(v.env, v.who)) }

func (v accountPages) addPasskey() {
	name := cmp.Or(strings.TrimSpace(v.r.PostFormValue("name")), browserName(v.r.UserAgent()))
	err := v.enrol("add a passkey", func(tx *store.Tx) ([]string, error) {
		return auth.AddPasskey(tx, v.env, v.who, name, v.ceremonyAnswer())
	})
	if err != nil {
		v.showNewPasskey(err)
	}
}

func (v accountPages) showNewTOTP(key auth.TOTPKey, mistake error) {
	form := enrolment{Key: key, URL: template.URL(key.URL(v.env, v.who.Name))}
	v.showEnrolment("authenticator", "Add an authenticator app", form, mistake)
}

func (v accountPages) newTOTPPage() { v.showNewTOTP(auth.NewTOTPKey(), nil) }

func (v accountPages) addTOTP() {
	key := auth.TOTPKey(v.r.PostFormValue("key"))
	if !key.IsWhole() {
		v.redirect(v.r.URL.Path)
		return
	}
	err := v.enrol("add an authenticator app", func(tx *store.Tx) ([]string, error) {
		return auth.AddTOTP(tx, v.env, v.who, key, v.r.PostFormValue("code"))
	})
	if err != nil {
		v.showNewTOTP(key, err)
	}
}

type recoveryCodes struct {
	Codes, Next, File string
	Download          template.URL
}

// showCodes is the only time that they are seen, as dodo keeps their hashes alone.
func (v accountPages) showCodes(codes []string, next string) {
	list := strings.Join(codes, "\n")
	data := recoveryCodes{list, next, v.env.Name + "-recovery-codes.txt", download(list + "\n")}
	v.send(http.StatusOK, "codes", v.alone("Save your recovery codes", data))
}

// changeAccount makes a change in the name of a member who is still signed in.
func (v accountPages) changeAccount(action string, change func(*store.Tx) error) error {
	return v.store.Update(func(tx *store.Tx) error {
		if _, ok := auth.Resume(tx, v.env, v.who.Session); !ok {
			return auth.ErrSignIn
		}
		v.backend.Record(tx, v.entry(v.who.Member, action))
		return change(tx)
	})
}

func (v accountPages) askToRenewCodes() {
	v.ask("Make new recovery codes?", question{"Those that you have now stop working.", "Make new codes", "/account"})
}

func (v accountPages) renewCodes() {
	var codes []string
	err := v.changeAccount("make new recovery codes", func(tx *store.Tx) (err error) {
		codes, err = auth.RenewRecoveryCodes(tx, v.env, v.who.ID)
		return err
	})
	if err != nil {
		v.refuse(err)
		return
	}
	v.showCodes(codes, "/account")
}

func (v accountPages) askToRemovePasskey() {
	const text = "It no longer signs you in. Delete it from your device or password manager too."
	v.ask("Remove this passkey?", question{text, "Remove the passkey", "/account"})
}

func (v accountPages) removePasskey() {
	id, _ := hex.DecodeString(v.r.PathValue("id")) // what is no ID names no passkey
	v.done(v.changeAccount("remove a passkey", func(tx *store.Tx) error {
		return auth.RemovePasskey(tx, v.env, v.who.ID, id)
	}), "/account?done=removed")
}

func (v accountPages) askToRemoveTOTP() {
	v.ask("Remove your authenticator app?", question{"Its codes stop working.", "Remove the app", "/account"})
}

func (v accountPages) removeTOTP() {
	v.done(v.changeAccount("remove the authenticator app", func(tx *store.Tx) error {
		return auth.RemoveTOTP(tx, v.env, v.who.ID)
	}), "/account?done=removed")
}
