package pages

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/errs"
)

// appForm installs an app, or changes its settings.
type appForm struct {
	apps.Form
	// Inputs are its Fields, as the page shows them.
	Inputs []input
	// Was has the digest of each setting that the visitor's changes start from.
	Was       map[string]string
	AllGroups []string
}

type input struct {
	apps.Field
	Typed, Mistake string
}

var notationHelp = map[apps.Notation]string{
	apps.SizeNotation:    "Such as 512 MB or 2 GB",
	apps.LinesNotation:   "One on each line",
	apps.NumbersNotation: "One on each line",
	apps.PairsNotation:   "One NAME=value on each line",
	apps.YAMLNotation:    "In YAML",
}

// Help says how to write it.
func (in input) Help() string { return notationHelp[in.Notation] }

// placeholders show how the nested inputs of an image are written.
var placeholders = map[string]string{
	"command":   "httpd\n-f",
	"volumes":   "data:\n  path: /data\n  size: 1Gi",
	"processes": "worker:\n  command: python worker.py",
	"cron":      "nightly:\n  schedule: 0 3 * * *\n  command: [python, clean.py]",
}

// Placeholder is an example for an empty field.
func (in input) Placeholder() string { return placeholders[in.Name] }

// form returns the settings that are in force, or a new app's defaults.
func (v appPages) form() (appForm, error) {
	source := v.r.PathValue("source")
	form, err := v.do.Views.Form(v.ctx, source, cmp.Or(v.appName(), v.r.FormValue("name"), source))
	if err != nil {
		return appForm{}, err
	}
	data := appForm{Form: form, Was: settingsOf(form).digests()}
	for _, field := range form.Fields {
		data.Inputs = append(data.Inputs, input{Field: field, Typed: field.Text()})
	}
	err = v.store.View(func(tx *store.Tx) error {
		// A group with no box to tick would seem to have been taken off.
		data.AllGroups = slices.Compact(slices.Sorted(slices.Values(append(auth.Groups(tx, v.env), form.Groups...))))
		return nil
	})
	return data, err
}

func (v appPages) showForm(data appForm, mistake error) {
	if data.Installed {
		v.showOverview(data, mistake)
		return
	}
	v.show("install", v.page("Install "+data.Source, data), mistake)
}

func (v appPages) formPage() {
	data, err := v.form()
	if err != nil {
		v.refuse(err)
		return
	}
	v.showForm(data, nil)
}

// fill takes over a form whose changed fields hold what was typed, and reads each in its notation.
func (f *appForm) fill(typed apps.Form) error {
	var mistakes []error
	for i, field := range typed.Fields {
		if field.Value == f.Fields[i].Value {
			continue
		}
		value, err := field.Parse(field.Value)
		if err != nil {
			err = fmt.Errorf("%s %w", label(field.Name), err)
			mistakes, f.Inputs[i].Mistake = append(mistakes, err), sentence(err)
		}
		f.Inputs[i].Typed, typed.Fields[i].Value = field.Value, value
	}
	f.Form = typed
	return errors.Join(mistakes...)
}

func (v appPages) submitForm() {
	data, err := v.form()
	if err != nil {
		v.refuse(err)
		return
	}
	before := data.Form
	typed, conflict := merge(before, v.r.PostForm)
	err = errors.Join(conflict, data.fill(typed))
	if before.Installed {
		err = errors.Join(v.checkNoOtherChange(before.Name), err)
	}
	if !before.Installed && v.r.PostFormValue("revision") != before.Revision {
		err = errs.Conflict.Errorf("nothing was installed, as the settings depend on whether a name has kept data").
			Hint("check those for this name, and install again")
	}
	if err != nil {
		v.showForm(data, err)
		return
	}
	job, err := v.do.Changes.Submit(v.ctx, before, data.Form)
	if err != nil {
		v.showForm(data, err)
		return
	}
	v.redirect(jobURL(job, data.Name))
}

// checkNoOtherChange refuses a save that would bring a change with it which the form does not show. Before an app's
// first release, the form shows that very change.
func (v appPages) checkNoOtherChange(name string) error {
	app, err := v.do.Views.Get(v.ctx, name)
	switch {
	case err != nil || app.Change == nil || app.Change.IsFirst:
		return err
	case app.Change.Failed:
		return errs.Conflict.Errorf("nothing was saved, as an earlier change has failed").
			Hint("try that again or drop it first")
	}
	return errs.Conflict.Errorf("nothing was saved, as job %s is changing the app", app.Change.Job).
		Hint("save again when it has ended, or cancel it first")
}
