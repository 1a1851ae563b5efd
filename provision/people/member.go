package people

import (
	"time"

	"dodo/apps/builtin/auth"
	"dodo/provision/authz"
	"dodo/store"
)

// Member is a person who signs in to an environment.
type Member struct {
	Name   string   `json:"name"`
	Email  string   `json:"email"`
	Groups []string `json:"groups"`
	// User is the SSH user whose account it is, if any.
	User        string    `json:"user"`
	HasPassword bool      `json:"hasPassword"`
	Created     time.Time `json:"created"`
}

func memberView(m store.Member) Member {
	return Member{m.Name, m.Email, append([]string{}, m.Groups...), m.User, m.Password != "", m.Created}
}

// Members lists an environment's.
func (s *Service) Members(actor *authz.Actor, envName string) (list []Member, err error) {
	err = actor.ViewEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		for _, who := range auth.Members(tx, env) {
			list = append(list, memberView(who.Member))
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
		view = memberView(member)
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
