package offsite

import (
	"context"
	"time"

	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/restic"
	"dodo/store/restic/storage"
	"dodo/store/util/errs"
)

// addTimeout is for a target that answers, and makes or opens one repository.
const addTimeout = 2 * time.Minute

// findings are the snapshots that a target has already, by their repositories.
type findings map[*snapshots.Repository][]restic.Snapshot

// explore makes or opens the repository of a target's owner. Where the server has backups, its environments may too.
func (s *Service) explore(
	ctx context.Context, t snapshots.Target, c storage.Credentials, owner store.Env,
) (findings, error) {
	found := findings{}
	count, err := s.read(ctx, t, c, owner, found)
	if err != nil || owner.ID != "" || count == 0 {
		return found, err
	}
	envs, err := target.AllEnvs(s.Store)
	for _, env := range envs {
		if _, err := s.read(ctx, t, c, env, found); err != nil {
			return nil, err
		}
	}
	return found, err
}

// read adds one repository's snapshots to found, and counts them. It makes only the owner's, if that is missing.
func (s *Service) read(
	ctx context.Context, t snapshots.Target, c storage.Credentials, env store.Env, found findings,
) (count int, err error) {
	r, err := s.Snapshots.Connect(t, c, env)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, addTimeout,
		errs.Unavailable.Errorf("%s has not been opened within %s", r.Name, addTimeout))
	defer cancel()
	exists, err := r.Exists(ctx)
	switch {
	case err == nil && exists:
		found[r], err = r.Snapshots(ctx)
	case err == nil && t.Scope == snapshots.ScopeOf(env):
		err = r.Ensure(ctx)
	}
	return len(found[r]), err
}
