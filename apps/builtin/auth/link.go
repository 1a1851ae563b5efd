package auth

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"dodo/store"
	"dodo/store/util/errs"
)

const (
	// LinkLife leaves time for a message to be read, or a domain to be delegated.
	LinkLife = 7 * 24 * time.Hour
	// SignInLife is short, as that link is opened straight from the terminal.
	SignInLife = 10 * time.Minute
	maxLinks   = 2 * maxMembers
	// linkIDLength is how much of a token's digest names its link.
	linkIDLength = 8
)

// errNoLink does not say which of these it is.
var errNoLink = errs.NotFound.Errorf("this link has been used or withdrawn, has expired, or is not complete").
	Hint("ask for a new one")

// NewLink stores a link, in place of an earlier one like it, and returns its address.
func NewLink(tx *store.Tx, env store.Env, link store.Link) (string, error) {
	store.Links.DeleteWhere(tx, env.Key(""), func(l store.Link) bool {
		return isPast(l.Expires) || l.SignIn == link.SignIn && isFor(l, link.Member)
	})
	if len(store.Links.Keys(tx, env.Key(""))) >= maxLinks {
		return "", errs.Limit.Errorf("an environment may have %d open links at most", maxLinks).
			Hint("wait for some to be used or to expire")
	}
	token, page := newToken(), "welcome"
	if link.SignIn {
		page = "login"
	}
	link.Member.Password = ""
	store.Links.Put(tx, env.Key(digest(token)), link)
	return fmt.Sprintf("https://%s/%s/%s", env.Portal(), page, token), nil
}

func isFor(l store.Link, m store.Member) bool {
	return m.ID != "" && l.Member.ID == m.ID || m.User != "" && l.Member.User == m.User
}

// ReadLink returns a link, with its member as they are now, and leaves it open.
// It lasts only as long as its maker could make it again.
func ReadLink(tx *store.Tx, env store.Env, token string) (store.Link, error) {
	return readLink(tx, env, env.Key(digest(strings.ToLower(token))))
}

func readLink(tx *store.Tx, env store.Env, key string) (store.Link, error) {
	link, ok := store.Links.Get(tx, key)
	need := store.Admin
	if link.SignIn {
		need = store.Read
	}
	if !ok || isPast(link.Expires) || !roleOfMaker(tx, env, link).Includes(need) {
		return link, errNoLink
	}
	if link.Member.ID != "" {
		link.Member, ok = store.Members.Get(tx, env.Key(link.Member.ID))
		if !ok {
			return link, errNoLink
		}
		return link, nil
	}
	if member, ok := OfUser(tx, env, link.Member.User); ok {
		if member.Email == "" {
			member.Email = link.Member.Email
		}
		link.Member = member
	}
	return link, nil
}

func roleOfMaker(tx *store.Tx, env store.Env, link store.Link) store.Role {
	if link.ByMember != "" {
		maker, _ := Identify(tx, env, link.ByMember)
		return maker.Role
	}
	maker, _ := store.Users.Get(tx, link.By)
	return maker.RoleIn(tx, env.Name)
}

// UseLink spends a link. Unless it only signs in, it gives its member a
// password's hash and, if they are new, a name.
func UseLink(tx *store.Tx, env store.Env, token, name, hash string) (store.Member, error) {
	link, err := ReadLink(tx, env, token)
	store.Links.Delete(tx, env.Key(digest(strings.ToLower(token))))
	member := link.Member
	if err != nil {
		return member, err
	}
	if link.SignIn {
		return member, nil
	}
	member.Password = hash
	if member.ID == "" {
		member.Name = strings.ToLower(strings.TrimSpace(name))
		if member.Name != link.Member.Name && isReserved(tx, env, member.Name) {
			return member, errs.Denied.Errorf("only an admin can give out the name %s", member.Name).
				Hint("choose another")
		}
	}
	member, err = Save(tx, env, member)
	if err != nil {
		return member, err
	}
	if link.DropsFactors {
		dropFactors(tx, env, member.ID)
	}
	lockOut(tx, env, member, "")
	return member, nil
}

// OpenLink is a link that works, with its member as they are now.
type OpenLink struct {
	store.Link
	// ID names the link, and does not open it.
	ID  string
	key string
}

// LinkID returns the ID of the link at an address.
func LinkID(address string) string { return digest(strings.ToLower(path.Base(address)))[:linkIDLength] }

// Links lists an environment's open links, the first to expire first.
func Links(tx *store.Tx, env store.Env) (list []OpenLink) {
	for _, key := range store.Links.Keys(tx, env.Key("")) {
		link, err := readLink(tx, env, key)
		if err == nil {
			list = append(list, OpenLink{link, strings.TrimPrefix(key, env.Key(""))[:linkIDLength], key})
		}
	}
	slices.SortFunc(list, func(a, b OpenLink) int { return a.Expires.Compare(b.Expires) })
	return list
}

// DropDeadLinks deletes those that no longer work, so that they do not come back if their maker's rights do.
func DropDeadLinks(tx *store.Tx, env store.Env) {
	for _, key := range store.Links.Keys(tx, env.Key("")) {
		if _, err := readLink(tx, env, key); err != nil {
			store.Links.Delete(tx, key)
		}
	}
}

// WithdrawLinks ends the link with an ID, or all those of a member by name, and returns them.
func WithdrawLinks(tx *store.Tx, env store.Env, which string) (ended []OpenLink) {
	for _, link := range Links(tx, env) {
		if link.ID == which || which != "" && link.Member.Name == which {
			store.Links.Delete(tx, link.key)
			ended = append(ended, link)
		}
	}
	return ended
}
