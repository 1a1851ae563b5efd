package pages

import (
	"cmp"
	"net/http"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

type linkForm struct {
	store.Link
	Name string
	Min  int
}

// readLink changes nothing, as a chat program's preview may be the one that asks.
func (v signInPages) readLink() (link store.Link, err error) {
	err = v.store.View(func(tx *store.Tx) error {
		link, err = auth.ReadLink(tx, v.env, v.r.PathValue("token"))
		return err
	})
	return link, err
}

func (v signInPages) linkIsGone(err error) {
	v.tell(http.StatusGone, "This link no longer works",
		sentence(err)+"\nIf you have already chosen a password with it, sign in with that.")
}

func (v signInPages) showLink(link store.Link, name string, mistake error) {
	v.mayLeadOn()
	v.show("link", v.alone("Welcome", linkForm{link, name, auth.MinPassword}), mistake)
}

func (v signInPages) linkPage() {
	link, err := v.readLink()
	if err != nil {
		v.linkIsGone(err)
		return
	}
	v.showLink(link, link.Member.Name, nil)
}

func (v signInPages) useLink() {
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

func (v signInPages) signInByLink(link store.Link, name string) (err error) {
	action, hash := "sign in by a link", ""
	if !link.SignIn {
		action = "set a password by a link from " + link.By
		hash, err = v.auth.HashPassword(v.r.Context(), v.r.PostFormValue("password"))
		if err != nil {
			return err
		}
	}
	if link.DropsFactors {
		action += ", and drop the second factors"
	}
	return v.startSession(v.next(), func(tx *store.Tx) (proof, error) {
		member, err := auth.UseLink(tx, v.env, v.r.PathValue("token"), name, hash)
		// Only the holder of an SSH key gets a link that signs in.
		return proof{member: member, action: action, verified: link.SignIn}, err
	})
}
