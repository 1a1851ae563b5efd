package people

import (
	"cmp"
	"strings"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/provision/authz"
	"dodo/provision/domains"
	"dodo/store"
	"dodo/store/util/errs"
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
	if err != nil {
		return Link{}, err
	}
	return Link{
		ID: auth.LinkID(address), URL: address, Member: link.Member.Name, Expires: link.Expires,
		Resets: link.Member.Password != "" && !link.SignIn,
	}, nil
}

// WelcomeOwner returns the address at which the owner of a new environment sets a password.
func WelcomeOwner(tx *store.Tx, env store.Env, email string) (string, error) {
	owner := store.Member{Name: env.Owner, User: env.Owner, Email: strings.ToLower(email)}
	link, err := newLink(tx, env, env.Owner, store.Link{Member: owner}, auth.LinkLife)
	return link.URL, err
}

// NewMember asks for a link. With no Name, whoever opens it chooses one.
type NewMember struct {
	Name, Email string
	Groups      []string
	Life        time.Duration
	// Fresh makes them unknown to the apps, even with a removed member's name or address.
	Fresh bool
	// dropsFactors is for a reset.
	dropsFactors bool
}

func (req NewMember) check(tx *store.Tx, env store.Env) error {
	if err := domains.CheckEmail(req.Email); err != nil {
		return err
	}
	if err := checkLife(req.Life); err != nil {
		return err
	}
	return auth.CheckGroups(tx, env, req.Groups...)
}

// InviteMember makes a link at which a new member, or one who has forgotten theirs, sets a password.
func (s *Service) InviteMember(actor *authz.Actor, envName string, req NewMember) (link Link, err error) {
	err = actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		link, err = inviteMember(tx, env, actor, req)
		return err
	})
	return link, err
}

func inviteMember(tx *store.Tx, env store.Env, by *authz.Actor, req NewMember) (Link, error) {
	err := req.check(tx, env)
	if err != nil {
		return Link{}, err
	}
	member, exists := auth.Named(tx, env, req.Name)
	if exists && req.Fresh {
		return Link{}, errs.Exists.Errorf("%s has a member %s already, so --new cannot make one", env.Name, req.Name).
			Hint("choose another name")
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
	stored := store.Link{Member: member, DropsFactors: req.dropsFactors, ByMember: by.MemberID(tx)}
	link, err := newLink(tx, env, by.Name(), stored, cmp.Or(req.Life, auth.LinkLife))
	if err != nil {
		return Link{}, err
	}
	if !exists && req.Name != "" {
		link.Created, link.Returns, link.Suggestion = true, hadID, text.Suggest(req.Name, others)
	}
	return link, nil
}

// Reset asks for a link at which a member who exists sets a new password.
type Reset struct {
	Name string
	Life time.Duration
	// SecondFactors has the link take those away too.
	SecondFactors bool
}

// ResetMember makes that link.
func (s *Service) ResetMember(actor *authz.Actor, envName string, req Reset) (link Link, err error) {
	err = actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		if _, err := auth.Find(tx, env, req.Name); err != nil {
			return err
		}
		link, err = inviteMember(tx, env, actor,
			NewMember{Name: req.Name, Life: req.Life, dropsFactors: req.SecondFactors})
		return err
	})
	return link, err
}

// Login makes a link that signs the actor in to an environment's portal.
func (s *Service) Login(actor *authz.Actor, envName string) (link Link, err error) {
	err = actor.UpdateEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		member, err := auth.ForUser(tx, env, actor.Name())
		if err != nil {
			return err
		}
		link, err = newLink(tx, env, actor.Name(), store.Link{Member: member, SignIn: true}, auth.SignInLife)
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
func (s *Service) MemberLinks(actor *authz.Actor, envName string) (list []OpenLink, err error) {
	err = actor.ViewEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		list = openLinkViews(auth.Links(tx, env))
		return nil
	})
	return list, err
}

// WithdrawLinks ends a link, given by its ID or its address, or all those of a member by name.
func (s *Service) WithdrawLinks(actor *authz.Actor, envName, which string) (list []OpenLink, err error) {
	if strings.Contains(which, "/") {
		which = auth.LinkID(which)
	}
	// It may be a link's bare token, so only what it has matched goes into the audit log.
	actor.Describe(actor.Caller().Command, text.Shorten(envName, 60))
	err = actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		list = openLinkViews(auth.WithdrawLinks(tx, env, which))
		if len(list) == 0 {
			return errs.NotFound.Errorf("%s has no open link with that id, address or member", env.Name).
				Hint("list them with: ssh dodo member links %s", env.Name)
		}
		actor.DescribeMore(which)
		return nil
	})
	return list, err
}
