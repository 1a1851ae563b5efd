package provision

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/web"
	"dodo/deploy/kube"
	"dodo/store"
)

// webBackend is what the portal and the private websites call.
type webBackend struct{ *Service }

func (b webBackend) ClusterOf(key string) (string, bool) { return b.clusterOf(key) }

func (b webBackend) CallbackCertificate() (*tls.Certificate, error) {
	pair, err := b.doorCertificate()
	if err != nil {
		return nil, err
	}
	return pair.TLS()
}

func (b webBackend) Certificate(domain string) (cert *tls.Certificate, err error) {
	err = b.store.View(func(tx *store.Tx) error {
		pair, _, _ := b.serving(tx, domain)
		cert, err = pair.TLS()
		return err
	})
	return cert, err
}

func (b webBackend) DialSite(ctx context.Context, env store.Env, app string, site store.Site) (conn net.Conn, err error) {
	err = b.withPods(ctx, env, func(ctx context.Context, c *cluster, space kube.Namespace) error {
		conn, err = dialApp(ctx, c, space, app, site.Service, site.Port)
		return err
	})
	return conn, err
}

func (b webBackend) While(ctx context.Context, allowed func() bool) context.Context {
	return b.while(ctx, make(chan struct{}, 1), func() error {
		if !allowed() {
			return ErrRevoked
		}
		return nil
	})
}

func (b webBackend) Record(tx *store.Tx, entry store.AuditEntry) {
	entry.Result = resultDone
	audit(tx, entry)
	b.rightsChanged(tx) // sessions may have ended
}

func (b webBackend) RecordRefusal(entry store.AuditEntry) {
	entry.Result = resultRefused
	b.auditRefusal(entry)
}

// As names a member NAME@ENV, which no user can be. Even a server admin's account
// is no more than an admin of its environment, whose other admins can reset its password.
func (b webBackend) As(ctx context.Context, env store.Env, who auth.Visitor, from string) (web.Operations, context.Context) {
	a := b.newActor(Caller{Key: "portal", From: from})
	a.user, a.key, a.visit = store.User{Name: who.Name + "@" + env.Name}, store.SSHKey{Fingerprint: "portal"}, &visit{env, who.Session}
	a.about(refTo(env))
	return portal{a, env, who.Identity}, a.Guard(ctx)
}

// portal is an actor's operations in one environment.
type portal struct {
	a   *Actor
	env store.Env
	// who is the member as they were when the request began.
	who auth.Identity
}

// audited runs a change under the name of the command that does the same.
func (p portal) audited(command, target string, change func() (Job, error)) (string, error) {
	p.a.Describe(fmt.Sprintf("%s %s %s", command, p.env.Name, target))
	job, err := change()
	if err != nil {
		p.a.Refused(err)
	}
	return job.ID, err
}

func (p portal) Apps(ctx context.Context) (list []web.App, err error) {
	var who auth.Visitor
	var records []store.App
	err = p.a.store.View(func(tx *store.Tx) error {
		var ok bool
		if who, ok = auth.Resume(tx, p.env, p.a.visit.session); !ok {
			return ErrRevoked
		}
		records = slices.DeleteFunc(store.Apps.List(tx, store.Key(p.env.Name, "")), func(app store.App) bool {
			return who.Role == "" && (len(app.Applied.URLs) == 0 || !who.MayOpen(app.Applied.Access))
		})
		return nil
	})
	for _, app := range p.a.describe(ctx, p.env, records...) {
		list = append(list, webApp(app, who.Identity))
	}
	return list, err
}

func (p portal) App(ctx context.Context, name string) (web.App, error) {
	app, err := p.a.App(ctx, p.env.Name, name)
	return webApp(app, p.who), err
}

func webApp(app App, who auth.Identity) web.App {
	view := web.App{
		Name: app.Name, Source: app.Source, State: string(app.State), Problem: censor(who.Role)(app.Problem),
		URLs: app.URLs, Auth: store.Auth(app.Auth), InGroups: who.MayOpen(store.Access{Groups: app.Groups}),
		Private: app.Network == apps.Private, HasPorts: len(app.Ports) > 0, HasExempt: len(app.AuthExempt) > 0,
	}
	if c := app.Change; c != nil && who.Role.Includes(store.Write) {
		view.Change = &web.Change{Failed: c.State == ChangeFailed, Job: c.Job, Summary: c.Summary, Error: c.Error}
	}
	return view
}

func (p portal) Watch(ctx context.Context, changed func()) error {
	return p.a.watchEnv(ctx, p.env, changed)
}

func (p portal) Devices() (list []web.Device, err error) {
	devices, err := p.a.Devices(p.env.Name)
	for _, d := range devices {
		list = append(list, web.Device{Name: d.Name, Host: d.Host, Address: d.Address, Handshake: d.Handshake})
	}
	return list, err
}

func (p portal) AddDevice(name, publicKey string) (config, warning string, err error) {
	_, err = p.audited("vpn add", name, func() (Job, error) {
		d, err := p.a.AddDevice(p.env.Name, NewDevice{Name: name, PublicKey: publicKey})
		config, warning = d.Config, d.Warning
		return Job{}, err
	})
	return config, warning, err
}

func (p portal) RemoveDevice(name string) error {
	_, err := p.audited("vpn remove", name, func() (Job, error) {
		_, err := p.a.RemoveDevice(p.env.Name, name)
		return Job{}, err
	})
	return err
}

func (p portal) Catalog() (list []apps.Form, err error) {
	if _, err := p.a.env(p.env.Name, store.Write); err != nil {
		return nil, err
	}
	for _, chart := range p.a.catalog.List(apps.Env) {
		list = append(list, apps.FormOf(chart, apps.Spec{Source: chart.Name}))
	}
	return list, nil
}

func (p portal) Form(ctx context.Context, source, app string) (apps.Form, error) {
	return p.a.AppForm(ctx, p.env.Name, source, app)
}

func (p portal) Submit(ctx context.Context, before, after apps.Form) (string, error) {
	command := "app install"
	if after.Installed {
		command = "app update"
	}
	return p.audited(command, after.Name, func() (Job, error) { return p.a.submitForm(ctx, p.env.Name, before, after) })
}

func (p portal) Restart(app string) (string, error) {
	return p.audited("app restart", app, func() (Job, error) { return p.a.RestartApp(p.env.Name, app, Options{}) })
}

func (p portal) Retry(job string) (string, error) {
	return p.audited("job retry", job, func() (Job, error) { return p.a.RetryJob(job, 0) })
}

func (p portal) DropChange(ctx context.Context, app string) (string, error) {
	return p.audited("app discard", app, func() (Job, error) { return p.a.DropChange(ctx, p.env.Name, app, Options{}) })
}

func (p portal) Remove(ctx context.Context, app string, purge bool) (string, error) {
	return p.audited("app remove", fmt.Sprintf("%s --purge=%v", app, purge), func() (Job, error) {
		return p.a.RemoveApp(ctx, p.env.Name, app, purge, Options{})
	})
}

func (p portal) Follow(ctx context.Context, id string, show func(web.Task)) error {
	_, err := p.a.FollowJob(ctx, id, func(job Job) { show(webTask(job.Task)) })
	return err
}

func webTask(t Task) web.Task {
	view := web.Task{Title: t.Title, State: string(t.State), Note: t.Note, Error: t.Error, Ended: t.State.Ended()}
	for _, child := range t.Tasks {
		view.Tasks = append(view.Tasks, webTask(child))
	}
	return view
}
