package offsite

import (
	"context"
	"errors"
	"fmt"

	"dodo/provision/snapshots"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// eachRepository does work on those that the step covers, and goes on after a failure. It returns the errors by owner.
func (st *step) eachRepository(
	ctx context.Context, doing string, work func(*snapshots.Repository) error,
) (results map[string]error, err error) {
	owners, err := st.inUse()
	if err != nil {
		return nil, err
	}
	results = map[string]error{}
	var failures []error
	for _, owner := range owners {
		st.run.Note(doing + " " + nameOf(owner))
		err := st.write(ctx, owner, work)
		if ctx.Err() != nil {
			return results, context.Cause(ctx)
		}
		if results[snapshots.ScopeOf(owner)] = err; err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", nameOf(owner), err))
		}
		// The server's comes first, and tells of a target that is down.
		if errs.CodeOf(err) == errs.Unavailable {
			break
		}
	}
	st.run.Note("")
	return results, errors.Join(failures...)
}

func (s *Service) verify(ctx context.Context, run *task.Run, w work) error {
	st, err := s.begin(run, w)
	if err != nil {
		return err
	}
	results, failure := st.eachRepository(ctx, "reading the backups of", func(r *snapshots.Repository) error {
		if err := r.Check(ctx); err != nil {
			return err
		}
		backups, err := r.Backups()
		run.Print(fmt.Sprintf("%s: all data of %s is sound", nameOf(r.Env), text.Count(len(backups), "backup")))
		return err
	})
	if task.Interrupted(ctx) {
		return failure
	}
	return errors.Join(failure, s.Store.Update(func(tx *store.Tx) error {
		if !st.isWhole() {
			results[w.Env.ID] = failure
		} else {
			results[snapshots.Server] = failure
		}
		for scope, err := range results {
			snapshots.EditState(tx, st.to, scope, func(state *snapshots.State) {
				state.Checks.Note("", problemOf(err))
				state.Checks.End(w.Since)
			})
		}
		return nil
	}))
}

func (s *Service) prune(ctx context.Context, run *task.Run, w work) error {
	st, err := s.begin(run, w)
	if err != nil {
		return err
	}
	_, err = st.eachRepository(ctx, "pruning the backups of", func(r *snapshots.Repository) error {
		return r.Expire(ctx, true)
	})
	return err
}
