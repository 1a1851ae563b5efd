package web

import (
	"cmp"
	"errors"
	"slices"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/errs"
)

type appForm struct {
	apps.Form
	// Was has the digest of each setting that the visitor's changes start from.
	Was       map[string]string
	AllGroups []string
	// App is how it is doing, if it is installed.
	App App
}

// form returns the settings that are in force, and how their app is doing.
func (v *visit) form() (appForm, error) {
	source := v.r.PathValue("source")
	form, err := v.do.Form(v.ctx, source, cmp.Or(v.r.PathValue("app"), v.r.PostFormValue("name"), source))
	if err != nil {
		return appForm{}, err
	}
	data := appForm{Form: form, Was: settingsOf(form).digests()}
	if form.Installed {
		data.App, err = v.do.App(v.ctx, form.Name)
		if err != nil {
			return appForm{}, err
		}
	}
	err = v.store.View(func(tx *store.Tx) error {
		// A group with no box to tick would seem to have been taken off.
		data.AllGroups = slices.Compact(slices.Sorted(slices.Values(append(auth.Groups(tx, v.env), form.Groups...))))
		return nil
	})
	return data, err
}

func (v *visit) showForm(data appForm, mistake error) {
	v.show("form", v.page(cmp.Or(v.r.PathValue("app"), "Install "+data.Source), data), mistake)
}

func (v *visit) formPage() {
	data, err := v.form()
	if err != nil {
		v.refuse(err)
		return
	}
	v.showForm(data, nil)
}

func (v *visit) submitForm() {
	data, err := v.form()
	if err != nil {
		v.refuse(err)
		return
	}
	before := data.Form
	after, err := merge(before, v.r.PostForm)
	data.Form = after
	if data.App.Change != nil {
		err = errors.Join(data.App.Change.blocks(), err)
	}
	if !before.Installed && v.r.PostFormValue("revision") != before.Revision {
		err = errs.Conflict.Errorf("nothing was installed, as the settings depend on whether a name has kept data").
			Hint("check those for this name, and install again")
	}
	if err != nil {
		v.showForm(data, err)
		return
	}
	job, err := v.do.Submit(v.ctx, before, after)
	if err != nil {
		v.showForm(data, err)
		return
	}
	v.redirect("/jobs/" + job)
}

// blocks says why no other change can be saved: it would bring this one with it, which the form does not show.
func (c Change) blocks() error {
	if c.Failed {
		return errs.Conflict.Errorf("nothing was saved, as an earlier change has failed").
			Hint("try that again or drop it first")
	}
	return errs.Conflict.Errorf("nothing was saved, as job %s is changing the app", c.Job).
		Hint("save again when it has ended")
}

func (v *visit) retryJob() { v.started(v.do.Retry(v.r.PathValue("id"))) }

func (v *visit) dropChange() { v.started(v.do.DropChange(v.ctx, v.r.PathValue("app"))) }
