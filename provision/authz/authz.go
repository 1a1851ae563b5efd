// Package authz decides who may do what. A key or a portal session becomes an Actor, every operation asks that actor
// for the right that it needs, and a command that loses a right while it runs is ended.
package authz

import (
	"path"
	"slices"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/provision/audit"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// The commands that git runs. Any deploy key may fetch.
const (
	FetchCommand = "git-upload-pack"
	PushCommand  = "git-receive-pack"
)

// deployCommands are those that a deploy key which writes may run too.
var deployCommands = []string{
	PushCommand, "app update", "app rebuild", "app rollback", "app scale", "app restart", "app status", "app releases",
	"job status", "job logs", "job cancel", "job retry",
}

// portalKey stands in the audit log where a member has no key.
const portalKey = "portal"

var errUnknownKey = errs.Denied.Errorf("this key is not registered").Hint("ask an admin to add it")

// Service turns callers into actors.
type Service struct {
	Store       *store.Store
	Audit       *audit.Log
	Revocations *Revocations
}

// Caller is who asks for what, as the SSH server or the portal knows it.
type Caller struct {
	// Key is the fingerprint of a key that the caller has proved to hold.
	Key  string
	From string
	// Command is the operation's name. Action adds its target, and goes into the audit log, so it holds no secret.
	Command, Action string
}

// Knows reports whether a key may sign in. It changes nothing, so it can be asked about a key that is only offered.
func (s *Service) Knows(fingerprint string) bool {
	_, ok, _ := store.Keys.Read(s.Store, fingerprint) // an error lets nobody in
	return ok
}

// Holder is the user whose key that is. A deploy key, or one that is gone, stands for itself.
func (s *Service) Holder(fingerprint string) string {
	if key, ok, _ := store.Keys.Read(s.Store, fingerprint); ok && key.Deploys == "" {
		return key.User
	}
	return fingerprint
}

func (s *Service) newActor(caller Caller) *Actor {
	return &Actor{call: &call{
		store: s.Store, audit: s.Audit, revocations: s.Revocations,
		caller: caller, relied: map[reliance]bool{}, recheck: make(chan struct{}, 1),
	}}
}

// As returns the actor behind a caller, or records the refusal.
func (s *Service) As(caller Caller) (*Actor, error) {
	a := s.newActor(caller)
	err := s.Store.View(func(tx *store.Tx) error {
		key, ok := store.Keys.Get(tx, caller.Key)
		if !ok {
			return errUnknownKey
		}
		a.key = key
		a.user, _ = store.Users.Get(tx, key.User)
		if key.Writes {
			a.user.Name = deployKeyName(key) // its commits and jobs need an author
		}
		return checkDeployKey(key, caller.Command)
	})
	if err != nil {
		a.Refused(err)
		return nil, err
	}
	return a, nil
}

// deployKeyName is no user's, as it has a colon.
func deployKeyName(key store.SSHKey) string {
	return "key:" + strings.TrimPrefix(key.Fingerprint, "SHA256:")[:8]
}

func checkDeployKey(key store.SSHKey, command string) error {
	repository := path.Join(key.Deploys, key.App)
	switch {
	case key.Deploys == "" || command == FetchCommand || key.Writes && slices.Contains(deployCommands, command):
		return nil
	case key.Writes:
		return errs.Denied.Errorf("this is a deploy key, which can only deploy %s", repository).
			Hint("it can push there, and run: %s", strings.Join(deployCommands[1:], ", "))
	}
	clone := "git clone dodo:" + repository
	return errs.Denied.Errorf("this is a deploy key, which can only read one repository: %s", clone).Step(clone)
}

// AsMember returns the actor for a member in a portal, named NAME@ENV, which no user can be. Even a server admin's
// account is no more than an admin of its environment, whose other admins can reset its password.
func (s *Service) AsMember(env store.Env, who auth.Visitor, from string) *Actor {
	a := s.newActor(Caller{Key: portalKey, From: from})
	a.user = store.User{Name: who.Name + "@" + env.Name}
	a.key = store.SSHKey{Fingerprint: portalKey}
	a.visit = &visit{env, who.Session}
	a.About(target.RefTo(env))
	return a
}

// RefusedUnauthenticated records the refusal of someone who has no account.
func (s *Service) RefusedUnauthenticated(caller Caller, cause error) {
	s.newActor(caller).Refused(cause)
}
