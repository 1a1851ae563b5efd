package authz

import (
	"sync"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/provision/audit"
	"dodo/provision/target"
	"dodo/store"
)

// Actor is a known caller, for one command.
type Actor struct {
	*call
	// app, if it is set, is the one whose own grants count too.
	app string
}

// call is what an actor shares with those that ForApp makes of it.
type call struct {
	store       *store.Store
	audit       *audit.Log
	revocations *Revocations

	// user and key are as they were when the command began.
	user store.User
	key  store.SSHKey
	// visit is set if the actor is a member in a portal, who is no user and has no key.
	visit   *visit
	recheck chan struct{}

	mu     sync.Mutex
	relied map[reliance]bool
	// These are for the audit log.
	caller  Caller
	subject target.EnvRef
	job     string
	audited bool
}

type visit struct {
	env     store.Env
	session string
}

// ForApp returns the actor as an operation on one app sees it: with the rights that it has been given for that app and
// its previews alone. Only the operations that such a grant is meant to allow call this.
func (a *Actor) ForApp(name string) *Actor { return &Actor{call: a.call, app: apps.OwnerOf(name)} }

// Identity is who an actor is.
type Identity struct {
	User  string `json:"user"`
	Admin bool   `json:"admin"`
	Key   string `json:"key"`
}

// Whoami tells who the actor is.
func (a *Actor) Whoami() Identity {
	return Identity{User: a.user.Name, Admin: a.user.Admin, Key: a.key.Fingerprint}
}

// Name is the actor's, as jobs, commits and the audit log show it.
func (a *Actor) Name() string { return a.user.Name }

// PublicKey is the key that the actor has signed in with, as a line of authorized_keys.
func (a *Actor) PublicKey() string { return a.key.Public }

// IsMember reports whether the actor is a member in a portal.
func (a *Actor) IsMember() bool { return a.visit != nil }

// Visitor returns a member as they are in tx, or ErrRevoked once their session has ended.
func (a *Actor) Visitor(tx *store.Tx) (store.Env, auth.Visitor, error) {
	who, ok := auth.Resume(tx, a.visit.env, a.visit.session)
	if !ok {
		return store.Env{}, who, ErrRevoked
	}
	return a.visit.env, who, nil
}

// MemberID is that of a member in a portal, and empty for any other actor.
func (a *Actor) MemberID(tx *store.Tx) string {
	if a.visit == nil {
		return ""
	}
	_, who, _ := a.Visitor(tx) // whose session has ended is nobody
	return who.ID
}

// Did reports whether something that bears a user's name and a time is the actor's, and no earlier namesake's.
func (a *Actor) Did(user string, at time.Time) bool {
	return user == a.user.Name && at.After(a.user.Created)
}

// User returns the actor's user as it is in tx. That is nobody, once the actor's key has been removed.
func (a *Actor) User(tx *store.Tx) store.User {
	user, _ := a.current(tx)
	return user
}

func (a *Actor) current(tx *store.Tx) (store.User, store.SSHKey) {
	if a.visit != nil {
		if _, _, err := a.Visitor(tx); err != nil {
			return store.User{}, store.SSHKey{}
		}
		return a.user, a.key
	}
	key, _ := store.Keys.Get(tx, a.key.Fingerprint)
	if key != a.key {
		return store.User{}, store.SSHKey{}
	}
	user, _ := store.Users.Get(tx, key.User)
	return user, key
}
