package people

import (
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Access is one user's role in an environment, or a deploy key's.
type Access struct {
	User string     `json:"user"`
	Key  string     `json:"key,omitempty"`
	Role store.Role `json:"role"`
	// App, if it is set, is the only one that the role is for.
	App string `json:"app,omitempty"`
}

// ParseRole reads the name of a role.
func ParseRole(name string) (store.Role, error) {
	if role := store.Role(name); role.Includes(store.Read) {
		return role, nil
	}
	return "", errs.Invalid.Errorf("there is no role %q", text.Shorten(name, 30)).Hint("use read, logs, write or admin")
}

func ownerStays(env store.Env) error {
	return errs.Conflict.Errorf("%s owns %s and stays its admin", env.Owner, env.Name).
		Hint("a server admin can change that with: ssh dodo env set %s --owner USER", env.Name)
}

// Grant sets a user's role in an environment, and reports whether they were its admin and are not any more.
func (s *Service) Grant(actor *authz.Actor, envName, name string, role store.Role) (demoted bool, err error) {
	err = actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		user, err := FindUser(tx, actor, name)
		if err != nil {
			return err
		}
		if name == env.Owner && role != store.Admin {
			return ownerStays(env)
		}
		wasAdmin := user.RoleIn(tx, envName) == store.Admin
		store.Grants.Put(tx, store.Key(envName, name), role)
		demoted = wasAdmin && user.RoleIn(tx, envName) != store.Admin
		s.dropLostAccess(tx, env, name)
		s.Rights.RecheckAfter(tx)
		return nil
	})
	return demoted, err
}

// GrantApp sets a user's role for one app, beside any that they have in its environment.
func (s *Service) GrantApp(actor *authz.Actor, envName, app, name string, role store.Role) error {
	return actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		if role == store.Admin {
			return errs.Invalid.Errorf("an app has no admins of its own").Hint("use read, logs or write")
		}
		if _, err := FindUser(tx, actor, name); err != nil {
			return err
		}
		store.AppGrants.Put(tx, store.Key(envName, app, name), role)
		s.Rights.RecheckAfter(tx)
		return checkGrantable(tx, env, app)
	})
}

func checkGrantable(tx *store.Tx, env store.Env, app string) error {
	if owner := apps.OwnerOf(app); owner != app {
		return errs.Invalid.Errorf("%s is a preview, and goes by the access to its app", app).
			Hint("use --app %s", owner)
	}
	_, err := target.FindApp(tx, target.OfEnv(env), app)
	return err
}

// appGrantsOf lists the keys of a user's grants for single apps, among those that start with a prefix.
func appGrantsOf(tx *store.Tx, prefix, user string) []string {
	isElsewhere := func(key string) bool { return !strings.HasPrefix(key, prefix) }
	return slices.DeleteFunc(store.AppGrantsOf(tx, user), isElsewhere)
}

func deleteAppGrants(tx *store.Tx, keys []string) {
	for _, key := range keys {
		store.AppGrants.Delete(tx, key)
	}
}

// Revoke takes away all access of a user or, with an app, only that. A deploy key is named by its fingerprint.
func (s *Service) Revoke(actor *authz.Actor, envName, app, who string) error {
	return actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		key, _ := store.Keys.Get(tx, fullFingerprint(who))
		forApps := appGrantsOf(tx, strings.TrimSuffix(store.Key(envName, app), "/")+"/", who)
		deleteAppGrants(tx, forApps)
		switch {
		case app != "" && len(forApps) > 0:
		case app != "" && key.App != app:
			return errs.NotFound.Errorf("%q has no access of its own to %s",
				text.Shorten(who, 60), text.Shorten(app, 60)).
				Hint("see who has with: ssh dodo access list %s", envName)
		case who == env.Owner:
			return ownerStays(env)
		case key.Deploys == envName:
			store.Keys.Delete(tx, key.Fingerprint)
		case store.Grants.Has(tx, store.Key(envName, who)):
			store.Grants.Delete(tx, store.Key(envName, who))
			s.dropLostAccess(tx, env, who)
		case len(forApps) == 0:
			return errs.NotFound.Errorf("%q has no access to %s", text.Shorten(who, 60), envName).
				Hint("see who has with: ssh dodo access list %s", envName)
		}
		s.Rights.RecheckAfter(tx)
		return nil
	})
}

// dropLostAccess removes what an SSH user has in an environment and may no longer have.
func (s *Service) dropLostAccess(tx *store.Tx, env store.Env, name string) {
	auth.DropDeadLinks(tx, env)
	if user, _ := store.Users.Get(tx, name); user.RoleIn(tx, env.Name) != "" {
		return
	}
	if member, ok := auth.OfUser(tx, env, name); ok {
		s.removeMember(tx, env, member)
	}
}

// Access lists who can get at an environment, server admins aside.
func (s *Service) Access(actor *authz.Actor, envName string) (list []Access, err error) {
	err = actor.ViewEnv(envName, store.Read, func(tx *store.Tx, _ store.Env) error {
		prefix := store.Key(envName, "")
		for key, role := range store.Grants.Scan(tx, prefix) {
			list = append(list, Access{User: strings.TrimPrefix(key, prefix), Role: role})
		}
		for key, role := range store.AppGrants.Scan(tx, prefix) {
			app, user, _ := strings.Cut(strings.TrimPrefix(key, prefix), "/")
			list = append(list, Access{User: user, Role: role, App: app})
		}
		for _, key := range deployKeys(tx, envName) {
			list = append(list, Access{Key: key.Fingerprint, Role: key.RoleIn(envName, key.App), App: key.App})
		}
		return nil
	})
	return list, err
}

// DeployKey says what one is for: an environment's repository or, with App, that app's code, which it may also write.
type DeployKey struct {
	Env, App string
	Writes   bool
}

// AddDeployKey registers the public keys in a file as deploy keys.
func (s *Service) AddDeployKey(actor *authz.Actor, req DeployKey, file []byte) (added []Key, err error) {
	err = actor.UpdateEnv(req.Env, store.Admin, func(tx *store.Tx, env store.Env) error {
		if req.App != "" {
			if err := checkGrantable(tx, env, req.App); err != nil {
				return err
			}
		}
		keys, err := parseKeys(file)
		if err != nil {
			return err
		}
		added, err = register(tx, keys, store.SSHKey{Deploys: req.Env, App: req.App, Writes: req.Writes})
		return err
	})
	return added, err
}

func deployKeys(tx *store.Tx, env string) []store.SSHKey { return store.KeysOf(tx, "", env) }

// SetOwner makes a user the owner of an environment, and so its admin.
func SetOwner(tx *store.Tx, env, user string) {
	store.Envs.Edit(tx, env, func(env *store.Env) { env.Owner = user })
	store.Grants.Put(tx, store.Key(env, user), store.Admin)
}

// OwnedBy names the environments that a user owns.
func OwnedBy(tx *store.Tx, user string) (names []string) {
	// An owner always has a grant.
	for _, name := range store.GrantedEnvs(tx, user) {
		if env, _ := store.Envs.Get(tx, name); env.Owner == user {
			names = append(names, name)
		}
	}
	return names
}
