package appops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"dodo/provision/appdata"
	"dodo/provision/appedit"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Rollback asks for an app's file and chart as they were at a revision of the repository. With none given, that is
// what ran before; or what runs now, if the last change failed. A commit of the app's code takes back only its image.
type Rollback struct {
	Request
	Revision string
}

// Rollback takes an app back.
func (s *Service) Rollback(ctx context.Context, actor *authz.Actor, req Rollback) (jobs.Job, error) {
	edit := func(draft *change.Draft, app *appedit.Editor) error {
		var revision store.Revision
		if req.Revision == "" {
			revision = lastGood(draft.Apps[req.App])
		}
		commit, history := cmp.Or(req.Revision, revision.Commit), draft.Target.HistoryCommand()
		if commit == "" || revision.AwaitsCode() {
			return errs.NotFound.Errorf("%s has run no earlier version", req.App).
				Hint("give a revision from: %s", history)
		}
		earlier, err := draft.TreeAt(commit)
		if err != nil {
			code, isCode := s.imageOfCode(draft.Target, req.App, commit)
			if !isCode {
				return err
			}
			draft.Message = fmt.Sprintf("Roll back the code of %s to %s", req.App, repo.Short(code.Commit))
			return app.Apply(ctx, appedit.Settings{Image: appedit.ImageSettings{Kept: code, IsDeploy: true}})
		}
		if !earlier.Has(target.AppPath(draft.Target, req.App)) {
			return errs.NotFound.Errorf("%s had no app %s at %s", draft.Target, req.App, repo.Short(earlier.Commit)).
				Hint("choose a revision from: %s", history)
		}
		draft.Message = fmt.Sprintf("Roll back %s to %s", req.App, repo.Short(earlier.Commit))
		if err := app.TakeBack(ctx, earlier, revision); err != nil {
			return err
		}
		return s.giveUpDataChange(draft, req.App)
	}
	return s.Changes.Apply(ctx, actor.ForApp(req.App), s.editing(ctx, actor, req.Request, edit))
}

func lastGood(record store.App) store.Revision {
	if record.Desired.SpecHash != record.Applied.SpecHash || record.AwaitsRestore() {
		return record.Applied
	}
	return record.Previous
}

// giveUpDataChange drops an app's restore or purge, if one has failed.
func (s *Service) giveUpDataChange(draft *change.Draft, name string) error {
	record := draft.Apps[name]
	if record.DataAllows(store.DataChange) || target.IsChanging(s.Jobs.Engine, draft.Target, record) {
		return nil
	}
	draft.Intent = plan.GiveUp{App: name}
	return appdata.TakeBackSecrets(draft.Snapshot, draft.Tree, name)
}

// Discard gives up the change to an app that has failed: it commits the file, chart and secrets that run.
func (s *Service) Discard(ctx context.Context, actor *authz.Actor, req Request) (jobs.Job, error) {
	return s.Changes.Apply(ctx, actor, s.editing(ctx, actor, req, func(draft *change.Draft, app *appedit.Editor) error {
		record := draft.Apps[req.App]
		if err := s.checkDiscardable(draft.Target, record); err != nil {
			return err
		}
		running, err := s.Loader.TreeOf(draft.Target, record.Applied)
		if err != nil {
			return err
		}
		app.Stopped = record.Applied.Stopped
		if err := app.TakeBack(ctx, running, record.Applied); err != nil {
			return err
		}
		if err := s.giveUpDataChange(draft, req.App); err != nil {
			return err
		}
		takeBackSecrets(draft, running, record)
		draft.Message = "Discard the failed change to " + req.App
		return nil
	}))
}

func (s *Service) checkDiscardable(at target.Target, record store.App) error {
	switch name := record.Name; {
	case record.IsBehind() && target.IsChanging(s.Jobs.Engine, at, record):
		return errs.Conflict.Errorf("a change to %s is still under way", name).
			Hint("end it first with: ssh dodo job cancel %s", record.JobOfChange()).
			PageHint("wait until it has ended")
	case record.Error == "":
		return errs.Conflict.Errorf("%s has no failed change", name).
			Hint("go back to what ran before with: %s %s", at.Command("rollback"), name)
	case record.Applied.Hash == "":
		return errs.Conflict.Errorf("%s has never run, so there is nothing to go back to", name).
			Hint("remove it with: %s %s", at.Command("remove"), name).
			PageHint("remove it, or change its settings")
	case !record.DataAllows(store.DataGoBack):
		commit := repo.Short(record.Applied.Commit)
		return errs.Conflict.
			Errorf("%s has restored data, which the release from commit %s did not run on", name, commit).
			Hint("fix it with: %s %s", at.Command("update"), name)
	}
	return nil
}

// takeBackSecrets gives a draft the secrets that an app runs with, but for those that other apps use too.
func takeBackSecrets(draft *change.Draft, running *repo.Tree, record store.App) {
	for _, secret := range record.Applied.Secrets {
		path := secretfile.Path(secret)
		others := slices.DeleteFunc(target.UsersOf(secret, draft.Apps), func(app string) bool {
			return app == record.Name
		})
		switch {
		case draft.Tree.Hash(path) == running.Hash(path):
		case len(others) > 0 && draft.Tree.Has(path):
			draft.Notef("the secret %s keeps its new value, as %s uses it too", secret, others[0])
		default:
			draft.Tree.Take(running, path)
			draft.Notef("the secret %s goes back to the value that %s runs with", secret, record.Name)
		}
	}
}
