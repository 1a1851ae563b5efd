package auth

import (
	"fmt"
	"slices"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
)

// giteaNames are the valid names that Gitea keeps for its own pages and users. Any environment may
// come to install it, and a member cannot be renamed.
var giteaNames = strings.Fields(`api assets attachments avatar avatars captcha explore ghost gitea-actions issues
	login metrics milestones notifications org pulls repo repo-avatars user v2`)

func checkUsable(name string) error {
	if slices.Contains(giteaNames, name) {
		return errs.Invalid.Errorf("the name %s is reserved, as Gitea cannot give it an account", name).
			Hint("choose another")
	}
	return nil
}

// isReserved reports whether apps may have an account of that name, which a newcomer would take over.
func isReserved(tx *store.Tx, env store.Env, name string) bool {
	_, inUse := Named(tx, env, name) // Save says so
	return !inUse && (name == "admin" || name == "root" || store.FormerMembers.Has(tx, env.Key(name)))
}

// mayClaim gives a reserved name to the SSH user who had it or, if nobody did, to an admin.
func mayClaim(tx *store.Tx, env store.Env, userName, name string) bool {
	user, _ := store.Users.Get(tx, userName)
	if former, ok := store.FormerMembers.Get(tx, env.Key(name)); ok {
		return former.User == userName && user.Created.Before(former.Removed)
	}
	return user.RoleIn(tx, env.Name) == store.Admin
}

// Readmit gives a new member the ID of the removed one who had their name, if any did, as apps find
// an account by that. It refuses a name or address that an app may hold under another ID, since the
// app would neither open that account nor make a second.
func Readmit(tx *store.Tx, env store.Env, member store.Member) (store.Member, error) {
	former, returns := store.FormerMembers.Get(tx, env.Key(member.Name))
	member.ID = former.ID
	sessions := AppSessions(tx, env)
	if len(sessions) == 0 {
		return member, nil
	}
	app := sessions[0].App
	refuse := func(what, name string) error {
		return errs.Conflict.
			Errorf("%s belonged to a removed member, whose account in %s would keep this one out", what, app).
			Hint("choose another, or delete the account %s there and add --new", name).
			PageHint("choose another, or delete the account %s there and tick “A new person”", name)
	}
	if returns && former.ID == "" {
		return member, refuse("the name "+member.Name, member.Name)
	}
	if returns || member.Email == "" {
		return member, nil
	}
	for key, other := range store.FormerMembers.Scan(tx, env.Key("")) {
		if other.Email == member.Email {
			return member, refuse("the address "+member.Email, strings.TrimPrefix(key, env.Key("")))
		}
	}
	return member, nil
}

// ForUser is OfUser, and makes the account if there is none. It never takes
// over a member of the same name, present or former, who may be someone else.
func ForUser(tx *store.Tx, env store.Env, user string) (store.Member, error) {
	if member, ok := OfUser(tx, env, user); ok {
		return member, nil
	}
	name := user
	for n := 2; ; n++ {
		_, taken := Named(tx, env, name)
		if !taken && checkUsable(name) == nil && (!isReserved(tx, env, name) || mayClaim(tx, env, user, name)) {
			member, err := Readmit(tx, env, store.Member{Name: name, User: user})
			if err == nil {
				return Save(tx, env, member)
			}
		}
		name = fmt.Sprintf("%.35s%d", user, n)
	}
}
