package provision

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/store"
	"dodo/store/util/text"
)

// Link works once.
type Link struct {
	// ID names it among the open links, and does not open it.
	ID      string    `json:"id"`
	URL     string    `json:"url"`
	Member  string    `json:"member"`
	Expires time.Time `json:"expires"`
	// Resets means that the member has a password, which the link replaces.
	Resets bool `json:"resets"`
	// Created means that the member is new, and Returns that apps take them for the removed one of that name.
	Created bool `json:"created"`
	Returns bool `json:"returns"`
	// Suggestion names a member whom a new one's name may have been meant for.
	Suggestion string `json:"-"`
}

// newLink stores a link that the user by has asked for.
func newLink(tx *store.Tx, env store.Env, by string, link store.Link, life time.Duration) (Link, error) {
	link.By, link.Expires = by, time.Now().UTC().Add(life)
	address, err := auth.NewLink(tx, env, link)
	return Link{
		ID: auth.LinkID(address), URL: address, Member: link.Member.Name, Expires: link.Expires,
		Resets: link.Member.Password != "" && !link.SignIn,
	}, err
}

// NewMember asks for a link. With no Name, whoever opens it chooses one.
type NewMember struct {
	Name, Email string
	Groups      []string
	Life        time.Duration
	// Fresh makes them a stranger to the apps, even with a removed member's name or address.
	Fresh bool
}

func (req NewMember) check(tx *store.Tx, env store.Env) error {
	if err := CheckEmail(req.Email); err != nil {
		return err
	}
	if err := checkLife(req.Life); err != nil {
		return err
	}
	return auth.CheckGroups(tx, env, req.Groups...)
}

// InviteMember makes a link at which a new member, or one who has forgotten theirs, sets a password.
func (a *Actor) InviteMember(envName string, req NewMember) (link Link, err error) {
	err = a.updateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		link, err = inviteMember(tx, env, a.user.Name, req)
		return err
	})
	return link, err
}

func inviteMember(tx *store.Tx, env store.Env, by string, req NewMember) (Link, error) {
	err := req.check(tx, env)
	if err != nil {
		return Link{}, err
	}
	member, exists := auth.Named(tx, env, req.Name)
	if exists && req.Fresh {
		return Link{}, fmt.Errorf("%s has a member %s already, so --new cannot make one; choose another name", env.Name, req.Name)
	}
	member.Name, member.Groups = req.Name, append(member.Groups, req.Groups...)
	member.Email = cmp.Or(strings.ToLower(req.Email), member.Email)
	if !exists && !req.Fresh {
		member, err = auth.Readmit(tx, env, member)
		if err != nil {
			return Link{}, err
		}
	}
	others, hadID := auth.Names(tx, env), member.ID != ""
	if req.Name != "" {
		member, err = auth.Save(tx, env, member)
		if err != nil {
			return Link{}, err
		}
	}
	link, err := newLink(tx, env, by, store.Link{Member: member}, cmp.Or(req.Life, auth.LinkLife))
	if !exists && req.Name != "" {
		link.Created, link.Returns, link.Suggestion = true, hadID, text.Suggest(req.Name, others)
	}
	return link, err
}

// ResetMember makes a link at which a member who exists sets a new password.
func (a *Actor) ResetMember(envName, name string, life time.Duration) (link Link, err error) {
	err = a.updateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		if _, err := auth.Find(tx, env, name); err != nil {
			return err
		}
		link, err = inviteMember(tx, env, a.user.Name, NewMember{Name: name, Life: life})
		return err
	})
	return link, err
}

// Login makes a link that signs the actor in to an environment's portal.
func (a *Actor) Login(envName string) (link Link, err error) {
	err = a.updateEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		member, err := auth.ForUser(tx, env, a.user.Name)
		if err != nil {
			return err
		}
		link, err = newLink(tx, env, a.user.Name, store.Link{Member: member, SignIn: true}, auth.SignInLife)
		return err
	})
	return link, err
}

// OpenLink is a link that has been made and not used. Its address is not kept.
type OpenLink struct {
	ID string `json:"id"`
	// Kind is invitation, reset or login.
	Kind string `json:"kind"`
	// Member is empty if whoever opens it chooses a name.
	Member  string    `json:"member"`
	Groups  []string  `json:"groups"`
	By      string    `json:"by"`
	Expires time.Time `json:"expires"`
}

func openLinkViews(links []auth.OpenLink) (views []OpenLink) {
	for _, link := range links {
		kind := "invitation"
		if link.SignIn {
			kind = "login"
		} else if link.Member.Password != "" {
			kind = "reset"
		}
		groups := append([]string{}, link.Member.Groups...)
		views = append(views, OpenLink{link.ID, kind, link.Member.Name, groups, link.By, link.Expires})
	}
	return views
}

// MemberLinks lists an environment's open links.
func (a *Actor) MemberLinks(envName string) (list []OpenLink, err error) {
	err = a.viewEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		list = openLinkViews(auth.Links(tx, env))
		return nil
	})
	return list, err
}

// WithdrawLinks ends a link, given by its ID or its address, or all those of a member by name.
func (a *Actor) WithdrawLinks(envName, which string) (list []OpenLink, err error) {
	if strings.Contains(which, "/") {
		which = auth.LinkID(which)
	}
	// It may be a link's bare token, so only what it has matched goes into the audit log.
	a.caller.Action = a.caller.Command + " " + text.Shorten(envName, 60)
	err = a.updateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		list = openLinkViews(auth.WithdrawLinks(tx, env, which))
		if len(list) == 0 {
			return fmt.Errorf("%s has no open link with that id, address or member; list them with: ssh dodo member links %[1]s", env.Name)
		}
		a.caller.Action += " " + which
		return nil
	})
	return list, err
}
