package provision

import (
	"cmp"
	"context"
	"fmt"

	"dodo/apps"
	"dodo/store/repo"
	"dodo/store/util/yamldoc"
)

// InstallApp adds an app to an environment, and starts the job that runs it.
// With no name, it takes its chart's.
func (a *Actor) InstallApp(ctx context.Context, env, name string, settings AppSettings) (Job, error) {
	if a.infra && a.cluster(env) == nil {
		settings.Clusters = env
	}
	return a.edit(ctx, env, settings.Options, func(ws *workspace, tree *repo.Tree) (string, error) {
		name, err := a.addApp(ctx, ws, tree, name, settings)
		return "Install " + name, err
	})
}

// addApp writes a new app's file, and returns its name.
func (s *Service) addApp(ctx context.Context, ws *workspace, tree *repo.Tree, name string, settings AppSettings) (_ string, err error) {
	spec := apps.Spec{Source: settings.Source, Repo: settings.Repo, Version: settings.Version, Credentials: settings.Credentials}
	var chart *apps.Chart
	if settings.Archive != nil {
		chart, err = apps.OpenChart(settings.Archive)
	} else {
		chart, err = s.finder(ws, tree).fromSource(ctx, spec)
	}
	if err != nil {
		return "", err
	}
	if err := apps.CheckName("app", cmp.Or(name, chart.Name)); err != nil && name == "" {
		return "", fmt.Errorf("%w, with --name", err)
	} else if name = cmp.Or(name, chart.Name); err != nil {
		return "", err
	}
	if tree.Has(ws.site.appPath(name)) {
		return "", fmt.Errorf("%s already has an app named %s; change it with `%s %[2]s`, or give this one another name with --name", ws.site.name(), name, ws.site.command("update"))
	}
	fresh := &app{site: ws.site, name: name, chart: chart, File: &apps.File{Spec: spec, Doc: yamldoc.New(ws.site.appPath(name))}}
	if settings.Archive != nil {
		if fresh.Source, err = unpackChart(ws, tree, name, settings.Archive); err != nil {
			return "", err
		}
	}
	if settings.ReuseData {
		ws.again, ws.reusesData = name, true
	} else if err := s.resumeKept(ctx, ws, fresh, settings); err != nil {
		return "", err
	}
	if err := pin(fresh.Doc, fresh.Spec, fresh.chart); err != nil {
		return "", err
	}
	return name, editor{app: fresh, service: s, tree: tree, isNew: true}.apply(settings)
}
