package auth

import (
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Groups lists the names of an environment's groups.
func Groups(tx *store.Tx, env store.Env) []string {
	names := []string{Admins}
	for _, key := range store.Groups.Keys(tx, env.Key("")) {
		names = append(names, strings.TrimPrefix(key, env.Key("")))
	}
	return names
}

// CheckGroups refuses a group that does not exist.
func CheckGroups(tx *store.Tx, env store.Env, names ...string) error {
	all := Groups(tx, env)
	for _, name := range names {
		if !slices.Contains(all, name) {
			return errs.NotFound.
				Errorf("%s has no group %q%s", env.Name, text.Shorten(name, 60), text.Suggest(name, all)).
				Hint("make it with: ssh dodo group create %s %s", env.Name, text.Shorten(name, 60))
		}
	}
	return nil
}

// CreateGroup adds an empty group.
func CreateGroup(tx *store.Tx, env store.Env, name string) error {
	switch all := Groups(tx, env); {
	case slices.Contains(all, name):
		return errs.Exists.Errorf("%s has a group %s already", env.Name, name).
			Hint("add to it with: ssh dodo group add %s %s MEMBER", env.Name, name)
	case name == "none":
		return errs.Invalid.Errorf("none stands for no group").Hint("choose another name")
	case len(all) >= maxGroups:
		return errs.Limit.Errorf("an environment may have %d groups at most", maxGroups).Hint("remove some first")
	}
	store.Groups.Put(tx, env.Key(name), true)
	return apps.CheckName("group", name)
}

// DeleteGroup removes a group, also from members and from open links.
func DeleteGroup(tx *store.Tx, env store.Env, name string) {
	store.Groups.Delete(tx, env.Key(name))
	for _, key := range store.Members.Keys(tx, env.Key("")) {
		store.Members.Edit(tx, key, func(m *store.Member) { Leave(m, name) })
	}
	for _, key := range store.Links.Keys(tx, env.Key("")) {
		store.Links.Edit(tx, key, func(l *store.Link) { Leave(&l.Member, name) })
	}
}

// Leave takes a member out of a group.
func Leave(member *store.Member, group string) {
	member.Groups = slices.DeleteFunc(member.Groups, func(other string) bool { return other == group })
}
