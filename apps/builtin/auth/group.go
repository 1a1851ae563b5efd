package auth

import (
	"fmt"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/store"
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
			return fmt.Errorf("%s has no group %q%s; make it with: ssh dodo group create %[1]s %[2]s", env.Name, text.Shorten(name, 60), text.Suggest(name, all))
		}
	}
	return nil
}

// CreateGroup adds an empty group.
func CreateGroup(tx *store.Tx, env store.Env, name string) error {
	switch all := Groups(tx, env); {
	case slices.Contains(all, name):
		return fmt.Errorf("%s has a group %s already; add to it with: ssh dodo group add %[1]s %[2]s MEMBER", env.Name, name)
	case name == "none":
		return fmt.Errorf("--group none means no group; choose another name")
	case len(all) >= maxGroups:
		return fmt.Errorf("an environment may have %d groups at most; remove some first", maxGroups)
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
