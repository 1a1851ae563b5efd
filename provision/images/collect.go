package images

import (
	"context"
	"errors"

	"dodo/provision/background"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// Register has an environment's images collected after each of its jobs.
func (s *Service) Register() {
	s.Engine.OnEnd(func(tx *store.Tx, job task.Job) {
		tx.AfterCommit(func() { s.collectLater(target.EnvRef{Env: job.Subject, ID: job.Scope}) })
	})
}

func (s *Service) collectLater(ref target.EnvRef) {
	if !s.Images.Of(ref.ID).Exists() {
		return
	}
	s.Background.Go(func() {
		ctx := s.Background.Context()
		background.LogError(ctx, s.collect(ctx, ref))
	})
}

// CollectAll is for what a restart or a backup has kept from being collected. It also deletes what an upload has left
// in an environment that was deleted meanwhile.
func (s *Service) CollectAll(ctx context.Context) error {
	holders := s.Images.Holders()
	if len(holders) == 0 {
		return nil
	}
	envs, err := target.AllEnvs(s.Store)
	if err != nil {
		return err
	}
	byID := map[string]target.EnvRef{}
	for _, env := range envs {
		byID[env.ID] = target.RefTo(env)
	}
	var failures []error
	for _, id := range holders {
		if ref, exists := byID[id]; exists {
			failures = append(failures, s.collect(ctx, ref))
		} else {
			failures = append(failures, s.Images.Of(id).Remove())
		}
	}
	return errors.Join(failures...)
}

// errBusy ends a collection early: a job may be on its way to a revision that no record names any more.
var errBusy = errors.New("an app is changing")

func (s *Service) collect(ctx context.Context, ref target.EnvRef) error {
	// With the repository's lock, no rollback can choose an image that is about to go.
	unlock, err := s.Repos.Get(ref.Env).Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	s.collecting.Lock()
	defer s.collecting.Unlock()
	err = s.keepWanted(ref, true)
	// Old releases must not leave a tenant without room for the next.
	if env, _ := target.LoadEnv(s.Store, ref); err == nil && s.Used(env) > quotaOf(env)/2 {
		err = s.keepWanted(ref, false)
	}
	if errors.Is(err, errBusy) || errors.Is(err, target.ErrEnvGone) {
		return nil
	}
	return err
}

func (s *Service) keepWanted(ref target.EnvRef, withHistory bool) error {
	return s.Images.Of(ref.ID).KeepOnly(func() (wanted []string, err error) {
		env, err := target.LoadEnv(s.Store, ref)
		if err != nil {
			return nil, err
		}
		if head, err := s.Repos.Get(ref.Env).Head(); err != nil || head != env.Revision {
			return nil, errBusy // a commit has no job yet
		}
		err = s.Store.View(func(tx *store.Tx) (err error) {
			wanted, err = s.wanted(tx, target.OfEnv(env), withHistory)
			return err
		})
		return wanted, err
	})
}

// wanted lists the images that an environment's apps run, are to run, can go back to, or have left with their data.
func (s *Service) wanted(tx *store.Tx, at target.Env, withHistory bool) (digests []string, err error) {
	for _, record := range target.Apps(tx, at) {
		if target.IsBusy(s.Engine, at, record.Name) {
			return nil, errBusy
		}
		if withHistory {
			digests = append(digests, record.Images...)
		}
		for _, revision := range []store.Revision{record.Desired, record.Applied, record.Previous, record.Lost} {
			digests = append(digests, revision.KeptImage)
		}
	}
	for _, kept := range store.Kept.List(tx, at.RepositoryApps()) {
		digests = append(digests, kept.Revision.KeptImage)
	}
	for _, build := range store.Builds.List(tx, at.RepositoryApps()) {
		digests = append(digests, build.Image.Digest)
	}
	for _, services := range store.ServiceImages.List(tx, at.RepositoryApps()) {
		for _, service := range services {
			digests = append(digests, service.Digest, service.Replaced)
		}
	}
	return digests, nil
}
