package provision

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/store"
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
	return Invite{ID: i.ID, Expires: i.Expires, By: i.By, Envs: i.Envs, Domains: append([]string{}, i.Domains...), Env: i.Env, Role: i.Role}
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
func (a *Actor) CreateInvite(req NewInvite) (view Invite, err error) {
	token := tokenPrefix + strings.ToLower(rand.Text())
	invite := store.Invite{ID: hashToken(token)[:8], By: a.user.Name, Expires: time.Now().UTC().Add(cmp.Or(req.Life, inviteLife))}
	if req.Envs != nil {
		invite.Envs = *req.Envs
	} else if req.Env == "" {
		invite.Envs = 1
	}
	if invite.Domains, err = normalizeDomains(req.Domains); err != nil {
		return view, err
	}
	if err := checkLife(req.Life); err != nil {
		return view, err
	}
	err = a.update(func(tx *store.Tx) error {
		if req.Env != "" {
			env, err := a.envIn(tx, req.Env, store.Admin)
			if err != nil {
				return err
			}
			invite.Env, invite.EnvID, invite.Role = env.Name, env.ID, cmp.Or(req.Role, store.Read)
		}
		if user, _ := a.current(tx); !mayInvite(tx, user, invite) {
			return errors.New("only a server admin may let someone create environments; invite them to one of yours with: ssh dodo invite create --env ENV --role read")
		}
		store.Invites.DeleteWhere(tx, "", isExpired)
		store.Invites.Put(tx, hashToken(token), invite)
		a.caller.Action += " " + invite.ID
		return nil
	})
	view = inviteView(invite)
	view.Token = token
	return view, err
}

func checkLife(life time.Duration) error {
	if life > maxInviteLife {
		return errors.New("an invitation lasts 90 days at most; give a shorter --expires")
	}
	return nil
}

func isExpired(invite store.Invite) bool { return time.Now().After(invite.Expires) }

func (a *Actor) seesInvite(tx *store.Tx, invite store.Invite) bool {
	return !isExpired(invite) && (invite.By == a.user.Name || a.role(tx, invite.Env) == store.Admin)
}

// Invites lists the open invitations that the actor made or may revoke.
func (a *Actor) Invites() (list []Invite, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		for _, invite := range store.Invites.Scan(tx, "") {
			if a.seesInvite(tx, invite) {
				list = append(list, inviteView(invite))
			}
		}
		return nil
	})
	slices.SortFunc(list, func(a, b Invite) int { return a.Expires.Compare(b.Expires) })
	return list, err
}

// RevokeInvite withdraws an invitation, given by its ID or its token.
func (a *Actor) RevokeInvite(id string) (view Invite, err error) {
	if strings.HasPrefix(strings.ToLower(id), tokenPrefix) {
		id = hashToken(id)[:8]
	}
	a.caller.Action = a.caller.Command + " " + text.Shorten(id, 9)
	err = a.update(func(tx *store.Tx) error {
		for hash, invite := range store.Invites.Scan(tx, id) {
			if invite.ID == id && a.seesInvite(tx, invite) {
				store.Invites.Delete(tx, hash)
				a.about(envRef{invite.Env, invite.EnvID})
				view = inviteView(invite)
				return nil
			}
		}
		return errors.New("there is no such invitation; list the open ones with: ssh dodo invite list")
	})
	return view, err
}
