package appops

import (
	"cmp"
	"context"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// GrowVolume gives a shared volume a new size.
func (s *Service) GrowVolume(ctx context.Context, actor *authz.Actor, req Request, size string) (jobs.Job, error) {
	if err := s.checkIsVolume(actor, req); err != nil {
		return jobs.Job{}, err
	}
	return s.Update(ctx, actor, Update{Request: req, Settings: appedit.Settings{SetString: []string{"size=" + size}}})
}

// RemoveVolume is Remove for a shared volume alone.
func (s *Service) RemoveVolume(ctx context.Context, actor *authz.Actor, req Remove) (jobs.Job, error) {
	if err := s.checkIsVolume(actor, req.Request); err != nil {
		return jobs.Job{}, err
	}
	return s.Remove(ctx, actor, req)
}

func (s *Service) checkIsVolume(actor *authz.Actor, req Request) error {
	return actor.ViewEnv(req.Target.Text, store.Write, func(tx *store.Tx, env store.Env) error {
		record, _ := store.Apps.Get(tx, store.Key(env.Name, req.App))
		kept, _ := store.Kept.Get(tx, store.Key(env.Name, req.App))
		if cmp.Or(record.Desired.Source, kept.Revision.Source) == apps.VolumeChart {
			return nil
		}
		return errs.NotFound.Errorf("%s has no shared volume %q", env.Name, text.Shorten(req.App, 60)).
			Hint("list them with: ssh dodo volume list %s", env.Name)
	})
}
