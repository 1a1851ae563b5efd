package change

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"dodo/provision/audit"
	"dodo/provision/background"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// git and the store cannot commit together, so a crash or a full disk can leave a commit on main with no job. Whoever
// locks the repository next adopts it.

// catchUp fills a workspace that has just been locked, and gives main a job if it is ahead.
func (s *Service) catchUp(ctx context.Context, ws *Workspace, at target.Target) error {
	if err := s.refresh(ws, at); err != nil {
		return err
	}
	if ws.Head.Commit == ws.Target.Revision() {
		return ws.Target.SetPending(s.Store, store.Pending{}) // its commit was never made
	}
	err := s.CheckMain(ws.Target)
	if errors.As(err, new(HeldError)) {
		ws.Held = err
		return nil
	}
	if err != nil {
		return err
	}
	if err := s.adoptHead(ctx, ws); err != nil {
		s.AdoptLater(at, err)
		return err
	}
	return s.refresh(ws, at)
}

// adoptHead makes a job of the commits that were accepted and got none.
func (s *Service) adoptHead(ctx context.Context, ws *Workspace) error {
	head := ws.Head
	applied, err := ws.Repo.At(ws.Target.Revision())
	if err != nil {
		return err
	}
	ws.Head = applied
	// The planner finds what is pending for each cluster by itself.
	var intent plan.Intent
	if env, ok := ws.Target.(target.Env); ok && env.Record.Pending.App != "" {
		pending := env.Record.Pending
		intent = plan.IntentOf(pending)
		if _, ok := ws.Apps[pending.App]; !ok {
			ws.Apps[pending.App] = store.App{Name: pending.App}
		}
	}
	planned, err := s.PlanAccepted(ctx, ws, head, intent)
	if err != nil {
		return err
	}
	commit, err := s.CommitGenerated(ws, planned.Tree, audit.SystemUser)
	if err != nil {
		return err
	}
	return s.AcceptOwn(Change{Plan: planned, Commit: commit}, "apply "+repo.Short(commit)+", which had no job")
}

// CommitGenerated follows a commit that has arrived with one of the secrets that its plan has generated, if any. It
// returns the commit that main is then at.
func (s *Service) CommitGenerated(ws *Workspace, tree *repo.Tree, user string) (string, error) {
	if !tree.Unsaved() {
		return tree.Commit, nil
	}
	return ws.Repo.Commit(tree, s.Author(user), "Generate secrets")
}

// AdoptLater gives a commit its job soon, if what has denied it that is a full disk.
func (s *Service) AdoptLater(at target.Target, cause error) {
	if !store.IsFull(cause) {
		return
	}
	if _, already := s.adopting.LoadOrStore(at.Repository(), true); already {
		return
	}
	s.Background.Go(func() {
		ctx := s.Background.Context()
		if !background.Sleep(ctx, time.Second) {
			return
		}
		s.adopting.Delete(at.Repository())
		_ = s.adopt(ctx, at) // if the disk is still full, this comes again
	})
}

func (s *Service) adopt(ctx context.Context, at target.Target) error {
	ws, err := s.Open(ctx, at)
	if err != nil {
		return err
	}
	ws.Unlock()
	return nil
}

// maxAwaited is how many environments a start waits for. To read a ref of each of thousands takes seconds.
const maxAwaited = 500

// AdoptAll makes a job of every commit that a crash left without one. With many environments, it does so in the
// background.
func (s *Service) AdoptAll(ctx context.Context) error {
	var envs int
	err := s.Store.View(func(tx *store.Tx) error {
		envs = len(store.Envs.Keys(tx, ""))
		return nil
	})
	if err != nil {
		return err
	}
	if envs <= maxAwaited {
		return s.adoptEach(ctx)
	}
	s.Background.Go(func() { background.LogError(ctx, s.adoptEach(ctx)) })
	return nil
}

func (s *Service) adoptEach(ctx context.Context) error {
	return s.eachRepository(ctx, func(at target.Target) {
		if s.Repos.Get(at.Repository()).IsAt(at.Revision()) {
			return
		}
		// One damaged repository must not keep dodo from serving the others.
		if err := s.adopt(ctx, at); err != nil {
			slog.Error("cannot catch up with a repository", "env", at.Repository(), "error", err)
		}
	})
}
