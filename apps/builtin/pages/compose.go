package pages

import "strings"

func (v *visit) showCompose(form Compose, mistake error) {
	title := "Run a compose file"
	if form.Installed {
		title = "The compose file of " + form.Name
	}
	v.show("compose", v.page(title, form), mistake)
}

func (v *visit) composePage() {
	form := Compose{Name: v.appName(), Installed: v.appName() != ""}
	var err error
	if form.Installed {
		form.File, err = v.do.Views.ComposeFile(v.ctx, form.Name)
	} else {
		_, err = v.do.Views.Catalog() // which asks for the same right
	}
	if err != nil {
		v.refuse(err)
		return
	}
	v.showCompose(form, nil)
}

func (v *visit) submitCompose() {
	field := func(name string) string { return lineEnds.Replace(v.r.PostFormValue(name)) }
	form := Compose{
		Name: strings.TrimSpace(field("name")), File: field("file"), Variables: field("variables"),
		Network: field("network"), Auth: field("auth"),
	}
	if v.appName() != "" {
		form.Name, form.Installed = v.appName(), true
	}
	job, err := v.do.Changes.SubmitCompose(v.ctx, form)
	if err != nil {
		v.showCompose(form, err)
		return
	}
	v.redirect(jobURL(job, form.Name))
}
