package people

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/provision/authz"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	inviteLife    = 7 * 24 * time.Hour
	maxInviteLife = 90 * 24 * time.Hour
	tokenPrefix   = "dodo-"
)

// NewInvite asks for an invitation: to an environment, or else to create some.
type NewInvite struct {
	Env  string
	Role store.Role
	// Envs, if nil, is 1 for an invitation to no environment, and otherwise 0.
	Envs    *int
	Domains []string
	Life    time.Duration
}

// Invite is an open invitation. Only a new one shows its Token.
type Invite struct {
	ID      string     `json:"id"`
	Token   string     `json:"token,omitempty"`
	Expires time.Time  `json:"expires"`
	By      string     `json:"by"`
	Envs    int        `json:"envs"`
	Domains []string   `json:"domains"`
	Env     string     `json:"env"`
	Role    store.Role `json:"role"`
}

func inviteView(i store.Invite) Invite {
	return Invite{
		ID: i.ID, Expires: i.Expires, By: i.By, Envs: i.Envs, Domains: append([]string{}, i.Domains...),
		Env: i.Env, Role: i.Role,
	}
}

// hashToken needs no salt or stretching, as a token has 130 random bits.
func hashToken(token string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.ToLower(strings.TrimSpace(token)))))
}

// mayInvite holds when the invitation is made, and again when it is used.
func mayInvite(tx *store.Tx, by store.User, invite store.Invite) bool {
	return by.Admin || invite.Envs == 0 && len(invite.Domains) == 0 && by.RoleIn(tx, invite.Env) == store.Admin
}

// CreateInvite makes an invitation. Only the hash of its token is kept.
func (s *Service) CreateInvite(actor *authz.Actor, req NewInvite) (Invite, error) {
	allowed, err := domains.NormalizeAll(req.Domains)
	if err != nil {
		return Invite{}, err
	}
	if err := checkLife(req.Life); err != nil {
		return Invite{}, err
	}
	token := tokenPrefix + strings.ToLower(rand.Text())
	invite := store.Invite{
		ID: hashToken(token)[:8], By: actor.Name(), Expires: time.Now().UTC().Add(cmp.Or(req.Life, inviteLife)),
	}
	invite.Domains = allowed
	if req.Envs != nil {
		invite.Envs = *req.Envs
	} else if req.Env == "" {
		invite.Envs = 1
	}
	err = actor.Update(func(tx *store.Tx) error {
		if req.Env != "" {
			env, err := actor.EnvIn(tx, req.Env, store.Admin)
			if err != nil {
				return err
			}
			invite.Env, invite.EnvID, invite.Role = env.Name, env.ID, cmp.Or(req.Role, store.Read)
		}
		if !mayInvite(tx, actor.User(tx), invite) {
			return errs.Denied.Errorf("only a server admin may let someone create environments").
				Hint("invite them to one of yours with: ssh dodo invite create --env ENV --role read")
		}
		store.Invites.DeleteWhere(tx, "", isExpired)
		store.Invites.Put(tx, hashToken(token), invite)
		actor.DescribeMore(invite.ID)
		return nil
	})
	if err != nil {
		return Invite{}, err
	}
	view := inviteView(invite)
	view.Token = token
	return view, nil
}

func checkLife(life time.Duration) error {
	if life > maxInviteLife {
		return errs.Limit.Errorf("an invitation lasts 90 days at most").Hint("give a shorter --expires")
	}
	return nil
}

func isExpired(invite store.Invite) bool { return time.Now().After(invite.Expires) }

func seesInvite(tx *store.Tx, actor *authz.Actor, invite store.Invite) bool {
	return !isExpired(invite) && (invite.By == actor.Name() || actor.Role(tx, invite.Env) == store.Admin)
}

// Invites lists the open invitations that the actor made or may revoke.
func (s *Service) Invites(actor *authz.Actor) (list []Invite, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		for _, invite := range store.Invites.Scan(tx, "") {
			if seesInvite(tx, actor, invite) {
				list = append(list, inviteView(invite))
			}
		}
		return nil
	})
	slices.SortFunc(list, func(a, b Invite) int { return a.Expires.Compare(b.Expires) })
	return list, err
}

// RevokeInvite withdraws an invitation, given by its ID or its token.
func (s *Service) RevokeInvite(actor *authz.Actor, id string) (view Invite, err error) {
	if strings.HasPrefix(strings.ToLower(id), tokenPrefix) {
		id = hashToken(id)[:8]
	}
	actor.Describe(actor.Caller().Command, text.Shorten(id, 9))
	err = actor.Update(func(tx *store.Tx) error {
		for hash, invite := range store.Invites.Scan(tx, id) {
			if invite.ID == id && seesInvite(tx, actor, invite) {
				store.Invites.Delete(tx, hash)
				actor.About(target.EnvRef{Env: invite.Env, ID: invite.EnvID})
				view = inviteView(invite)
				return nil
			}
		}
		return errs.NotFound.Errorf("there is no such invitation").Hint("list the open ones with: ssh dodo invite list")
	})
	return view, err
}
