// Package people manages who there is: SSH users with their keys, invitations and roles, and the members and groups
// that sign in to an environment's apps. Whether a command is allowed is for package authz to say.
package people

import (
	"dodo/apps/builtin/vpn"
	"dodo/provision/authz"
	"dodo/store"
)

// Service has the commands about people.
type Service struct {
	Store  *store.Store
	Authz  *authz.Service
	Rights authz.Rechecker
	// VPN has the devices that go with a member.
	VPN *vpn.Server
}

// ForgetEnv removes every way into an environment that is being released.
func (s *Service) ForgetEnv(tx *store.Tx, env store.Env) {
	store.Grants.DeleteAll(tx, store.Key(env.Name, ""))
	store.AppGrants.DeleteAll(tx, store.Key(env.Name, ""))
	for _, key := range deployKeys(tx, env.Name) {
		store.Keys.Delete(tx, key.Fingerprint)
	}
	store.Invites.DeleteWhere(tx, "", func(invite store.Invite) bool { return invite.EnvID == env.ID })
	s.VPN.Remove(tx, env, func(store.Device) bool { return true })
	s.Rights.RecheckAfter(tx)
}
