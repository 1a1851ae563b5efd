package authz

import (
	"strings"

	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Role is what the actor may do in an environment; empty is nothing.
func (a *Actor) Role(tx *store.Tx, env string) store.Role {
	if a.visit != nil {
		own, who, err := a.Visitor(tx)
		if err != nil || env != own.Name {
			return ""
		}
		return who.Role
	}
	user, key := a.current(tx)
	if key.Deploys != "" {
		return key.RoleIn(env, a.app)
	}
	role := user.RoleIn(tx, env)
	if a.app == "" || user.Name == "" {
		return role
	}
	if forApp, _ := store.AppGrants.Get(tx, store.Key(env, a.app, user.Name)); forApp.Includes(role) {
		return forApp
	}
	return role
}

// IsLimited reports whether the actor may write only to one app of an environment, if to any.
func (a *Actor) IsLimited(name target.Name) (limited bool) {
	limited = true
	_ = a.store.View(func(tx *store.Tx) error { // an error lifts no limit
		limited = !name.Infra && !a.ForApp("").Role(tx, name.Text).Includes(store.Write)
		return nil
	})
	return limited
}

// grantedApps names those of an environment for which alone the actor has a role.
func (a *Actor) grantedApps(tx *store.Tx, env string) (names []string) {
	user, key := a.current(tx)
	if key.Deploys == env && key.App != "" {
		return []string{key.App}
	}
	for _, grant := range store.AppGrants.Keys(tx, store.Key(env, "")) {
		if parts := strings.Split(grant, "/"); parts[2] == user.Name {
			names = append(names, parts[1])
		}
	}
	return names
}

// VisibleEnvs names the environments in which the actor's user has a role.
func (a *Actor) VisibleEnvs(tx *store.Tx) []string {
	user := a.User(tx)
	if user.Admin {
		return store.Envs.Keys(tx, "")
	}
	return store.GrantedEnvs(tx, user.Name)
}

// NeedAdminIn refuses all but server admins.
func (a *Actor) NeedAdminIn(tx *store.Tx) error {
	if !a.User(tx).Admin {
		return errs.Denied.Errorf("only a server admin may do that").Hint("ask one")
	}
	a.rely(reliance{})
	return nil
}

// NeedAdmin is NeedAdminIn in a transaction of its own.
func (a *Actor) NeedAdmin() error { return a.store.View(a.NeedAdminIn) }

// EnvIn returns an environment in which the actor has a role. One that the actor may not see reads exactly like one
// that does not exist.
func (a *Actor) EnvIn(tx *store.Tx, name string, need store.Role) (store.Env, error) {
	env, exists := store.Envs.Get(tx, name)
	a.About(target.EnvRef{Env: text.Shorten(name, 60), ID: env.ID})
	role := a.Role(tx, name)
	switch {
	case a.visit != nil && !role.Includes(need):
		return store.Env{}, errs.Denied.Errorf("only the admins of %s may do that", a.visit.env.Name).
			Hint("ask one of them")
	case role == "" && len(a.grantedApps(tx, name)) > 0:
		granted := strings.Join(a.grantedApps(tx, name), " and ")
		return store.Env{}, errs.Denied.Errorf("your access to %s is for %s alone, and does not cover this",
			name, granted).
			Hint("ask one of its admins")
	case !exists || role == "":
		suggestion := text.Suggest(name, a.VisibleEnvs(tx))
		return store.Env{}, errs.NotFound.Errorf("there is no environment %q%s", text.Shorten(name, 60), suggestion).
			Hint("list yours with: ssh dodo env list")
	case !role.Includes(need):
		return store.Env{}, errs.Denied.Errorf("this needs %s access to %s, and you have %s", need, name, role).
			Hint("ask one of its admins to run: ssh dodo access grant %s %s %s", name, a.user.Name, need)
	}
	a.RelyOnRole(env, need)
	return env, nil
}

// Env is EnvIn in a transaction of its own.
func (a *Actor) Env(name string, need store.Role) (env store.Env, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		env, err = a.EnvIn(tx, name, need)
		return err
	})
	return env, err
}

// ViewEnv runs fn in a read transaction in which the actor has a role in an environment.
func (a *Actor) ViewEnv(name string, need store.Role, fn func(*store.Tx, store.Env) error) error {
	return a.store.View(a.within(name, need, fn))
}

// UpdateEnv is ViewEnv for a change, which goes into the audit log.
func (a *Actor) UpdateEnv(name string, need store.Role, fn func(*store.Tx, store.Env) error) error {
	return a.Update(a.within(name, need, fn))
}

func (a *Actor) within(name string, need store.Role, fn func(*store.Tx, store.Env) error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		env, err := a.EnvIn(tx, name, need)
		if err != nil {
			return err
		}
		return fn(tx, env)
	}
}

// TargetIn returns a target in which the actor has a role. Infrastructure is for server admins, whatever the role.
func (a *Actor) TargetIn(tx *store.Tx, name target.Name, need store.Role) (target.Target, error) {
	if !name.Infra {
		env, err := a.EnvIn(tx, name.Text, need)
		return target.OfEnv(env), err
	}
	if err := a.NeedAdminIn(tx); err != nil {
		return nil, err
	}
	a.About(target.EnvRef{Env: target.InfraRepository, ID: target.InfraRepository})
	return target.FindInfra(tx, name.Text)
}

// Target is TargetIn in a transaction of its own.
func (a *Actor) Target(name target.Name, need store.Role) (at target.Target, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		at, err = a.TargetIn(tx, name, need)
		return err
	})
	return at, err
}

// App returns an app of a target in which the actor has a role.
func (a *Actor) App(in target.Name, name string, need store.Role) (at target.Target, record store.App, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		at, err = a.TargetIn(tx, in, need)
		if err != nil {
			return err
		}
		record, err = target.FindApp(tx, at, name)
		return err
	})
	return at, record, err
}

// Repository names the target that has a repository. Only to a server admin does infra mean the infrastructure.
func (a *Actor) Repository(name string) target.Name {
	return target.Name{Text: name, Infra: name == target.InfraRepository && a.user.Admin}
}

// ViewerRole is how much the actor sees of a target that they may read.
func (a *Actor) ViewerRole(name target.Name) store.Role {
	for _, role := range []store.Role{store.Write, store.Logs} {
		if _, err := a.Target(name, role); err == nil {
			return role
		}
	}
	return store.Read
}

// ReadableEnvs returns the named environment if the actor may read it, or with no name, all that they may.
func (a *Actor) ReadableEnvs(tx *store.Tx, name string) (list []store.Env, err error) {
	names := []string{name}
	if name == "" {
		names = a.VisibleEnvs(tx)
	}
	for _, name := range names {
		env, err := a.EnvIn(tx, name, store.Read)
		if err != nil {
			return nil, err
		}
		list = append(list, env)
	}
	return list, nil
}
