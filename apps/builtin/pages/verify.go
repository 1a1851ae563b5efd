package pages

import (
	"dodo/apps/builtin/auth"
	"dodo/store"
)

// verifyPath is the second step of a sign-in.
const verifyPath = "/verify"

// unfinished returns the member who has given this browser their password, and no more yet.
func (v *visit) unfinished() (who auth.Visitor) {
	_ = v.store.View(func(tx *store.Tx) error { // after an error, nobody has
		who, _ = auth.ResumeUnfinished(tx, v.env, auth.SessionKey(v.r))
		return nil
	})
	return who
}

func (v *visit) factors() store.SecondFactors {
	factors, _, _ := store.Factors.Read(v.store, v.env.Key(v.who.ID)) // whatever changes them reads them again
	return factors
}

// atSecondStep takes the unfinished session's member as the visitor, or else sends the browser to sign in.
func (v *visit) atSecondStep() bool {
	who := v.unfinished()
	if who.ID == "" {
		v.redirect(auth.SignInURL(v.next()))
		return false
	}
	v.who = who
	return v.hasFormToken()
}

type verifyForm struct {
	store.SecondFactors
	Name, Next string
}

func (v signInPages) showVerify(mistake error) {
	v.mayLeadOn()
	form, name := verifyForm{v.factors(), v.who.Name, v.next()}, "verify"
	if !form.Any() {
		name = "enrol"
	}
	v.show(name, v.alone("One more step", form), mistake)
}

func (v signInPages) verifyPage() {
	if v.atSecondStep() {
		v.showVerify(nil)
	}
}

func (v signInPages) verifyCode() {
	if !v.atSecondStep() {
		return
	}
	err := v.startSession(v.next(), func(tx *store.Tx) (proof, error) {
		p := proof{member: v.who.Member, action: "finish signing in with a code", verified: true}
		wasRecovery, err := v.auth.SpendCode(tx, v.env, v.who.ID, v.r.PostFormValue("code"))
		if wasRecovery {
			p.action = "finish signing in with a recovery code"
		}
		return p, err
	})
	if err != nil {
		v.recordRefusal("finish signing in "+v.who.Name, err)
		v.showVerify(err)
	}
}
