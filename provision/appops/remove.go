package appops

import (
	"context"
	"strings"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// Remove asks to take an app out. Its volumes and generated secrets stay for a later install of that name, unless it
// is purged.
type Remove struct {
	Request
	Purge bool
	// OnlyKept means that the purge is meant for a removed app's data, and must spare a new app of that name.
	OnlyKept bool
}

// Remove removes an app.
func (s *Service) Remove(ctx context.Context, actor *authz.Actor, req Remove) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		if err := s.checkRemovable(draft, req); err != nil {
			return err
		}
		draft.Tree.Delete(target.AppPath(draft.Target, req.App))
		for _, preview := range appedit.Previews(draft, req.App) {
			if err := s.Editors.RemovePreview(draft, preview); err != nil {
				return err
			}
		}
		if req.Purge || apps.OwnerOf(req.App) != req.App {
			draft.Message, draft.Intent = "Remove "+req.App+" and its data", plan.Purge{App: req.App}
			return s.Data.DeletePasswords(draft.Target, draft.Tree, req.App)
		}
		draft.Message, draft.Intent = "Remove "+req.App, plan.Redo{App: req.App}
		return s.giveUpDataChange(draft, req.App)
	}
	return s.Changes.Apply(ctx, actor, change.Command{Target: req.Target, Options: req.Options, Edit: edit})
}

// checkRemovable also lets a purge find an app of which only the data is left.
func (s *Service) checkRemovable(draft *change.Draft, req Remove) error {
	_, isInstalled := draft.Apps[req.App]
	if isInstalled && req.OnlyKept {
		return errs.Conflict.Errorf("%s has been installed again, so nothing was deleted", req.App)
	}
	if !isInstalled {
		_, isKept, err := store.Kept.Read(s.Store, draft.Target.Ref().AppKey(req.App))
		if err != nil {
			return err
		}
		if !isKept || !req.Purge {
			return draft.NoSuchApp(req.App)
		}
		draft.Apps[req.App] = store.App{Name: req.App}
	}
	if err := checkSelector(draft, req.Request); err != nil {
		return err
	}
	if req.Purge && draft.Target.Ref() == target.Fleet.Ref() {
		return errs.Invalid.Errorf("data is purged in one cluster at a time").
			Hint("remove %s without --purge, then give each cluster's name", req.App)
	}
	return nil
}

// Kept is the data that a removed app has left. Source is empty if only the repository's history tells it.
type Kept struct{ App, Source string }

// ListKept lists an environment's, by name.
func (s *Service) ListKept(actor *authz.Actor, envName string) (list []Kept, err error) {
	err = actor.ViewEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		prefix := target.OfEnv(env).RepositoryApps()
		for key, kept := range store.Kept.Scan(tx, prefix) {
			if kept.Volumes && !store.Apps.Has(tx, key) {
				list = append(list, Kept{App: strings.TrimPrefix(key, prefix), Source: kept.Revision.Source})
			}
		}
		return nil
	})
	return list, err
}
