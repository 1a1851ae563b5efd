package portal

import (
	"context"
	"fmt"
	"slices"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/web"
	"dodo/provision/appops"
	"dodo/provision/appstatus"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/privatenet"
	"dodo/provision/redact"
	"dodo/provision/target"
	"dodo/store"
)

// operations are a member's, in one environment. They implement web.Operations.
type operations struct {
	backend *Backend
	actor   *authz.Actor
	env     store.Env
	// who is the member as they were when the request began.
	who auth.Identity
}

func (o operations) app(name string) appops.Request {
	return appops.Request{Target: target.EnvNamed(o.env.Name), App: name}
}

// audited runs a change under the name of the command that does the same, and returns its job's ID.
func (o operations) audited(command, subject string, run func() (jobs.Job, error)) (string, error) {
	o.actor.Describe(command, o.env.Name, subject)
	job, err := run()
	if err != nil {
		o.actor.Refused(err)
	}
	return job.ID, err
}

func (o operations) Apps(ctx context.Context) (list []web.App, err error) {
	at := target.OfEnv(o.env)
	var who auth.Visitor
	var records []store.App
	err = o.backend.Store.View(func(tx *store.Tx) error {
		_, who, err = o.actor.Visitor(tx)
		records = target.Apps(tx, at)
		return err
	})
	if err != nil {
		return nil, err
	}
	// A member with no role sees only the websites that are open to them.
	records = slices.DeleteFunc(records, func(app store.App) bool {
		return who.Role == "" && (len(app.Applied.URLs) == 0 || !who.MayOpen(app.Applied.Access))
	})
	for _, app := range o.backend.Status.Describe(ctx, at, records...) {
		list = append(list, webApp(app, who.Identity))
	}
	return list, nil
}

func (o operations) App(ctx context.Context, name string) (web.App, error) {
	app, err := o.backend.Status.Get(ctx, o.actor, target.EnvNamed(o.env.Name), name)
	return webApp(app, o.who), err
}

func webApp(app appstatus.App, who auth.Identity) web.App {
	view := web.App{
		Name: app.Name, Source: app.Source, State: string(app.State), Problem: redact.ForRole(who.Role, app.Problem),
		URLs: app.URLs, Auth: store.Auth(app.Auth), InGroups: who.MayOpen(store.Access{Groups: app.Groups}),
		Private: app.Network == apps.Private, HasPorts: len(app.Ports) > 0, HasExempt: len(app.AuthExempt) > 0,
	}
	if c := app.Change; c != nil && who.Role.Includes(store.Write) {
		view.Change = &web.Change{
			Failed: c.State == appstatus.ChangeFailed, Job: c.Job, Summary: c.Summary, Error: c.Error,
		}
	}
	return view
}

func (o operations) Watch(ctx context.Context, changed func()) error {
	return o.backend.Status.Watch(ctx, target.OfEnv(o.env), changed)
}

func (o operations) Devices() (list []web.Device, err error) {
	devices, err := o.backend.Network.Devices(o.actor, o.env.Name)
	for _, d := range devices {
		list = append(list, web.Device{Name: d.Name, Host: d.Host, Address: d.Address, Handshake: d.Handshake})
	}
	return list, err
}

func (o operations) AddDevice(name, publicKey string) (config, warning string, err error) {
	_, err = o.audited("vpn add", name, func() (jobs.Job, error) {
		d, err := o.backend.Network.AddDevice(o.actor, o.env.Name, privatenet.NewDevice{
			Name: name, PublicKey: publicKey,
		})
		config, warning = d.Config, d.Warning
		return jobs.Job{}, err
	})
	return config, warning, err
}

func (o operations) RemoveDevice(name string) error {
	_, err := o.audited("vpn remove", name, func() (jobs.Job, error) {
		_, err := o.backend.Network.RemoveDevice(o.actor, o.env.Name, name)
		return jobs.Job{}, err
	})
	return err
}

func (o operations) Catalog() (list []apps.Form, err error) {
	if _, err := o.actor.Env(o.env.Name, store.Write); err != nil {
		return nil, err
	}
	for _, chart := range o.backend.Apps.Catalog.List(apps.Env) {
		list = append(list, apps.FormOf(chart, apps.Spec{Source: chart.Name}))
	}
	return list, nil
}

func (o operations) Form(ctx context.Context, from, app string) (apps.Form, error) {
	return o.backend.Apps.Form(ctx, o.actor, o.env.Name, from, app)
}

func (o operations) Submit(ctx context.Context, before, after apps.Form) (string, error) {
	command := "app install"
	if after.Installed {
		command = "app update"
	}
	return o.audited(command, after.Name, func() (jobs.Job, error) {
		return o.backend.Apps.SubmitForm(ctx, o.actor, o.env.Name, before, after)
	})
}

func (o operations) Restart(app string) (string, error) {
	return o.audited("app restart", app, func() (jobs.Job, error) {
		return o.backend.Apps.Restart(o.actor, o.app(app))
	})
}

func (o operations) Retry(job string) (string, error) {
	return o.audited("job retry", job, func() (jobs.Job, error) { return o.backend.Jobs.Retry(o.actor, job, 0) })
}

func (o operations) DropChange(ctx context.Context, app string) (string, error) {
	return o.audited("app discard", app, func() (jobs.Job, error) {
		return o.backend.Apps.Discard(ctx, o.actor, o.app(app))
	})
}

func (o operations) Remove(ctx context.Context, app string, purge bool) (string, error) {
	return o.audited("app remove", fmt.Sprintf("%s --purge=%v", app, purge), func() (jobs.Job, error) {
		return o.backend.Apps.Remove(ctx, o.actor, appops.Remove{Request: o.app(app), Purge: purge})
	})
}

func (o operations) Follow(ctx context.Context, id string, show func(web.Task)) error {
	_, err := o.backend.Jobs.Follow(ctx, o.actor, id, func(job jobs.Job) { show(webTask(job.Task)) })
	return err
}

func webTask(t jobs.Task) web.Task {
	view := web.Task{Title: t.Title, State: string(t.State), Note: t.Note, Error: t.Error, Ended: t.State.Ended()}
	for _, child := range t.Tasks {
		view.Tasks = append(view.Tasks, webTask(child))
	}
	return view
}
