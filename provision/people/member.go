package people

import (
	"time"

	"dodo/apps/builtin/auth"
	"dodo/provision/authz"
	"dodo/store"
	"dodo/store/util/errs"
)

// Member is a person who signs in to an environment.
type Member struct {
	Name   string   `json:"name"`
	Email  string   `json:"email"`
	Groups []string `json:"groups"`
	// User is the SSH user whose account it is, if any.
	User        string `json:"user"`
	HasPassword bool   `json:"hasPassword"`
	// HasSecondFactor means a passkey or an authenticator app.
	HasSecondFactor bool      `json:"hasSecondFactor"`
	Created         time.Time `json:"created"`
}

func memberView(tx *store.Tx, env store.Env, m store.Member) Member {
	return Member{
		Name: m.Name, Email: m.Email, Groups: append([]string{}, m.Groups...), User: m.User, Created: m.Created,
		HasPassword: m.Password != "", HasSecondFactor: auth.FactorsOf(tx, env, m.ID).Any(),
	}
}

// Members lists an environment's.
func (s *Service) Members(actor *authz.Actor, envName string) (list []Member, err error) {
	err = actor.ViewEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		for _, who := range auth.Members(tx, env) {
			list = append(list, memberView(tx, env, who.Member))
		}
		return nil
	})
	return list, err
}

// AppSessions lists the apps that keep sessions of their own, which dodo cannot end from afar.
func (s *Service) AppSessions(actor *authz.Actor, envName string) (list []auth.AppSession, err error) {
	err = actor.ViewEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		list = auth.AppSessions(tx, env)
		return nil
	})
	return list, err
}

// RemoveMember ends a member's sessions, tokens, links and devices.
func (s *Service) RemoveMember(actor *authz.Actor, envName, name string) (view Member, err error) {
	err = actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		member, err := auth.Find(tx, env, name)
		if err != nil {
			return err
		}
		if member.ID == actor.MemberID(tx) {
			return errs.Conflict.Errorf("you cannot remove yourself").Hint("ask another admin")
		}
		view = memberView(tx, env, member)
		s.removeMember(tx, env, member)
		return nil
	})
	return view, err
}

func (s *Service) removeMember(tx *store.Tx, env store.Env, member store.Member) {
	auth.Remove(tx, env, member)
	s.VPN.Remove(tx, env, func(d store.Device) bool { return d.Member == member.ID })
	s.Rights.RecheckAfter(tx)
}

// RequireSecondFactor says whether a password alone signs an environment's members in.
func (s *Service) RequireSecondFactor(actor *authz.Actor, envName string, required bool) error {
	return actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		s.RecordSecondFactor(tx, env, required)
		return nil
	})
}

// RecordSecondFactor is RequireSecondFactor within a change whose rights have been checked.
func (s *Service) RecordSecondFactor(tx *store.Tx, env store.Env, required bool) {
	auth.RequireSecondFactor(tx, env, required)
	s.Rights.RecheckAfter(tx)
}
