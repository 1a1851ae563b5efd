package people

import (
	"slices"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/provision/authz"
	"dodo/store"
	"dodo/store/util/errs"
)

// Group is some of an environment's members, and the apps that admit them.
type Group struct {
	Name    string   `json:"name"`
	Members []string `json:"members"`
	Apps    []string `json:"apps"`
}

func groupView(tx *store.Tx, env store.Env, name string) Group {
	g := Group{Name: name, Members: []string{}, Apps: []string{}}
	for _, who := range auth.Members(tx, env) {
		if slices.Contains(who.Groups, name) {
			g.Members = append(g.Members, who.Name)
		}
	}
	for _, app := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		if slices.Contains(app.Applied.Access.Groups, name) || slices.Contains(app.Desired.Access.Groups, name) {
			g.Apps = append(g.Apps, app.Name)
		}
	}
	return g
}

// Groups lists an environment's.
func (s *Service) Groups(actor *authz.Actor, envName string) (list []Group, err error) {
	err = actor.ViewEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		for _, name := range auth.Groups(tx, env) {
			list = append(list, groupView(tx, env, name))
		}
		return nil
	})
	return list, err
}

func (s *Service) changeGroup(
	actor *authz.Actor, envName, name string, edit func(*store.Tx, store.Env) error,
) (view Group, err error) {
	err = actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		if err := edit(tx, env); err != nil {
			return err
		}
		view = groupView(tx, env, name)
		s.Rights.RecheckAfter(tx)
		return nil
	})
	return view, err
}

// CreateGroup adds an empty group.
func (s *Service) CreateGroup(actor *authz.Actor, envName, name string) (Group, error) {
	return s.changeGroup(actor, envName, name, func(tx *store.Tx, env store.Env) error {
		return auth.CreateGroup(tx, env, name)
	})
}

// SetInGroup puts members into a group, or takes them out.
func (s *Service) SetInGroup(actor *authz.Actor, envName, name string, members []string, in bool) (Group, error) {
	actor.Describe(append([]string{actor.Caller().Command, envName, name}, members...)...)
	return s.changeGroup(actor, envName, name, func(tx *store.Tx, env store.Env) error {
		if err := auth.CheckGroups(tx, env, name); err != nil {
			return err
		}
		for _, member := range members {
			if err := setInGroup(tx, env, name, member, in); err != nil {
				return err
			}
		}
		return nil
	})
}

// SetGroups makes a member join some groups and leave others, all at once.
func (s *Service) SetGroups(actor *authz.Actor, envName, name string, join, leave []string) error {
	return actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		if err := auth.CheckGroups(tx, env, join...); err != nil {
			return err
		}
		for _, group := range slices.Concat(join, leave) {
			if err := setInGroup(tx, env, group, name, slices.Contains(join, group)); err != nil {
				return err
			}
		}
		if actor.IsMember() && !actor.Role(tx, envName).Includes(store.Admin) {
			return errs.Conflict.Errorf("you cannot take yourself out of admins").Hint("ask another admin")
		}
		s.Rights.RecheckAfter(tx)
		return nil
	})
}

func setInGroup(tx *store.Tx, env store.Env, group, name string, in bool) error {
	member, err := auth.Find(tx, env, name)
	if err != nil {
		return err
	}
	auth.Leave(&member, group)
	if in {
		member.Groups = append(member.Groups, group)
	}
	if _, err := auth.Save(tx, env, member); err != nil {
		return err
	}
	if group == auth.Admins && !in {
		auth.DropDeadLinks(tx, env)
	}
	if who, _ := auth.Identify(tx, env, member.ID); !in && slices.Contains(who.Groups, group) {
		return errs.Conflict.Errorf("%s is in %s as an admin of %s", who.Name, group, env.Name).
			Hint("change that with: ssh dodo access grant %s %s write", env.Name, who.User).
			PageHint("that comes with their SSH access, and can be changed only there")
	}
	return nil
}

// DeleteGroup removes a group that no app names.
func (s *Service) DeleteGroup(actor *authz.Actor, envName, name string) (Group, error) {
	return s.changeGroup(actor, envName, name, func(tx *store.Tx, env store.Env) error {
		if name == auth.Admins {
			return errs.Conflict.Errorf("every environment has the group admins").
				Hint("name the members to take out of it")
		}
		if users := groupView(tx, env, name).Apps; len(users) > 0 {
			return errs.Conflict.Errorf("the group %s decides who opens %s", name, strings.Join(users, " and ")).
				Hint("change that first, with --group in: ssh dodo app update %s %s", envName, users[0]).
				PageHint("take it off in the settings of %s first", users[0])
		}
		if err := auth.CheckGroups(tx, env, name); err != nil {
			return err
		}
		auth.DeleteGroup(tx, env, name)
		return nil
	})
}
