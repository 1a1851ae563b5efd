package change

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"

	"dodo/provision/audit"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

//go:embed infra_readme.md
var infraReadme []byte

// CreateInfra gives the infra repository its first commit, unless it has one.
func (s *Service) CreateInfra() error {
	var at target.Infra
	err := s.Store.View(func(tx *store.Tx) error {
		at = target.LoadInfra(tx, "")
		return nil
	})
	if err != nil || at.HasRepository() {
		return err
	}
	r := s.Repos.Get(at.Repository())
	if err := r.Init(); err != nil {
		return err
	}
	tree, err := target.HeadTree(r)
	if err != nil {
		return err
	}
	v, err := secretfile.Open(s.Store, at)
	if err != nil {
		return err
	}
	v.WriteRecipient(tree)
	tree.Write("README.md", infraReadme)
	commit, err := r.Commit(tree, s.Author(audit.SystemUser), "Describe the infra repository")
	if err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		RecordCommit(tx, at, commit, store.Outcome{User: audit.SystemUser})
		return nil
	})
}

// Repositories returns one target for each repository that there is, or is to be.
func (s *Service) Repositories() (all []target.Target, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		all = target.Repositories(tx)
		return nil
	})
	return all, err
}

// eachRepository visits the targets that have one, until ctx ends. It holds only one record at a time, and no
// transaction.
func (s *Service) eachRepository(ctx context.Context, visit func(target.Target)) error {
	var names []string
	var infra target.Target
	err := s.Store.View(func(tx *store.Tx) error {
		names, infra = store.Envs.Keys(tx, ""), target.LoadInfra(tx, "")
		return nil
	})
	if err != nil {
		return err
	}
	if infra.HasRepository() {
		visit(infra)
	}
	for _, name := range names {
		env, exists, err := store.Envs.Read(s.Store, name)
		if err != nil || ctx.Err() != nil {
			return err
		}
		if at := target.OfEnv(env); exists && at.HasRepository() {
			visit(at)
		}
	}
	return nil
}

// RemoveRepository deletes a target's, for good.
func (s *Service) RemoveRepository(ctx context.Context, at target.Target) error {
	s.removing.Lock()
	defer s.removing.Unlock()
	r := s.Repos.Get(at.Repository())
	unlock, err := r.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return r.Remove()
}

// KeepRepositories has every repository stay in place until done is called.
func (s *Service) KeepRepositories() (done func()) {
	s.removing.RLock()
	return s.removing.RUnlock
}

// HeldError means that main has lost the commit that dodo last applied, as when an old copy of the repository is put
// in its place. To apply it would undo changes that nobody has taken back.
type HeldError struct {
	at   target.Target
	main string
}

// Cause says why main is held.
func (e HeldError) Cause() string {
	return fmt.Sprintf("main of %s is at %s, which does not follow from %s, the commit that dodo last applied, "+
		"so it is held", e.at.Repository(), repo.Short(e.main), repo.Short(e.at.Revision()))
}

// Fix is the command that ends the hold.
func (e HeldError) Fix() string { return "ssh dodo env resolve " + e.at.Repository() }

func (e HeldError) Error() string   { return e.Cause() + "; " + e.ShellHint() }
func (e HeldError) Code() errs.Code { return errs.Conflict }
func (e HeldError) ShellHint() string {
	return "one of its admins must choose between the two with: " + e.Fix()
}

// CheckMain returns the damage to a target's main, or a HeldError.
func (s *Service) CheckMain(at target.Target) error {
	main, continues, err := s.Repos.Get(at.Repository()).MainContinues(at.Revision())
	if err != nil {
		return err
	}
	if !continues {
		return HeldError{at, main}
	}
	return nil
}

// Repair repairs what dodo can by itself in a target's repository, and returns what was wrong.
func (s *Service) Repair(ctx context.Context, at target.Target) ([]string, error) {
	if !at.HasRepository() {
		return nil, nil
	}
	repaired, err := s.Repos.Get(at.Repository()).Repair(ctx, at.Revision())
	if len(repaired) > 0 {
		slog.Warn("repaired a repository", "repository", at.Repository(), "faults", repaired)
	}
	return repaired, err
}

// Pack packs a target's repository if that is due. Nothing depends on it, so a failure is only logged.
func (s *Service) Pack(ctx context.Context, at target.Target) {
	// The caller's copy of the target is from before its own change.
	applied := func() (revision string, err error) {
		err = s.Store.View(func(tx *store.Tx) error {
			now, err := at.Reload(tx)
			if err == nil {
				revision = now.Revision()
			}
			return err
		})
		return revision, err
	}
	if err := s.Repos.Get(at.Repository()).Pack(ctx, applied); err != nil && ctx.Err() == nil {
		slog.Warn("cannot pack a repository", "repository", at.Repository(), "error", err)
	}
}

// PackLater does that in the background.
func (s *Service) PackLater(at target.Target) {
	s.Background.Go(func() { s.Pack(s.Background.Context(), at) })
}
