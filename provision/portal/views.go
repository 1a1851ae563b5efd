package portal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/pages"
	"dodo/deploy/kube"
	"dodo/provision/appops"
	"dodo/provision/appstatus"
	"dodo/provision/offsite"
	"dodo/provision/redact"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// maxListed is how many releases and backups a page has.
const maxListed = 100

type appViews struct{ member }

func (v appViews) List(ctx context.Context) (list []pages.App, err error) {
	at := target.OfEnv(v.env)
	var who auth.Visitor
	var records []store.App
	err = v.backend.Store.View(func(tx *store.Tx) error {
		_, who, err = v.actor.Visitor(tx)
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
	for i, app := range v.backend.Status.Describe(ctx, at, records...) {
		list = append(list, v.appOf(app, records[i], who.Identity))
	}
	return list, nil
}

func (v appViews) Watch(ctx context.Context, changed func()) error {
	return v.backend.Status.Watch(ctx, target.OfEnv(v.env), changed)
}

// managed refuses all who may not change the app, as its pages are made of controls.
func (v appViews) managed(name string) (target.Target, store.App, error) {
	return v.actor.App(v.target(), name, store.Write)
}

func (v appViews) Get(ctx context.Context, name string) (pages.App, error) {
	at, record, err := v.managed(name)
	if err != nil {
		return pages.App{}, err
	}
	return v.appOf(v.backend.Status.Describe(ctx, at, record)[0], record, v.who), nil
}

func troubleOf(message string) *pages.Trouble {
	if message == "" {
		return nil
	}
	return &pages.Trouble{Cause: kube.CauseIn(message), Detail: message}
}

func (v appViews) appOf(app appstatus.App, record store.App, who auth.Identity) pages.App {
	view := pages.App{
		Name: app.Name, Source: app.Source, Version: app.Version, State: string(app.State),
		Trouble: troubleOf(redact.ForRole(who.Role, app.Problem)),
		URLs:    app.URLs, SignInPath: record.InForce().Access.SignIn,
		Auth: store.Auth(app.Auth), InGroups: who.MayOpen(store.Access{Groups: app.Groups}),
		Private: app.Network == apps.Private, HasPorts: len(app.Ports) > 0, HasExempt: len(app.AuthExempt) > 0,
	}
	if record.InForce().Compose {
		view.Source, view.Version = "compose", ""
	}
	if !who.Role.Includes(store.Write) {
		return view
	}
	view.Update, view.Change = app.Update, v.changeOf(app, record)
	// The change's own card says that, and with all its details.
	if c := view.Change; c != nil && c.Failed && (c.IsFirst || strings.HasPrefix(app.Problem, "job "+c.Job+":")) {
		view.Trouble = nil
	}
	return view
}

// changeOf also counts an install as one, as that needs the same controls.
func (v appViews) changeOf(app appstatus.App, record store.App) *pages.Change {
	change := &pages.Change{Job: record.JobOfChange(), IsFirst: record.Applied.Hash == ""}
	isUnderWay := v.backend.Jobs.Engine.IsUnfinished(change.Job)
	switch {
	case app.Change != nil:
		change.Summary, change.Failed = app.Change.Summary, app.Change.State == appstatus.ChangeFailed
	case change.IsFirst && (isUnderWay || record.Error != ""):
		change.Failed = !isUnderWay
	default:
		return nil
	}
	if change.Failed {
		change.Trouble = troubleOf(record.Error)
	}
	return change
}

func (v appViews) Details(ctx context.Context, name string) (pages.Details, error) {
	use, err := v.backend.Status.HowToUse(ctx, v.actor, v.target(), name)
	if err != nil {
		return pages.Details{}, err
	}
	details := pages.Details{Inside: use.Inside, PrivateHost: use.Host, Notes: use.Notes}
	for _, port := range use.Ports {
		details.Public = append(details.Public, port.Address+" ("+strings.ToUpper(port.Protocol)+")")
	}
	if use.Code != nil {
		details.Repository = use.Code.Repository
	}
	secrets, err := v.backend.Secrets.List(v.actor, v.target())
	for _, secret := range secrets {
		if isOwnSecret(name, secret.Name) {
			details.Credentials = append(details.Credentials, secret.Name)
		}
	}
	return details, err
}

func isOwnSecret(app, secret string) bool {
	return strings.HasPrefix(secret, apps.GeneratedName(app, ""))
}

func (v appViews) Credential(app, name string) (string, error) {
	var value []byte
	err := v.audited("secret get", name, func() (err error) {
		if !isOwnSecret(app, name) {
			return errs.NotFound.Errorf("the app has no such credential")
		}
		value, err = v.backend.Secrets.Get(v.actor, v.target(), name)
		return err
	})
	return string(value), err
}

func (v appViews) Usage(ctx context.Context, name string) (pages.Usage, error) {
	if _, _, err := v.managed(name); err != nil {
		return pages.Usage{}, err
	}
	envs, err := v.backend.Usage.Top(ctx, v.actor, v.env.Name, true)
	if err != nil {
		return pages.Usage{}, err
	}
	usage := pages.Usage{Missing: envs[0].Missing}
	for _, app := range envs[0].Apps {
		if app.Name == name {
			usage.Memory, usage.CPU, usage.Restarts = app.Memory, app.CPU, app.Restarts
			usage.Disk, usage.DiskSize = app.Disk, app.DiskSize
		}
	}
	return usage, nil
}

func (v appViews) Logs(ctx context.Context, name string, crashed bool, tail int) (lines []string, err error) {
	opts := appops.LogOptions{Previous: crashed, Tail: tail}
	err = v.backend.Apps.Logs(ctx, v.actor, v.app(name), opts, func(l appops.LogLine) {
		if l.Several {
			l.Line = l.Container + " | " + l.Line
		}
		lines = append(lines, l.Line)
	})
	return lines, err
}

func (v appViews) Releases(name string) (list []pages.Release, err error) {
	releases, err := v.backend.Apps.ListReleases(v.actor, v.app(name), maxListed)
	for _, r := range releases {
		list = append(list, pages.Release{
			Revision: r.Revision, Message: r.Message, Version: cmp.Or(r.Version, r.Image), User: r.User,
			State: r.State, Time: r.Time, CanReturn: r.CanReturn(),
		})
	}
	return list, err
}

func (v appViews) Backups(name string) (view pages.Backups, err error) {
	if _, _, err := v.managed(name); err != nil {
		return view, err
	}
	targets, err := v.backend.Offsite.Targets(v.actor, v.env.Name)
	if err != nil || len(targets) == 0 {
		return view, err
	}
	for _, t := range targets {
		view.Targets, view.Problems = append(view.Targets, t.Name), append(view.Problems, t.Problems...)
	}
	backups, err := v.backend.Offsite.List(v.actor, offsite.Request{Env: v.env.Name, App: name})
	for _, b := range slices.Backward(backups[max(len(backups)-maxListed, 0):]) {
		view.List = append(view.List, pages.Backup{ID: b.ID, Target: b.Target, Time: b.Time, Size: b.Size})
	}
	return view, err
}

func (v appViews) Kept() (list []pages.Kept, err error) {
	kept, err := v.backend.Apps.ListKept(v.actor, v.env.Name)
	for _, k := range kept {
		if _, err := v.backend.Apps.Catalog.Find(apps.Env, k.Source); err != nil {
			k.Source = ""
		}
		list = append(list, pages.Kept(k))
	}
	return list, err
}

func (v appViews) Catalog() (list []apps.Form, err error) {
	if _, err := v.actor.Env(v.env.Name, store.Write); err != nil {
		return nil, err
	}
	for _, chart := range v.backend.Apps.Catalog.List(apps.Env) {
		list = append(list, apps.FormOf(chart, apps.Spec{Source: chart.Name}))
	}
	return list, nil
}

func (v appViews) Form(ctx context.Context, from, app string) (apps.Form, error) {
	return v.backend.Apps.Form(ctx, v.actor, v.env.Name, from, app)
}

func (v appViews) ComposeFile(ctx context.Context, app string) (string, error) {
	return v.backend.Apps.ReadFile(ctx, v.actor, appops.Inspect{Request: v.app(app)}, (*apps.Chart).OnlyComposeFile)
}
