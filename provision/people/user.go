package people

import (
	"strings"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/provision/domains"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// User is a user as server admins see them.
type User struct {
	Name    string    `json:"name"`
	Admin   bool      `json:"admin"`
	Keys    int       `json:"keys"`
	Owns    []string  `json:"owns"`
	Envs    int       `json:"envs"`
	Domains []string  `json:"domains"`
	Created time.Time `json:"created"`
	// DemotedIn are the environments in which a change has just lowered the role of the user's account, or removed it.
	DemotedIn []string `json:"-"`
}

func userView(tx *store.Tx, user store.User) User {
	return User{
		Name: user.Name, Admin: user.Admin, Keys: len(keysOf(tx, user.Name)), Envs: user.Envs, Created: user.Created,
		Owns: append([]string{}, OwnedBy(tx, user.Name)...), Domains: append([]string{}, user.Domains...),
	}
}

// UserSettings are changes to a user. What is nil stays as it is.
type UserSettings struct {
	Admin   *bool
	Envs    *int
	Domains *[]string
}

func (s UserSettings) apply(user *store.User) (err error) {
	if s.Admin != nil {
		user.Admin = *s.Admin
	}
	if s.Envs != nil {
		user.Envs = *s.Envs
	}
	if s.Domains != nil {
		user.Domains, err = domains.NormalizeAll(*s.Domains)
	}
	return err
}

func newUser(tx *store.Tx, name string) (store.User, error) {
	if err := apps.CheckName("user", name); err != nil {
		return store.User{}, err
	}
	if store.Users.Has(tx, name) || name == JoinUser || name == audit.SystemUser || name == FirstAdmin {
		return store.User{}, errs.Exists.Errorf("the user name %s is taken", name).Hint("choose another")
	}
	return store.User{Name: name, Created: time.Now().UTC()}, nil
}

// FindUser suggests a name only to server admins, as nobody else may list the users.
func FindUser(tx *store.Tx, actor *authz.Actor, name string) (store.User, error) {
	user, ok := store.Users.Get(tx, name)
	if ok {
		return user, nil
	}
	var others []string
	if actor.User(tx).Admin {
		others = store.Users.Keys(tx, "")
	}
	return user, noSuchUser(name, others)
}

func noSuchUser(name string, others []string) error {
	return errs.NotFound.Errorf("there is no user %q%s", text.Shorten(name, 60), text.Suggest(name, others)).
		Hint("bring in someone new with: ssh dodo invite create")
}

// CreateUser adds a user with no keys, who may own one environment unless settings say otherwise.
func (s *Service) CreateUser(actor *authz.Actor, name string, settings UserSettings) (view User, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		if err := actor.NeedAdminIn(tx); err != nil {
			return err
		}
		user, err := newUser(tx, name)
		if err != nil {
			return err
		}
		user.Envs = 1
		if err := settings.apply(&user); err != nil {
			return err
		}
		store.Users.Put(tx, name, user)
		view = userView(tx, user)
		return nil
	})
	return view, err
}

// Users lists all users.
func (s *Service) Users(actor *authz.Actor) (list []User, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		if err := actor.NeedAdminIn(tx); err != nil {
			return err
		}
		for _, user := range store.Users.List(tx, "") {
			list = append(list, userView(tx, user))
		}
		return nil
	})
	return list, err
}

// changeUser returns what User.DemotedIn holds.
func (s *Service) changeUser(
	actor *authz.Actor, name string, edit func(*store.Tx, store.User) error,
) (demotedIn []string, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		if err := actor.NeedAdminIn(tx); err != nil {
			return err
		}
		user, err := FindUser(tx, actor, name)
		if err != nil {
			return err
		}
		before := map[string]store.Role{}
		for _, env := range store.Envs.Keys(tx, "") {
			before[env] = user.RoleIn(tx, env)
		}
		if err := edit(tx, user); err != nil {
			return err
		}
		if !adminCanSignIn(tx) {
			return errs.Conflict.Errorf("that would remove the last admin who has a key").
				Hint("first make another with: ssh dodo user set NAME --admin")
		}
		demotedIn = s.followRoles(tx, name, before)
		s.Rights.RecheckAfter(tx)
		return nil
	})
	return demotedIn, err
}

// followRoles drops what a user may no longer have, in each environment where their role is not as it was.
func (s *Service) followRoles(tx *store.Tx, name string, before map[string]store.Role) (demotedIn []string) {
	user, _ := store.Users.Get(tx, name)
	for _, envName := range store.Envs.Keys(tx, "") {
		role := user.RoleIn(tx, envName)
		if role == before[envName] {
			continue
		}
		env, _ := store.Envs.Get(tx, envName)
		if _, hasAccount := auth.OfUser(tx, env, name); hasAccount && role != store.Admin {
			demotedIn = append(demotedIn, env.Name)
		}
		s.dropLostAccess(tx, env, name)
	}
	return demotedIn
}

func adminCanSignIn(tx *store.Tx) bool {
	for _, key := range store.Keys.Scan(tx, "") {
		if user, _ := store.Users.Get(tx, key.User); user.Admin {
			return true
		}
	}
	return false
}

// SetUser changes what a user may do.
func (s *Service) SetUser(actor *authz.Actor, name string, settings UserSettings) (view User, err error) {
	demotedIn, err := s.changeUser(actor, name, func(tx *store.Tx, user store.User) error {
		if err := settings.apply(&user); err != nil {
			return err
		}
		store.Users.Put(tx, name, user)
		view = userView(tx, user)
		return nil
	})
	view.DemotedIn = demotedIn
	return view, err
}

// DeleteUser removes a user with their keys, grants and invitations. Their environments go on running, and pass to
// the actor.
func (s *Service) DeleteUser(actor *authz.Actor, name string) (view User, err error) {
	demotedIn, err := s.changeUser(actor, name, func(tx *store.Tx, user store.User) error {
		view = userView(tx, user)
		for _, key := range keysOf(tx, name) {
			store.Keys.Delete(tx, key.Fingerprint)
		}
		if name == actor.Name() && len(view.Owns) > 0 && adminCanSignIn(tx) {
			return errs.Conflict.Errorf("you own %s", strings.Join(view.Owns, ", ")).
				Hint("first pass each on with: ssh dodo env set ENV --owner USER")
		}
		for _, env := range view.Owns {
			SetOwner(tx, env, actor.Name())
		}
		for _, env := range store.GrantedEnvs(tx, name) {
			store.Grants.Delete(tx, store.Key(env, name))
		}
		deleteAppGrants(tx, appGrantsOf(tx, "", name))
		store.Invites.DeleteWhere(tx, "", func(invite store.Invite) bool { return invite.By == name })
		store.Users.Delete(tx, name)
		return nil
	})
	view.DemotedIn = demotedIn
	return view, err
}
