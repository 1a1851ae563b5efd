package pages

import (
	"cmp"
	"encoding/json"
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

func (v signInPages) recordRefusal(action string, err error) {
	entry := v.entry(store.Member{}, strings.TrimSpace(action))
	entry.Error = err.Error()
	v.backend.RecordRefusal(entry)
}

// maxNext leaves room for an OpenID request, and keeps the answers and traces that hold it small.
const maxNext = 16 << 10

// isOwnPath reports whether an address is a page of the portal, and not another site.
func isOwnPath(address string) bool {
	isPath := strings.HasPrefix(address, "/") && !strings.HasPrefix(address, "//") && !strings.Contains(address, `\`)
	u, err := url.Parse(address)
	return err == nil && u.Host == "" && isPath && len(address) <= maxNext
}

// next is where a sign-in leads.
func (v *visit) next() string {
	if next := v.r.FormValue("next"); isOwnPath(next) {
		return next
	}
	return "/"
}

func withNext(path, next string) string { return path + "?next=" + url.QueryEscape(next) }

// signInAgainURL shows the form even to a member who is signed in.
func signInAgainURL(next string) string { return auth.SignInURL(next) + "&again=1" }

type signInForm struct {
	Name, Next string
	// ToConfirm means that a member who is signed in wants to change how they sign in.
	ToConfirm bool
}

func (v signInPages) showSignIn(mistake error) {
	v.mayLeadOn()
	form := signInForm{Name: v.r.PostFormValue("name"), Next: v.next()}
	if v.who.ID != "" && strings.HasPrefix(form.Next, "/account/") {
		form.Name, form.ToConfirm = cmp.Or(form.Name, v.who.Name), true
	}
	v.show("signin", v.alone("Sign in", form), mistake)
}

func (v signInPages) signInPage() {
	switch again := v.r.URL.Query().Has("again"); {
	case v.who.ID != "" && !again:
		v.redirect(v.next())
	case v.unfinished().ID != "" && !again:
		v.redirect(withNext(verifyPath, v.next()))
	default:
		v.showSignIn(nil)
	}
}

// signInWithPassword returns the member that the form names, if there is one, also with an error.
func (v signInPages) signInWithPassword() (store.Member, error) {
	name, password := v.r.PostFormValue("name"), v.r.PostFormValue("password")
	member, err := v.auth.CheckPassword(v.r.Context(), v.env, name, password, v.from)
	if err != nil {
		return member, err
	}
	return member, v.startSession(v.next(), func(*store.Tx) (proof, error) {
		return proof{member: member, action: "sign in with a password"}, nil
	})
}

func (v signInPages) signIn() {
	if member, err := v.signInWithPassword(); err != nil {
		// What was typed as a name may be a password.
		v.recordRefusal("sign in "+member.Name, err)
		v.showSignIn(err)
	}
}

// sendCeremony answers the page's script.
func (v *visit) sendCeremony(ceremony auth.Ceremony, err error) {
	if err != nil {
		http.Error(v.w, sentence(err), http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(v.w).Encode(ceremony) // the browser may have left
}

func (v *visit) ceremonyAnswer() auth.CeremonyAnswer {
	return auth.CeremonyAnswer{State: v.r.PostFormValue("state"), Credential: v.r.PostFormValue("credential")}
}

func (v signInPages) passkeyChallenge() { v.sendCeremony(v.auth.BeginPasskeySignIn(v.env)) }

func (v signInPages) signInWithPasskey() {
	err := v.startSession(v.next(), func(tx *store.Tx) (proof, error) {
		member, err := auth.UsePasskey(tx, v.env, v.ceremonyAnswer())
		return proof{member: member, action: "sign in with a passkey", verified: true}, err
	})
	if err != nil {
		v.recordRefusal("sign in with a passkey", err)
		v.showSignIn(err)
	}
}

// proof is who has proved themselves, and how the audit log says that they did.
type proof struct {
	member   store.Member
	action   string
	verified bool
}

// startSession signs in the member that prove returns, and sends the browser on to next, by way of a second step if
// one is due.
func (v signInPages) startSession(next string, prove func(*store.Tx) (proof, error)) error {
	var who auth.Visitor
	err := v.store.Update(func(tx *store.Tx) error {
		p, err := prove(tx)
		if err != nil {
			return err
		}
		who, err = v.replaceSession(tx, p)
		if err != nil {
			return err
		}
		if _, isUnfinished := auth.ResumeUnfinished(tx, v.env, who.Session); isUnfinished {
			next = withNext(verifyPath, next)
		}
		// Whoever was signed in here before must not stay so in the apps, even if their session has ended.
		if last := cmp.Or(v.who.ID, auth.LastMember(v.r)); last != "" && last != who.ID {
			next = v.auth.AfterSignOut(tx, v.env, last, "", next)
		}
		return nil
	})
	if err != nil {
		return err
	}
	v.who = who
	v.redirect(next)
	return nil
}

func (v *visit) replaceSession(tx *store.Tx, p proof) (auth.Visitor, error) {
	v.backend.Record(tx, v.entry(p.member, p.action))
	return auth.SignIn(tx, v.w, v.r, v.env, auth.Proof{Member: p.member, Verified: p.verified, From: v.from})
}
