package appops

import (
	"cmp"
	"context"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/store"
)

// Form returns the form that installs a source in the catalogue, under a name if one is given. With no source, it is
// that of the named app's release in force.
func (s *Service) Form(ctx context.Context, actor *authz.Actor, envName, from, name string) (apps.Form, error) {
	if from != "" {
		return s.installForm(ctx, actor, envName, from, name)
	}
	at, record, err := actor.App(target.EnvNamed(envName), name, store.Write)
	if err != nil {
		return apps.Form{}, err
	}
	form, err := s.formOf(ctx, at, name, record.InForce())
	form.Installed = true
	return form, err
}

func (s *Service) formOf(
	ctx context.Context, at target.Target, name string, revision store.Revision,
) (apps.Form, error) {
	a, err := s.Loader.OpenRevision(ctx, at, name, revision)
	if err != nil {
		return apps.Form{}, err
	}
	form := apps.FormOf(a.Chart, a.Spec)
	form.Name, form.Revision = name, revision.Hash
	return form, nil
}

// installForm has the defaults, or else the settings that come back with the name's kept data.
func (s *Service) installForm(ctx context.Context, actor *authz.Actor, envName, from, name string) (apps.Form, error) {
	at, err := actor.Target(target.EnvNamed(envName), store.Write)
	if err != nil {
		return apps.Form{}, err
	}
	chart, err := s.Catalog.Find(at.Kind(), from)
	if err != nil {
		return apps.Form{}, err
	}
	form := apps.FormOf(chart, apps.Spec{Source: from})
	form.Name = cmp.Or(name, from)
	if kept, _, err := store.Kept.Read(s.Store, at.Ref().AppKey(name)); err != nil || !kept.Volumes {
		return form, err
	}
	ws, err := s.Changes.Open(ctx, at)
	if err != nil {
		return form, err
	}
	defer ws.Unlock()
	// What is wrong with it, or with the name, is for the install to say.
	kept, _ := s.Data.KeptApp(ctx, ws.Snapshot, name)
	if kept == nil || kept.Origin() != from || ws.Apps[name].Desired.Hash != "" {
		return form, nil
	}
	return s.formOf(ctx, at, name, kept.Revision)
}

// SubmitForm installs or changes an app as a filled-in clone of its form says.
func (s *Service) SubmitForm(
	ctx context.Context, actor *authz.Actor, envName string, before, after apps.Form,
) (jobs.Job, error) {
	req, settings := Request{Target: target.EnvNamed(envName), App: after.Name}, appedit.FromForm(before, after)
	if after.Installed {
		return s.Update(ctx, actor, Update{Request: req, Settings: settings, BasedOn: before.Revision})
	}
	settings.Source = after.Source
	return s.Install(ctx, actor, Install{Request: req, Settings: settings})
}
