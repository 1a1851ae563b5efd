package provision

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dodo/store"
	"dodo/store/repo"
)

// workspace is an environment's repository, locked, with every commit on main
// accounted for by a job, unless main is held.
type workspace struct {
	site   site
	repo   *repo.Repo
	head   *repo.Tree
	known  map[string]store.App
	unlock func()
	// held is a heldMainError, if main is.
	held error
	// staged has the charts of an actor's change, until it is certain to be made.
	staged *stagedCharts
	// role and serverAdmin are those of whoever changes it.
	role        store.Role
	serverAdmin bool
	intent
}

func headTree(r *repo.Repo) (*repo.Tree, error) {
	head, err := r.Head()
	if err != nil {
		return nil, err
	}
	return r.At(head)
}

// openWorkspace is lockWorkspace for a main that is not held.
func (s *Service) openWorkspace(ctx context.Context, env store.Env) (*workspace, error) {
	ws, err := s.lockWorkspace(ctx, env)
	if err != nil {
		return nil, err
	}
	if ws.held != nil {
		ws.unlock()
		return nil, ws.held
	}
	return ws, nil
}

func (s *Service) lockWorkspace(ctx context.Context, env store.Env) (ws *workspace, err error) {
	ws = &workspace{repo: s.repos.Get(env.Name), role: store.Admin}
	if _, err := repairRepository(ctx, ws.repo, env); err != nil {
		return nil, err
	}
	if ws.unlock, err = ws.repo.Lock(ctx); err != nil {
		return nil, err
	}
	if err := s.catchUpWith(ctx, ws, env); err != nil {
		ws.unlock()
		return nil, err
	}
	return ws, nil
}

// catchUpWith fills a workspace that has just been locked, and gives main a job if it is ahead.
func (s *Service) catchUpWith(ctx context.Context, ws *workspace, env store.Env) error {
	if err := s.refresh(ws, env); err != nil {
		return err
	}
	if ws.head.Commit == ws.site.env.Revision {
		return s.setPending(ws, store.Pending{}) // its commit was never made
	}
	err := checkMain(ws.repo, ws.site.env)
	if errors.As(err, new(heldMainError)) {
		ws.held = err
		return nil
	}
	if err != nil {
		return err
	}
	if err := s.adoptHead(ctx, ws); err != nil {
		s.adoptLater(env, err)
		return err
	}
	return s.refresh(ws, env)
}

func (s *Service) refresh(ws *workspace, env store.Env) error {
	return s.store.View(func(tx *store.Tx) (err error) {
		ws.site = siteOf(s.latest(tx, env))
		if err := checkChangeable(ws.site.env, refTo(env)); err != nil {
			return err
		}
		if ws.head, err = headTree(ws.repo); err != nil {
			return err
		}
		if ws.known = knownApps(tx, ws.site.ref()); ws.site.isInfra() && ws.site.cluster == "" {
			ws.known = fleetApps(tx, ws.head)
		}
		return nil
	})
}

func knownApps(tx *store.Tx, at siteRef) map[string]store.App {
	known := map[string]store.App{}
	for _, record := range store.Apps.Scan(tx, at.appKey("")) {
		known[record.Name] = record
	}
	return known
}

func checkChangeable(env store.Env, ref envRef) error {
	switch {
	case env.ID != ref.ID:
		return errEnvGone
	case env.State == store.EnvDeleting:
		return fmt.Errorf("%s is being deleted; follow that with: ssh dodo job status %s --follow", env.Name, env.Job)
	case env.State == store.EnvFailed:
		return fmt.Errorf("%s was not fully created; finish that first with: ssh dodo job retry %s", env.Name, env.Job)
	case env.Revision == "":
		return notYet(env, "repository")
	}
	return nil
}

// adoptHead makes a job of the commits that were accepted and got none.
func (s *Service) adoptHead(ctx context.Context, ws *workspace) error {
	head := ws.head
	var err error
	if ws.head, err = ws.repo.At(ws.site.env.Revision); err != nil {
		return err
	}
	if p := ws.site.env.Pending; p.App != "" {
		ws.intent = intent{again: p.App, spool: p.StagedBackup, purge: p.Purge, givesUp: p.GivesUp}
		defer func() { ws.intent = intent{} }()
		if _, ok := ws.known[p.App]; !ok {
			ws.known[p.App] = store.App{Name: p.App}
		}
	}
	c, err := s.plan(ctx, ws, head, planOptions{accepted: true})
	if err != nil {
		return err
	}
	if err := s.commitGenerated(ws, &c, systemUser); err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		job, err := s.accept(tx, systemUser, c)
		auditOwn(tx, ws.site.env, "apply "+repo.Short(c.commit)+", which had no job", job)
		return err
	})
}

// commitGenerated follows a commit that has arrived with one of the secrets
// that were generated for it, if any were.
func (s *Service) commitGenerated(ws *workspace, c *change, author string) (err error) {
	if c.commit = c.tree.Commit; c.tree.Unsaved() {
		c.commit, err = ws.repo.Commit(c.tree, s.author(author), "Generate secrets")
	}
	return err
}

// workspace opens an environment for a change of the actor's that needs a job.
func (a *Actor) workspace(ctx context.Context, name string, need store.Role) (*workspace, error) {
	ws, err := a.lockEnv(ctx, name, need)
	if err != nil {
		return nil, err
	}
	if err := a.checkOpen(ws, Options{}); err != nil {
		ws.unlock()
		return nil, err
	}
	return ws, nil
}

// checkOpen refuses a change while main is held or, unless it is a dry run, while its job would be one too many.
func (a *Actor) checkOpen(ws *workspace, opts Options) error {
	if ws.held != nil || opts.DryRun != nil {
		return ws.held
	}
	return a.checkBacklog()
}

// lockEnv is lockWorkspace for an actor, who needs a role there.
func (a *Actor) lockEnv(ctx context.Context, name string, need store.Role) (*workspace, error) {
	env, err := a.env(name, need)
	if err != nil {
		return nil, err
	}
	if env.Revision == "" && env.State == store.EnvCreating {
		a.awaitRepository(ctx, env)
	}
	ws, err := a.lockWorkspace(ctx, env)
	if err != nil {
		return nil, err
	}
	// The wait for the lock may have been long.
	err = a.store.View(func(tx *store.Tx) error {
		user, _ := a.current(tx)
		ws.role, ws.serverAdmin = a.role(tx, name), user.Admin
		_, err := a.envIn(tx, name, need)
		return err
	})
	if err != nil {
		ws.unlock()
		return nil, err
	}
	return ws, nil
}

// adoptLater gives a commit the job that a full disk has denied it.
func (s *Service) adoptLater(env store.Env, cause error) {
	if !store.IsFull(cause) {
		return
	}
	if _, already := s.adopting.LoadOrStore(env.Name, true); already {
		return
	}
	s.background.Go(func() {
		select {
		case <-time.After(time.Second):
		case <-s.life.Done():
			return
		}
		s.adopting.Delete(env.Name)
		if ws, err := s.openWorkspace(s.life, env); err == nil {
			ws.unlock()
		}
	})
}
