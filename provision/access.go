package provision

import (
	"fmt"
	"strings"

	"dodo/store"
	"dodo/store/util/text"
)

// Access is one user's role in an environment, or a deploy key's.
type Access struct {
	User string     `json:"user"`
	Key  string     `json:"key,omitempty"`
	Role store.Role `json:"role"`
}

// ParseRole reads the name of a role.
func ParseRole(name string) (store.Role, error) {
	if role := store.Role(name); role.Includes(store.Read) {
		return role, nil
	}
	return "", fmt.Errorf("there is no role %q; use read, write or admin", text.Shorten(name, 30))
}

func ownerStays(env store.Env) error {
	return fmt.Errorf("%s owns %s and stays its admin; a server admin can change that with: ssh dodo env set %[2]s --owner USER", env.Owner, env.Name)
}

// Grant sets a user's role in an environment, and reports whether they were its admin and are not any more.
func (a *Actor) Grant(envName, name string, role store.Role) (demoted bool, err error) {
	err = a.updateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		user, err := a.findUser(tx, name)
		if err != nil {
			return err
		}
		if name == env.Owner && role != store.Admin {
			return ownerStays(env)
		}
		wasAdmin := user.RoleIn(tx, envName) == store.Admin
		store.Grants.Put(tx, store.Key(envName, name), role)
		demoted = wasAdmin && user.RoleIn(tx, envName) != store.Admin
		a.followAccess(tx, env, name)
		a.rightsChanged(tx)
		return nil
	})
	return demoted, err
}

// Revoke takes away the access of a user or, by its fingerprint, of a deploy key.
func (a *Actor) Revoke(envName, who string) error {
	return a.update(func(tx *store.Tx) error {
		env, err := a.envIn(tx, envName, store.Admin)
		key, _ := store.Keys.Get(tx, fullFingerprint(who))
		switch {
		case err != nil:
			return err
		case who == env.Owner:
			return ownerStays(env)
		case key.Deploys == envName:
			store.Keys.Delete(tx, key.Fingerprint)
		case store.Grants.Has(tx, store.Key(envName, who)):
			store.Grants.Delete(tx, store.Key(envName, who))
			a.followAccess(tx, env, who)
		default:
			return fmt.Errorf("%q has no access to %s; see who has with: ssh dodo access list %[2]s", text.Shorten(who, 60), envName)
		}
		a.rightsChanged(tx)
		return nil
	})
}

func deployKeys(tx *store.Tx, env string) []store.SSHKey {
	return keysWhere(tx, func(key store.SSHKey) bool { return key.Deploys == env })
}

// Access lists who can get at an environment, server admins aside.
func (a *Actor) Access(envName string) (list []Access, err error) {
	err = a.viewEnv(envName, store.Read, func(tx *store.Tx, _ store.Env) error {
		prefix := store.Key(envName, "")
		for key, role := range store.Grants.Scan(tx, prefix) {
			list = append(list, Access{User: strings.TrimPrefix(key, prefix), Role: role})
		}
		for _, key := range deployKeys(tx, envName) {
			list = append(list, Access{Key: key.Fingerprint, Role: store.Read})
		}
		return nil
	})
	return list, err
}

// AddDeployKey lets the public keys in a file read an environment's repository.
func (a *Actor) AddDeployKey(envName string, file []byte) (added []Key, err error) {
	err = a.updateEnv(envName, store.Admin, func(tx *store.Tx, _ store.Env) error {
		keys, err := parseKeys(file)
		if err == nil {
			added, err = register(tx, keys, store.SSHKey{Deploys: envName})
		}
		return err
	})
	return added, err
}

// forgetAccess removes every way into an environment that is being released.
func (s *Service) forgetAccess(tx *store.Tx, env store.Env) {
	store.Grants.DeleteAll(tx, store.Key(env.Name, ""))
	for _, key := range deployKeys(tx, env.Name) {
		store.Keys.Delete(tx, key.Fingerprint)
	}
	store.Invites.DeleteWhere(tx, "", func(invite store.Invite) bool { return invite.EnvID == env.ID })
	s.rightsChanged(tx)
}
