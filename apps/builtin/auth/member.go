package auth

import (
	"cmp"
	"slices"
	"time"

	"dodo/apps"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Admins is the group that every environment has. Its members administer the
// environment in the portal, and are the admins of apps that honour it.
const Admins = "admins"

// Limits of one environment.
const (
	maxMembers = 1000
	maxGroups  = 100
)

// Identity is a member, with what follows from the role of their SSH user.
type Identity struct {
	store.Member
	// Role is what they may do beyond opening apps; mostly nothing.
	Role store.Role
}

// Identify returns a member by ID.
func Identify(tx *store.Tx, env store.Env, id string) (Identity, bool) {
	member, ok := store.Members.Get(tx, env.Key(id))
	return identityOf(tx, env, member), ok
}

// IdentifyUser does the same for an SSH user. One with no account is in no group, but may be an admin.
func IdentifyUser(tx *store.Tx, env store.Env, user string) Identity {
	member, _ := OfUser(tx, env, user)
	member.User = user
	return identityOf(tx, env, member)
}

func identityOf(tx *store.Tx, env store.Env, member store.Member) Identity {
	who := Identity{Member: member}
	if user, ok := store.Users.Get(tx, member.User); ok {
		who.Role = user.RoleIn(tx, env.Name)
	}
	if slices.Contains(who.Groups, Admins) {
		who.Role = store.Admin
	} else if who.Role == store.Admin {
		who.Groups = append([]string{Admins}, who.Groups...)
	}
	return who
}

// MayOpen reports whether an app's groups admit the member.
func (who Identity) MayOpen(access store.Access) bool {
	isListed := func(group string) bool { return slices.Contains(access.Groups, group) }
	return len(access.Groups) == 0 || slices.ContainsFunc(who.Groups, isListed)
}

// Address is the member's email address. Many apps need one, so there always is.
func (who Identity) Address(env store.Env) string { return cmp.Or(who.Email, who.Name+"@"+env.Domain) }

// Members lists an environment's, by name.
func Members(tx *store.Tx, env store.Env) (list []Identity) {
	for _, member := range store.Members.List(tx, env.Key("")) {
		list = append(list, identityOf(tx, env, member))
	}
	slices.SortFunc(list, func(a, b Identity) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

func memberWhere(tx *store.Tx, env store.Env, chosen func(store.Member) bool) (store.Member, bool) {
	for _, member := range store.Members.Scan(tx, env.Key("")) {
		if chosen(member) {
			return member, true
		}
	}
	return store.Member{}, false
}

// Named returns a member by name.
func Named(tx *store.Tx, env store.Env, name string) (store.Member, bool) {
	return memberWhere(tx, env, func(m store.Member) bool { return m.Name == name })
}

// Find is Named, with an error that helps.
func Find(tx *store.Tx, env store.Env, name string) (store.Member, error) {
	if member, ok := Named(tx, env, name); ok {
		return member, nil
	}
	suggestion := text.Suggest(name, Names(tx, env))
	return store.Member{}, errs.NotFound.Errorf("%s has no member %q%s", env.Name, text.Shorten(name, 60), suggestion).
		Hint("list them with: ssh dodo member list %s", env.Name)
}

// Names lists those of an environment's members.
func Names(tx *store.Tx, env store.Env) (names []string) {
	for _, member := range store.Members.Scan(tx, env.Key("")) {
		names = append(names, member.Name)
	}
	slices.Sort(names)
	return names
}

// OfUser returns the member that is an SSH user's account.
func OfUser(tx *store.Tx, env store.Env, user string) (store.Member, bool) {
	return memberWhere(tx, env, func(m store.Member) bool { return m.User == user && user != "" })
}

// Save stores a member. A new one gets an ID, unless Readmit has given them one.
func Save(tx *store.Tx, env store.Env, member store.Member) (store.Member, error) {
	if err := apps.CheckName("member", member.Name); err != nil {
		return member, err
	}
	address := Identity{Member: member}.Address(env)
	// Apps tell people apart by either.
	other, taken := memberWhere(tx, env, func(m store.Member) bool {
		return m.ID != member.ID && (m.Name == member.Name || Identity{Member: m}.Address(env) == address)
	})
	if taken && other.Name == member.Name {
		return member, errs.Exists.Errorf("the name %s is taken", member.Name).Hint("choose another")
	}
	if taken {
		return member, errs.Exists.Errorf("another member has the address %s", address).Hint("give a different one")
	}
	if !store.Members.Has(tx, env.Key(member.ID)) {
		if err := checkUsable(member.Name); err != nil {
			return member, err
		}
		if len(store.Members.Keys(tx, env.Key(""))) >= maxMembers {
			return member, errs.Limit.Errorf("an environment may have %d members at most", maxMembers).
				Hint("remove some first")
		}
		member.ID, member.Created = cmp.Or(member.ID, newToken()), time.Now().UTC()
		store.FormerMembers.Delete(tx, env.Key(member.Name))
	}
	member.Groups = slices.Compact(slices.Sorted(slices.Values(member.Groups)))
	store.Members.Put(tx, env.Key(member.ID), member)
	return member, nil
}

// Remove deletes a member, with every link, session and token of theirs.
func Remove(tx *store.Tx, env store.Env, member store.Member) {
	store.Members.Delete(tx, env.Key(member.ID))
	store.Links.DeleteWhere(tx, env.Key(""), func(l store.Link) bool { return l.ByMember == member.ID })
	former := store.FormerMember{ID: member.ID, Email: member.Email, User: member.User, Removed: time.Now().UTC()}
	store.FormerMembers.Put(tx, env.Key(member.Name), former)
	dropFactors(tx, env, member.ID)
	lockOut(tx, env, member, "")
}
