package target

import (
	"context"

	"dodo/apps"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Env is an environment, as a target.
type Env struct{ Record store.Env }

// OfEnv returns the target that an environment is.
func OfEnv(env store.Env) Env { return Env{env} }

// ErrEnvGone ends work for an environment that no longer exists, even if another has its name.
var ErrEnvGone error = errs.NotFound.Errorf("the environment was deleted")

func (e Env) Repository() string     { return e.Record.Name }
func (e Env) Scope() string          { return e.Record.ID }
func (e Env) Revision() string       { return e.Record.Revision }
func (e Env) Cluster() string        { return e.Record.Cluster }
func (e Env) Domains() []string      { return e.Record.Domains() }
func (e Env) Kind() apps.Kind        { return apps.Env }
func (e Env) Ref() Ref               { return Ref{EnvRef: RefTo(e.Record)} }
func (e Env) RepositoryApps() string { return e.Ref().AppKey("") }
func (e Env) AppDir() string         { return "apps/" }
func (e Env) String() string         { return e.Record.Name }
func (e Env) HistoryCommand() string { return "ssh dodo env history " + e.Record.Name }

func (e Env) Command(verb string) string { return "ssh dodo app " + verb + " " + e.Record.Name }

func (e Env) CatalogCommand(app string) string { return "ssh dodo app catalog " + app }

func (e Env) AppFile(_ *repo.Tree, app string) string { return AppPath(e, app) }

func (e Env) Claims() []task.Claim { return []task.Claim{{Key: EnvClaim(e.Record.ID), Shared: true}} }

func (e Env) HasNamespace() bool { return len(e.Record.Isolation) > 0 }

func (e Env) HasRepository() bool {
	return e.Record.Revision != "" && e.Record.State != store.EnvDeleting
}

func (e Env) Reload(tx *store.Tx) (Target, error) {
	now, _ := store.Envs.Get(tx, e.Record.Name)
	if now.ID != e.Record.ID {
		return nil, ErrEnvGone
	}
	return Env{now}, CheckChangeable(now)
}

func (e Env) SetRevision(tx *store.Tx, commit string) {
	store.Envs.Edit(tx, e.Record.Name, func(env *store.Env) { env.Revision, env.Pending = commit, store.Pending{} })
}

func (e Env) SetPending(st *store.Store, pending store.Pending) error {
	now, _, err := store.Envs.Read(st, e.Record.Name)
	if err != nil || now.Pending == pending {
		return err
	}
	return EditEnv(st, e.Record, func(env *store.Env) { env.Pending = pending })
}

// EnvClaim is held alone by the jobs that create and delete an environment, and shared by those that work in it.
func EnvClaim(id string) string { return "env/" + id }

// IsolationClaim is held by whatever applies an environment's own objects to its cluster.
func IsolationClaim(env store.Env) task.Claim { return task.Claim{Key: "walls/" + env.ID} }

// CheckChangeable refuses an environment that is not whole.
func CheckChangeable(env store.Env) error {
	switch {
	case env.State == store.EnvDeleting:
		return errs.Conflict.Errorf("%s is being deleted", env.Name).
			Hint("follow that with: ssh dodo job status %s --follow", env.Job)
	case env.State == store.EnvFailed:
		return errs.Conflict.Errorf("%s was not fully created", env.Name).
			Hint("finish that first with: ssh dodo job retry %s", env.Job)
	case env.Revision == "":
		return NotYet(env, "repository")
	}
	return nil
}

// NotYet explains why an environment lacks something that its creation makes.
func NotYet(env store.Env, what string) error {
	return errs.Conflict.Errorf("%s has no %s, as its state is %s", env.Name, what, env.State).
		Hint("see why with: ssh dodo job status %s", env.Job)
}

// LoadEnv returns an environment as it is now, or ErrEnvGone.
func LoadEnv(st *store.Store, ref EnvRef) (store.Env, error) {
	env, _, err := store.Envs.Read(st, ref.Env)
	if err != nil {
		return env, err
	}
	if env.ID != ref.ID {
		return env, ErrEnvGone
	}
	return env, nil
}

// EditEnv changes an environment's record in a transaction of its own.
func EditEnv(st *store.Store, env store.Env, edit func(*store.Env)) error {
	return st.Update(func(tx *store.Tx) error {
		store.Envs.Edit(tx, env.Name, edit)
		return nil
	})
}

// AllEnvs lists the environments in a transaction of its own.
func AllEnvs(st *store.Store) ([]store.Env, error) {
	return EnvsWhere(st, func(store.Env) bool { return true })
}

// EnvsWhere is AllEnvs for the few that are chosen.
func EnvsWhere(st *store.Store, chosen func(store.Env) bool) (envs []store.Env, err error) {
	err = st.View(func(tx *store.Tx) error {
		for _, env := range store.Envs.Scan(tx, "") {
			if chosen(env) {
				envs = append(envs, env)
			}
		}
		return nil
	})
	return envs, err
}

// EnvStep is a step that works on an environment.
type EnvStep func(context.Context, *task.Run, store.Env) error

// HandleEnvStep gives a step its environment as that is when the step runs.
func HandleEnvStep(engine *task.Engine, st *store.Store, kind task.Kind[EnvRef], step EnvStep) {
	kind.Handle(engine, func(ctx context.Context, run *task.Run, ref EnvRef) error {
		env, err := LoadEnv(st, ref)
		if err != nil {
			return err
		}
		return step(ctx, run, env)
	})
}
