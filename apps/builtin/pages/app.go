package pages

import "strings"

func (v appPages) appName() string { return v.r.PathValue("app") }

// appPage is what each of an installed app's pages begins with. Tab names the page, and Part is its own.
type appPage struct {
	App  App
	Tab  string
	Part any
}

// showApp sends one of those pages, with the part that read returns.
func (v appPages) showApp(tab string, read func() (any, error), mistake error) {
	app, err := v.do.Views.Get(v.ctx, v.appName())
	if err != nil {
		v.refuse(err)
		return
	}
	part, err := read()
	if err != nil {
		v.refuse(err)
		return
	}
	v.show(tab, v.page(app.Name, appPage{app, tab, part}), mistake)
}

type overview struct {
	Details
	Form appForm
}

func (v appPages) showOverview(form appForm, mistake error) {
	v.showApp("overview", func() (any, error) {
		details, err := v.do.Views.Details(v.ctx, v.appName())
		return overview{details, form}, err
	}, mistake)
}

func (v appPages) liveApp() {
	send := v.stream("status")
	if _, err := v.do.Views.Get(v.ctx, v.appName()); err != nil {
		v.endStream()
		return
	}
	_ = v.do.Views.Watch(v.ctx, func() { // the browser connects again
		if app, err := v.do.Views.Get(v.ctx, v.appName()); err == nil {
			send(appPage{App: app})
		}
	})
}

// liveUsage comes after its page, as measuring a volume takes a while.
func (v appPages) liveUsage() {
	send := v.stream("usage")
	usage, err := v.do.Views.Usage(v.ctx, v.appName())
	if err != nil {
		usage.Missing = []string{err.Error()}
	}
	send(usage)
	v.endStream()
}

// CredentialLabel is what the page calls a generated secret, whose name begins with its app's.
func (Details) CredentialLabel(name string) string {
	_, key, _ := strings.Cut(name, ".")
	return label(key)
}

type credential struct{ App, Label, Value string }

// showCredential answers a form, so that no link or prefetch reads a secret.
func (v appPages) showCredential() {
	name := v.r.PostFormValue("name")
	value, err := v.do.Views.Credential(v.appName(), name)
	label := Details{}.CredentialLabel(name)
	v.showOrRefuse("credential", label+" of "+v.appName(), credential{v.appName(), label, value}, err)
}

// started leads to the page of a job that an operation has started on the app.
func (v appPages) started(job string, err error) { v.done(err, jobURL(job, v.appName())) }

func (v appPages) act(action Action) { v.started(v.do.Changes.Act(v.ctx, v.appName(), action)) }

func (v appPages) removePage() {
	app, err := v.do.Views.Get(v.ctx, v.appName())
	v.showOrRefuse("remove", "Remove "+app.Name, app.Name, err)
}

func (v appPages) removeApp() {
	job, err := v.do.Changes.Remove(v.ctx, v.appName(), v.r.PostFormValue("purge") != "")
	v.done(err, jobURL(job, ""))
}
