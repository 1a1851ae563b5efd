package appops

import (
	"context"
	"maps"
	"slices"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/store/util/errs"
)

// Rotate gives an app's links new passwords: that to one server, or with none given, all. The new ones are another
// user's, so the pods that run keep theirs until they are replaced.
func (s *Service) Rotate(ctx context.Context, actor *authz.Actor, req Request, server string) (jobs.Job, error) {
	return s.Changes.Apply(ctx, actor, s.editing(ctx, actor, req, func(draft *change.Draft, app *appedit.Editor) error {
		record := draft.Apps[req.App]
		// The user that a change under way has just left may still have pods.
		if target.IsChanging(s.Jobs.Engine, draft.Target, record) {
			return errs.Conflict.Errorf("a change to %s is still under way", req.App).
				Hint("rotate once it has ended: ssh dodo job status %s --follow", record.Job)
		}
		servers := slices.Sorted(maps.Keys(app.Links))
		if server != "" {
			servers = slices.DeleteFunc(servers, func(linked string) bool { return linked != server })
		}
		if len(servers) == 0 {
			return errs.NotFound.Errorf("%s has no such link", req.App).
				Hint("see its links with `%s %s`, and add one with --link", draft.Target.Command("status"), req.App)
		}
		// A change that has failed goes on waiting, as with any new secret.
		draft.Message, draft.Intent = "Rotate the passwords of "+req.App, nil
		for _, server := range servers {
			if err := s.rotate(ctx, draft, app, server); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (s *Service) rotate(ctx context.Context, draft *change.Draft, app *appedit.Editor, server string) error {
	link, err := s.Loader.FindLink(ctx, draft.Charts, draft.Apps, server)
	if err != nil {
		return err
	}
	// After a rotation that has failed, git's URL is not the one in use.
	tree := draft.Tree
	if running := draft.Apps[app.Name].Applied; slices.Contains(running.Links, server) {
		tree, err = s.Loader.TreeOf(draft.Target, running)
		if err != nil {
			return err
		}
	}
	inUse, err := s.Loader.Login(draft.Target, tree, app.Name, server)
	if err != nil {
		return err
	}
	return s.Loader.PutLogin(app.App, draft.Tree, server, link, apps.NewLogin(app.Name, inUse.Database, inUse.User))
}
