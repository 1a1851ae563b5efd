package people

import (
	"fmt"
	"strings"

	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/store"
	"dodo/store/util/errs"
)

// JoinUser is the SSH user name under which an invitation is redeemed.
const JoinUser = "join"

// Joined is what redeeming an invitation gave.
type Joined struct {
	User string     `json:"user"`
	Key  string     `json:"key"`
	Envs int        `json:"envs"`
	Env  string     `json:"env"`
	Role store.Role `json:"role"`
}

// Join redeems an invitation for the holder of a public key. Someone who is a user already gains what it offers.
// A refusal leaves the invitation open.
func (s *Service) Join(caller authz.Caller, publicKey []byte, token, name string) (joined Joined, err error) {
	err = s.Store.Update(func(tx *store.Tx) error {
		invite, ok := store.Invites.Get(tx, hashToken(token))
		if by, _ := store.Users.Get(tx, invite.By); !ok || isExpired(invite) || !mayInvite(tx, by, invite) {
			return errs.Denied.Errorf("this invitation is not valid: it is mistyped, used, expired or revoked").
				Hint("ask for a new one")
		}
		keys, err := parseKeys(publicKey)
		if err != nil {
			return err
		}
		user, err := joiner(tx, keys[0], name)
		if err != nil {
			return err
		}
		user.Envs, user.Domains = user.Envs+invite.Envs, append(user.Domains, invite.Domains...)
		store.Users.Put(tx, name, user)
		if held, _ := store.Grants.Get(tx, store.Key(invite.Env, name)); !held.Includes(invite.Role) {
			store.Grants.Put(tx, store.Key(invite.Env, name), invite.Role)
		}
		store.Invites.Delete(tx, hashToken(token))
		audit.Record(tx, store.AuditEntry{
			User: name, Key: caller.Key, From: caller.From, Env: invite.Env, EnvID: invite.EnvID,
			Action: fmt.Sprintf("join by invitation %s from %s", invite.ID, invite.By),
		})
		joined = Joined{User: name, Key: caller.Key, Envs: user.Envs, Env: invite.Env, Role: invite.Role}
		_, err = register(tx, keys, store.SSHKey{User: name})
		return err
	})
	if err != nil {
		s.Authz.RefusedUnauthenticated(caller, err)
	}
	return joined, err
}

func joiner(tx *store.Tx, key store.SSHKey, name string) (store.User, error) {
	earlier, _ := store.Keys.Get(tx, key.Fingerprint)
	switch {
	case earlier.User == "" && strings.HasPrefix(name, tokenPrefix):
		return store.User{}, errs.Invalid.Errorf("the second word must be the user name that you want")
	case earlier.User == "":
		return newUser(tx, name)
	case earlier.User != name:
		return store.User{}, errs.Conflict.Errorf("your key belongs to the user %s", earlier.User).
			Hint("give that name, or use another key with ssh -i")
	}
	user, ok := store.Users.Get(tx, name)
	if !ok {
		return user, noSuchUser(name, nil)
	}
	return user, nil
}
