package pages

import (
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
)

func (v appPages) showCompose(form Compose, mistake error) {
	title := "Run a compose file"
	if form.Installed {
		title = "The compose file of " + form.Name
	}
	v.show("compose", v.page(title, form), mistake)
}

func (v appPages) composePage() {
	form := Compose{Name: v.appName(), Installed: v.appName() != ""}
	var err error
	if form.Installed {
		form.File, err = v.do.Views.ComposeFile(v.ctx, form.Name)
		form.Was = store.Digest([]byte(form.File))
	} else {
		_, err = v.do.Views.Catalog() // which asks for the same right
	}
	if err != nil {
		v.refuse(err)
		return
	}
	v.showCompose(form, nil)
}

func (v appPages) submitCompose() {
	field := func(name string) string { return lineEnds.Replace(v.r.PostFormValue(name)) }
	form := Compose{
		Name: strings.TrimSpace(field("name")), File: field("file"), Variables: field("variables"),
		Network: field("network"), Auth: field("auth"), Was: field("was"),
	}
	if v.appName() != "" {
		form.Name, form.Installed = v.appName(), true
		if err := v.checkComposeIsCurrent(&form); err != nil {
			v.showCompose(form, err)
			return
		}
	}
	job, err := v.do.Changes.SubmitCompose(v.ctx, form)
	if err != nil {
		v.showCompose(form, err)
		return
	}
	v.redirect(jobURL(job, form.Name))
}

// checkComposeIsCurrent refuses a save that would undo somebody else's, until it is sent once more.
func (v appPages) checkComposeIsCurrent(form *Compose) error {
	if err := v.checkNoOtherChange(form.Name); err != nil {
		return err
	}
	current, err := v.do.Views.ComposeFile(v.ctx, form.Name)
	if err != nil || store.Digest([]byte(current)) == form.Was {
		return err
	}
	form.Was = store.Digest([]byte(current))
	return errs.Conflict.Errorf("nothing was saved, as somebody else has changed the file since you opened it").
		Hint("look at theirs in another tab, or save again to replace it")
}
