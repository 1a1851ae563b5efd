// Package appops has the commands that work on an app: install, update, roll back, stop, remove, back up and restore,
// and its logs and exec. They serve an environment's apps and a cluster's infrastructure alike.
package appops

import (
	"context"
	"io"

	"dodo/apps"
	"dodo/provision/appbackup"
	"dodo/provision/appdata"
	"dodo/provision/appedit"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/images"
	"dodo/provision/jobs"
	"dodo/provision/release"
	"dodo/provision/sleep"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// Service has the commands.
type Service struct {
	Sleep    *sleep.Service
	Store    *store.Store
	Catalog  *apps.Catalog
	Jobs     *jobs.Service
	Clusters *clusters.Registry
	Loader   *appspec.Loader
	Data     *appdata.Service
	Backups  *appbackup.Service
	Changes  *change.Service
	Editors  *appedit.Service
	Repos    *repo.Repos
	Images   *images.Service
	Releases *release.Steps
}

// Request names the app that a command is about.
type Request struct {
	Target target.Name
	App    string
	change.Options
}

// Install asks for a new app. With no name, it takes its chart's.
type Install struct {
	Request
	Settings appedit.Settings
	// Upload, if it is set, is an archive of the image to run.
	Upload io.Reader
}

// Install adds an app to a target, and starts the job that runs it.
func (s *Service) Install(ctx context.Context, actor *authz.Actor, req Install) (jobs.Job, error) {
	if req.Target.Infra && s.Clusters.Get(req.Target.Text) == nil {
		req.Settings.Clusters = req.Target.Text // it is a selector
	}
	done, err := s.bringImage(ctx, actor, req.Request, &req.Settings, req.Upload)
	if err != nil {
		return jobs.Job{}, err
	}
	defer done()
	return s.Changes.Apply(ctx, actor, change.Command{
		Target:  req.Target,
		Options: req.Options,
		Resolve: func(charts source.Finder) { appedit.PrefetchNew(ctx, charts, req.Settings) },
		Edit: func(draft *change.Draft) error {
			name, err := s.Editors.Add(ctx, draft, req.App, req.Settings)
			draft.Message = "Install " + name
			return err
		},
	})
}
