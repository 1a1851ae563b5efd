package change

import (
	"context"
	"time"

	"dodo/provision/authz"
	"dodo/provision/plan"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// Workspace is a target's repository, locked, with every commit on main accounted for by a job, unless main is held.
type Workspace struct {
	target.Snapshot
	// Held is a HeldError, if main is held.
	Held   error
	Unlock func()

	service *Service
	// role and charts are those of whoever changes it. dodo itself has no session, and keeps its charts at once.
	role     store.Role
	charts   *source.Session
	isDryRun bool
}

// Draft returns the head's files, to be edited.
func (ws *Workspace) Draft(opts Options) *Draft {
	tree := ws.Head.Clone()
	charts := ws.service.Sources.Finder(ws.Target, tree, ws.charts)
	return &Draft{Snapshot: ws.Snapshot, Options: opts, Tree: tree, Charts: charts}
}

// KeepCharts writes the charts that an actor's change has brought, once it is certain to be made.
func (ws *Workspace) KeepCharts() error { return ws.charts.Keep(ws.service.Store) }

func (ws *Workspace) input(tree *repo.Tree, intent plan.Intent) plan.Input {
	return plan.Input{
		Snapshot: ws.Snapshot, Tree: tree, Intent: intent, Role: ws.role, Charts: ws.charts, DryRun: ws.isDryRun,
	}
}

// Open locks a repository whose main is not held, for dodo itself.
func (s *Service) Open(ctx context.Context, at target.Target) (*Workspace, error) {
	ws, err := s.lock(ctx, at)
	if err != nil {
		return nil, err
	}
	if ws.Held != nil {
		ws.Unlock()
		return nil, ws.Held
	}
	return ws, nil
}

// Prefetch has fetch get a change's charts before the repository is locked, unless the change is sure to be refused.
// It is for LockFor, and what follows it, to say why.
func (s *Service) Prefetch(actor *authz.Actor, name target.Name, charts *source.Session, fetch func(target.Snapshot)) {
	var now target.Snapshot
	err := s.Store.View(func(tx *store.Tx) error {
		at, err := actor.TargetIn(tx, name, store.Write)
		if err != nil {
			return err
		}
		// The command may have waited long for its input.
		charts.ServerAdmin = actor.User(tx).Admin
		now, err = target.TakeSnapshot(tx, s.Repos.Get(at.Repository()), at)
		return err
	})
	if err == nil && now.Head.Commit == now.Target.Revision() && s.Jobs.CheckBacklog(actor) == nil {
		fetch(now)
	}
}

// LockFor locks a repository for an actor, who needs a role there. Its main may be held.
func (s *Service) LockFor(
	ctx context.Context, actor *authz.Actor, name target.Name, need store.Role, charts *source.Session,
) (*Workspace, error) {
	at, err := actor.Target(name, need)
	if err != nil {
		return nil, err
	}
	if env, ok := at.(target.Env); ok && env.Record.Revision == "" && env.Record.State == store.EnvCreating {
		s.awaitRepository(ctx, env.Record)
	}
	ws, err := s.lock(ctx, at)
	if err != nil {
		return nil, err
	}
	// The wait for the lock may have been long.
	err = s.Store.View(func(tx *store.Tx) error {
		ws.role, ws.charts = actor.Role(tx, at.Repository()), charts
		charts.ServerAdmin = actor.User(tx).Admin
		_, err := actor.TargetIn(tx, name, need)
		return err
	})
	if err != nil {
		ws.Unlock()
		return nil, err
	}
	return ws, nil
}

// awaitRepository gives an environment that was created a moment ago, with --detach, the time to get its repository.
func (s *Service) awaitRepository(ctx context.Context, env store.Env) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, _ = s.Jobs.Engine.Follow(ctx, env.Job, func(task.Job) bool { // the caller looks again
		now, err := target.LoadEnv(s.Store, target.RefTo(env))
		return err == nil && now.Revision == ""
	})
}

func (s *Service) lock(ctx context.Context, at target.Target) (*Workspace, error) {
	if _, err := s.Repair(ctx, at); err != nil {
		return nil, err
	}
	unlock, err := s.Repos.Get(at.Repository()).Lock(ctx)
	if err != nil {
		return nil, err
	}
	ws := &Workspace{Unlock: unlock, service: s, role: store.Admin}
	if err := s.catchUp(ctx, ws, at); err != nil {
		unlock()
		return nil, err
	}
	return ws, nil
}

func (s *Service) refresh(ws *Workspace, at target.Target) error {
	return s.Store.View(func(tx *store.Tx) (err error) {
		ws.Snapshot, err = target.TakeSnapshot(tx, s.Repos.Get(at.Repository()), at)
		return err
	})
}
