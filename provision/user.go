package provision

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/text"
)

// JoinUser is the SSH user name under which an invitation is redeemed.
const JoinUser = "join"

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
		Name: user.Name, Admin: user.Admin, Keys: len(keysOf(tx, user.Name)), Owns: append([]string{}, ownedBy(tx, user.Name)...),
		Envs: user.Envs, Domains: append([]string{}, user.Domains...), Created: user.Created,
	}
}

func ownedBy(tx *store.Tx, user string) (names []string) {
	// An owner always has a grant, and those are far cheaper to go through.
	for _, key := range store.Grants.Keys(tx, "") {
		if name, ok := strings.CutSuffix(key, store.Key("", user)); ok {
			if env, _ := store.Envs.Get(tx, name); env.Owner == user {
				names = append(names, name)
			}
		}
	}
	return names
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
		user.Domains, err = normalizeDomains(*s.Domains)
	}
	return err
}

func normalizeDomains(typed []string) (domains []string, err error) {
	for _, one := range slices.DeleteFunc(slices.Clone(typed), func(s string) bool { return s == "" }) {
		if one, err = normalizeDomain(one); err != nil {
			return nil, err
		}
		domains = append(domains, one)
	}
	return domains, nil
}

func newUser(tx *store.Tx, name string) (store.User, error) {
	if err := apps.CheckName("user", name); err != nil {
		return store.User{}, err
	}
	if store.Users.Has(tx, name) || name == JoinUser || name == systemUser || name == FirstAdmin {
		return store.User{}, fmt.Errorf("the user name %s is taken; choose another", name)
	}
	return store.User{Name: name, Created: time.Now().UTC()}, nil
}

// findUser suggests a name only to server admins, as nobody else may list the users.
func (a *Actor) findUser(tx *store.Tx, name string) (store.User, error) {
	user, ok := store.Users.Get(tx, name)
	if ok {
		return user, nil
	}
	var others []string
	if me, _ := a.current(tx); me.Admin {
		others = store.Users.Keys(tx, "")
	}
	return user, noSuchUser(name, others)
}

func noSuchUser(name string, others []string) error {
	return fmt.Errorf("there is no user %q%s; bring in someone new with: ssh dodo invite create", text.Shorten(name, 60), text.Suggest(name, others))
}

// CreateUser adds a user with no keys, who may own one environment unless settings say otherwise.
func (a *Actor) CreateUser(name string, settings UserSettings) (view User, err error) {
	err = a.update(func(tx *store.Tx) error {
		if err := a.needAdmin(tx); err != nil {
			return err
		}
		user, err := newUser(tx, name)
		if user.Envs = 1; err == nil {
			err = settings.apply(&user)
		}
		if err == nil {
			store.Users.Put(tx, name, user)
			view = userView(tx, user)
		}
		return err
	})
	return view, err
}

// Users lists all users.
func (a *Actor) Users() (list []User, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		if err := a.needAdmin(tx); err != nil {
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
func (a *Actor) changeUser(name string, change func(*store.Tx, store.User) error) (demotedIn []string, err error) {
	err = a.update(func(tx *store.Tx) error {
		if err := a.needAdmin(tx); err != nil {
			return err
		}
		user, err := a.findUser(tx, name)
		if err != nil {
			return err
		}
		envs, before := store.Envs.List(tx, ""), map[string]store.Role{}
		for _, env := range envs {
			before[env.Name] = user.RoleIn(tx, env.Name)
		}
		if err := change(tx, user); err != nil {
			return err
		}
		if !adminCanSignIn(tx) {
			return errors.New("that would remove the last admin who has a key; first make another with: ssh dodo user set NAME --admin")
		}
		user, _ = store.Users.Get(tx, name)
		for _, env := range envs {
			role := user.RoleIn(tx, env.Name)
			if role == before[env.Name] {
				continue
			}
			if _, hasAccount := auth.OfUser(tx, env, name); hasAccount && role != store.Admin {
				demotedIn = append(demotedIn, env.Name)
			}
			a.followAccess(tx, env, name)
		}
		a.rightsChanged(tx)
		return nil
	})
	return demotedIn, err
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
func (a *Actor) SetUser(name string, settings UserSettings) (view User, err error) {
	demotedIn, err := a.changeUser(name, func(tx *store.Tx, user store.User) error {
		err := settings.apply(&user)
		store.Users.Put(tx, name, user)
		view = userView(tx, user)
		return err
	})
	view.DemotedIn = demotedIn
	return view, err
}

// DeleteUser removes a user with their keys, grants and invitations. Their
// environments go on running, and pass to the actor.
func (a *Actor) DeleteUser(name string) (view User, err error) {
	demotedIn, err := a.changeUser(name, func(tx *store.Tx, user store.User) error {
		view = userView(tx, user)
		for _, key := range keysOf(tx, name) {
			store.Keys.Delete(tx, key.Fingerprint)
		}
		if name == a.user.Name && len(view.Owns) > 0 && adminCanSignIn(tx) {
			return fmt.Errorf("you own %s; first pass each on with: ssh dodo env set ENV --owner USER", strings.Join(view.Owns, ", "))
		}
		for _, env := range view.Owns {
			setOwner(tx, env, a.user.Name)
		}
		for _, env := range store.Envs.Keys(tx, "") {
			store.Grants.Delete(tx, store.Key(env, name))
		}
		store.Invites.DeleteWhere(tx, "", func(invite store.Invite) bool { return invite.By == name })
		store.Users.Delete(tx, name)
		return nil
	})
	view.DemotedIn = demotedIn
	return view, err
}

func setOwner(tx *store.Tx, env, user string) {
	store.Envs.Edit(tx, env, func(env *store.Env) { env.Owner = user })
	store.Grants.Put(tx, store.Key(env, user), store.Admin)
}

// mayCreate checks a new environment against its creator's allowance.
func (a *Actor) mayCreate(tx *store.Tx, env store.Env) error {
	user, _ := a.current(tx)
	if env.Owner != user.Name {
		if err := a.needAdmin(tx); err != nil {
			return err
		}
	}
	if _, err := a.findUser(tx, env.Owner); err != nil || user.Admin {
		return err
	}
	if owned := len(ownedBy(tx, user.Name)); owned >= user.Envs {
		return fmt.Errorf("you may own %s, and you own %d; a server admin can allow more with: ssh dodo user set %s --envs %d",
			text.Count(user.Envs, "environment"), owned, user.Name, owned+1)
	}
	return a.mayUseDomain(user, env.Domain)
}

func (s *Service) mayUseDomain(user store.User, domain string) error {
	if user.Admin || isInside(domain, s.config.BaseDomain) ||
		slices.ContainsFunc(user.Domains, func(allowed string) bool { return domain == allowed || isInside(domain, allowed) }) {
		return nil
	}
	return fmt.Errorf("the domain %s is not under %s, so it needs a server admin's consent: ssh dodo user set %s --domain %s",
		domain, s.config.BaseDomain, user.Name, strings.Join(append(user.Domains, domain), " --domain "))
}
