package provision

import (
	"errors"
	"fmt"
	"sync"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/text"
)

// FetchCommand is the one command that a deploy key may run.
const FetchCommand = "git-upload-pack"

// Caller is who asks for what, as a front door knows it.
type Caller struct {
	// Key is the fingerprint of a key that the caller has proved to hold.
	Key  string
	From string
	// Command is the operation's name. Action adds its target, and goes into
	// the audit log, so it holds no secret.
	Command, Action string
}

// Actor is a known caller, for one command.
type Actor struct {
	*Service
	caller Caller
	user   store.User
	key    store.SSHKey
	// visit is set if the actor is a member in a portal, who is no user and has no key.
	visit *visit
	// infra is set by Infra.
	infra bool

	// These guard what follows, and the Service's mu does not.
	own     sync.Mutex
	relied  map[reliance]bool
	recheck chan struct{}
	// subject, job and audited are for the audit log.
	subject envRef
	started string
	audited bool
}

type visit struct {
	env     store.Env
	session string
}

var errUnknownKey = errors.New("this key is not registered; ask an admin to add it")

// Knows reports whether a key may sign in. It changes nothing, so it can be
// asked about a key that has only been offered.
func (s *Service) Knows(fingerprint string) bool {
	_, ok, _ := store.Keys.Read(s.store, fingerprint) // an error keeps the door shut
	return ok
}

// Holder is the user whose key that is. A deploy key, or one that is gone, stands for itself.
func (s *Service) Holder(fingerprint string) string {
	if key, ok, _ := store.Keys.Read(s.store, fingerprint); ok && key.Deploys == "" {
		return key.User
	}
	return fingerprint
}

func (s *Service) newActor(caller Caller) *Actor {
	return &Actor{Service: s, caller: caller, relied: map[reliance]bool{}, recheck: make(chan struct{}, 1)}
}

// As returns the actor behind a caller, or records the refusal.
func (s *Service) As(caller Caller) (*Actor, error) {
	a := s.newActor(caller)
	err := s.store.View(func(tx *store.Tx) error {
		var ok bool
		if a.key, ok = store.Keys.Get(tx, caller.Key); !ok {
			return errUnknownKey
		}
		if a.key.Deploys != "" && caller.Command != FetchCommand {
			return fmt.Errorf("this is a deploy key, which can only read one repository: git clone dodo:%s", a.key.Deploys)
		}
		a.user, _ = store.Users.Get(tx, a.key.User)
		return nil
	})
	if err != nil {
		a.Refused(err)
		return nil, err
	}
	return a, nil
}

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

// current returns the actor's user as it is in tx. A key that has been removed
// since the command began is nobody's.
func (a *Actor) current(tx *store.Tx) (user store.User, key store.SSHKey) {
	if a.visit != nil {
		if _, ok := auth.Resume(tx, a.visit.env, a.visit.session); ok {
			return a.user, a.key
		}
		return user, key
	}
	if key, _ = store.Keys.Get(tx, a.key.Fingerprint); key != a.key {
		return user, store.SSHKey{}
	}
	user, _ = store.Users.Get(tx, key.User)
	return user, key
}

// role is what the actor may do in an environment; empty is nothing.
func (a *Actor) role(tx *store.Tx, env string) store.Role {
	if a.visit != nil {
		if who, ok := auth.Resume(tx, a.visit.env, a.visit.session); ok && env == a.visit.env.Name {
			return who.Role
		}
		return ""
	}
	user, key := a.current(tx)
	if key.Deploys != "" && key.Deploys == env {
		return store.Read
	}
	return user.RoleIn(tx, env)
}

func (a *Actor) visibleEnvs(tx *store.Tx) (names []string) {
	user, _ := a.current(tx)
	for _, name := range store.Envs.Keys(tx, "") {
		if user.RoleIn(tx, name) != "" {
			names = append(names, name)
		}
	}
	return names
}

// needAdmin refuses all but server admins.
func (a *Actor) needAdmin(tx *store.Tx) error {
	if user, _ := a.current(tx); !user.Admin {
		return errors.New("only a server admin may do that; ask one")
	}
	a.rely(reliance{})
	return nil
}

// envIn returns an environment in which the actor has a role. One that the
// actor may not see reads exactly like one that does not exist.
func (a *Actor) envIn(tx *store.Tx, name string, need store.Role) (store.Env, error) {
	if a.infra {
		return a.infraIn(tx, name)
	}
	env, ok := store.Envs.Get(tx, name)
	a.about(envRef{text.Shorten(name, 60), env.ID})
	role := a.role(tx, name)
	if a.visit != nil && !role.Includes(need) {
		return store.Env{}, fmt.Errorf("only the admins of %s may do that; ask one of them", a.visit.env.Name)
	}
	if !ok || role == "" {
		return store.Env{}, fmt.Errorf("there is no environment %q%s; list yours with: ssh dodo env list",
			text.Shorten(name, 60), text.Suggest(name, a.visibleEnvs(tx)))
	}
	if !role.Includes(need) {
		return store.Env{}, fmt.Errorf("this needs %s access to %s, and you have %s; ask one of its admins to run: ssh dodo access grant %s %s %s",
			need, name, role, name, a.user.Name, need)
	}
	a.rely(reliance{env: refTo(env), role: need})
	return env, nil
}

// env is envIn in a transaction of its own.
func (a *Actor) env(name string, need store.Role) (env store.Env, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		env, err = a.envIn(tx, name, need)
		return err
	})
	return env, err
}

// viewEnv and updateEnv run fn in a transaction in which the actor has a role in an environment.
func (a *Actor) viewEnv(name string, need store.Role, fn func(*store.Tx, store.Env) error) error {
	return a.store.View(a.within(name, need, fn))
}

func (a *Actor) updateEnv(name string, need store.Role, fn func(*store.Tx, store.Env) error) error {
	return a.update(a.within(name, need, fn))
}

func (a *Actor) within(name string, need store.Role, fn func(*store.Tx, store.Env) error) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		env, err := a.envIn(tx, name, need)
		if err != nil {
			return err
		}
		return fn(tx, env)
	}
}
