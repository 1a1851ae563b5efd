package appops

import (
	"context"
	"io"

	"dodo/provision/appedit"
	"dodo/provision/appstatus"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// Update asks for a change to an app's file. With no settings at all, it takes the latest version of the app's chart.
type Update struct {
	Request
	Settings appedit.Settings
	// Upload, if it is set, is an archive of the image to run.
	Upload io.Reader
	// BasedOn, if it is set, is the hash of the revision that the settings were chosen for.
	BasedOn string
}

// Update changes an app.
func (s *Service) Update(ctx context.Context, actor *authz.Actor, req Update) (jobs.Job, error) {
	actor = actor.ForApp(req.App)
	if err := checkSourceAllowed(actor, req); err != nil {
		return jobs.Job{}, err
	}
	done, err := s.bringImage(ctx, actor, req.Request, &req.Settings, req.Upload)
	if err != nil {
		return jobs.Job{}, err
	}
	defer done()
	cmd := s.editing(ctx, actor, req.Request, func(draft *change.Draft, app *appedit.Editor) error {
		record := draft.Apps[req.App]
		if req.BasedOn != "" && req.BasedOn != record.Desired.Hash {
			return errs.Conflict.Errorf("nothing was saved, as somebody else has just changed the app").
				Hint("save again when their job has ended")
		}
		if record.Error != "" && record.HasRelease() && !req.Target.Infra {
			req.Notef("this builds on the change of job %s, which failed (%s); drop that with: %s %s",
				record.JobOfChange(), appstatus.SummarizeChange(record.Applied, record.Desired),
				draft.Target.Command("discard"), req.App)
		}
		draft.Message = "Update " + req.App
		if scale := req.Settings.Image.Scale; len(scale) > 0 {
			draft.Message = "Scale " + req.App
		}
		if err := app.ChangeChart(ctx, req.Settings); err != nil {
			return err
		}
		return app.Apply(ctx, req.Settings)
	})
	cmd.Resolve = func(charts source.Finder) { s.Editors.PrefetchUpdate(ctx, charts, req.App, req.Settings) }
	return s.Changes.Apply(ctx, actor, cmd)
}

// checkSourceAllowed comes before anything is fetched, as credentials would be sent to whatever host is named.
func checkSourceAllowed(actor *authz.Actor, req Update) error {
	given := req.Settings
	if given.Source+given.Repo+given.Credentials == "" || !actor.IsLimited(req.Target) {
		return nil
	}
	if _, err := actor.Target(req.Target, store.Write); err != nil {
		return err
	}
	return appedit.BeyondOneApp(req.App, "source or credentials")
}

// editing returns the command that edits an app which exists.
func (s *Service) editing(
	ctx context.Context, actor *authz.Actor, req Request, edit func(*change.Draft, *appedit.Editor) error,
) change.Command {
	return change.Command{Target: req.Target, Options: req.Options, Edit: func(draft *change.Draft) error {
		record := draft.Apps[req.App]
		if record.Desired.Hash == "" {
			return draft.NoSuchApp(req.App)
		}
		if err := checkSelector(draft, req); err != nil {
			return err
		}
		// A change that failed is tried again, even if this command alters nothing.
		if record.Error != "" {
			draft.Intent = plan.Redo{App: req.App}
		}
		app, err := s.Editors.Open(ctx, draft, req.App, record.Desired)
		if err != nil {
			return err
		}
		if err := edit(draft, app); err != nil || !actor.IsLimited(req.Target) {
			return err
		}
		return appedit.CheckLimited(draft, req.App)
	}}
}

// checkSelector keeps a command for one cluster, or for some, from changing others.
func checkSelector(draft *change.Draft, req Request) error {
	if !req.Target.Infra || draft.Target.AppFile(draft.Tree, req.App) != target.AppPath(target.Fleet, req.App) {
		return nil
	}
	matching, err := plan.SelectorOf(draft.Tree, req.App)
	if err != nil || matching == req.Target.Text {
		return err
	}
	return errs.Conflict.Errorf("%s is an app of all clusters that match %s", req.App, matching).
		Hint("give that in place of %s, or push a file of its own to clusters/CLUSTER/apps", req.Target.Text)
}

// SetStopped asks to stop an app, which keeps all but its pods, or to start it again.
type SetStopped struct {
	Request
	Stopped bool
}

// SetStopped stops or starts an app.
func (s *Service) SetStopped(ctx context.Context, actor *authz.Actor, req SetStopped) (jobs.Job, error) {
	edit := func(draft *change.Draft, app *appedit.Editor) error {
		switch record := draft.Apps[req.App]; {
		case !req.Stopped && !record.DataAllows(store.DataRun):
			draft.Intent = plan.StartAsIs{App: req.App}
		case record.Error != "":
			draft.Intent = plan.Amend{App: req.App}
		}
		draft.Message = "Start " + req.App
		if req.Stopped {
			draft.Message = "Stop " + req.App
		}
		return app.SetStopped(req.Stopped)
	}
	return s.Changes.Apply(ctx, actor.ForApp(req.App), s.editing(ctx, actor, req.Request, edit))
}
