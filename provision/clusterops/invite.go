package clusterops

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/target"
	"dodo/provision/tunnel"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// A token makes its holder's machine a cluster that may be given environments, so it does not last long.
	inviteLife    = 24 * time.Hour
	maxInviteLife = 30 * 24 * time.Hour
	// inviteMemory is how long after its expiry a token is still told why it does not work.
	inviteMemory = 90 * 24 * time.Hour
	maxInvites   = 100
)

// NewInvite asks for the token with which a cluster joins by itself. Most of it is as in Add.
type NewInvite struct {
	Name              string
	Labels, With, Set []string
	PublicIPs         []netip.Addr
	NoStorage         bool
	Life              time.Duration
	// Address and HostKey are those of dodo's SSH server.
	Address string
	HostKey ssh.PublicKey
}

// Invite is an open invitation. Only a new one shows its Token.
type Invite struct {
	ID      string    `json:"id"`
	Cluster string    `json:"cluster"`
	Token   string    `json:"token,omitempty"`
	Expires time.Time `json:"expires"`
	By      string    `json:"by"`
	// Renews means that the cluster is registered already, and gets a new agent.
	Renews bool `json:"renews"`
}

func inviteView(i store.ClusterInvite) Invite {
	return Invite{ID: i.ID, Cluster: i.Cluster, Expires: i.Expires, By: i.By, Renews: i.Renews}
}

// inputsName is that of an invitation's --set among the store's secrets, as an input may be a password.
func inputsName(id string) string { return store.Key("cluster-invite", id, "inputs") }

func isOpen(i store.ClusterInvite) bool {
	return i.Used.IsZero() && i.Revoked.IsZero() && time.Now().Before(i.Expires)
}

// Invite makes an invitation. Only the hash of its token is kept.
func (s *Service) Invite(ctx context.Context, actor *authz.Actor, req NewInvite) (Invite, error) {
	if err := actor.NeedAdmin(); err != nil {
		return Invite{}, err
	}
	givesStorage, err := s.checkInvite(ctx, req)
	if err != nil {
		return Invite{}, err
	}
	inputs, err := json.Marshal(req.Set)
	if err != nil {
		return Invite{}, err
	}
	token := tunnel.NewToken(req.Address, req.HostKey)
	hash := tunnel.HashSecret(token.Secret[:])
	invite := store.ClusterInvite{
		ID: hash[:8], Cluster: req.Name, By: actor.Name(), ByKey: actor.Whoami().Key,
		Labels: req.Labels, PublicIPs: req.PublicIPs, With: req.With, NoStorage: req.NoStorage || givesStorage,
		Expires: time.Now().UTC().Add(cmp.Or(req.Life, inviteLife)),
	}
	err = actor.Update(func(tx *store.Tx) error {
		if open := pruneInvites(tx); open >= maxInvites {
			return errs.Limit.Errorf("there are %d open invitations for clusters, which is the limit", open).
				Hint("see them with: ssh dodo cluster invites")
		}
		invite.Renews = store.Clusters.Has(tx, req.Name)
		store.ClusterInvites.Put(tx, hash, invite)
		tx.Seal(inputsName(invite.ID), inputs)
		actor.DescribeMore(invite.ID)
		return nil
	})
	if err != nil {
		return Invite{}, err
	}
	view := inviteView(invite)
	view.Token = token.Spell()
	return view, nil
}

// checkInvite finds the mistakes that only the invitation's maker can mend, so that the joining side meets none.
func (s *Service) checkInvite(ctx context.Context, req NewInvite) (givesStorage bool, err error) {
	if req.Life > maxInviteLife {
		return false, errs.Limit.Errorf("a cluster's invitation lasts 30 days at most").Hint("give a shorter --expires")
	}
	givesStorage, err = s.checkRequest(req.Name, req.With)
	if err != nil {
		return false, err
	}
	_, err = Settings{Labels: req.Labels}.applyTo(store.Cluster{})
	if err != nil || len(req.With)+len(req.Set) == 0 {
		return givesStorage, err
	}
	ws, err := s.Changes.Open(ctx, target.Fleet)
	if err != nil {
		return false, err
	}
	defer ws.Unlock()
	trial := ws.Draft(change.Options{}).For(target.Infra{ClusterName: req.Name})
	return givesStorage, s.addApps(ctx, trial, Add{With: req.With, Set: req.Set})
}

// pruneInvites forgets the inputs of those that have ended, and then them. It returns how many are open.
func pruneInvites(tx *store.Tx) (open int) {
	for _, invite := range store.ClusterInvites.List(tx, "") {
		if isOpen(invite) {
			open++
		} else {
			tx.Shred(inputsName(invite.ID))
		}
	}
	store.ClusterInvites.DeleteWhere(tx, "", func(i store.ClusterInvite) bool {
		return time.Since(i.Expires) > inviteMemory
	})
	return open
}

// Invites lists the open invitations.
func (s *Service) Invites(actor *authz.Actor) ([]Invite, error) {
	list := []Invite{}
	err := s.Store.View(func(tx *store.Tx) error {
		for _, invite := range store.ClusterInvites.Scan(tx, "") {
			if isOpen(invite) {
				list = append(list, inviteView(invite))
			}
		}
		return actor.NeedAdminIn(tx)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list, func(a, b Invite) int { return a.Expires.Compare(b.Expires) })
	return list, nil
}

// Uninvite withdraws the open invitations that have an ID, or are for the cluster of that name.
func (s *Service) Uninvite(actor *authz.Actor, idOrName string) (revoked []Invite, err error) {
	actor.Describe(actor.Caller().Command, text.Shorten(idOrName, 30)) // it may be a token, by mistake
	err = actor.Update(func(tx *store.Tx) error {
		if err := actor.NeedAdminIn(tx); err != nil {
			return err
		}
		for hash, invite := range maps.Collect(store.ClusterInvites.Scan(tx, "")) {
			if isOpen(invite) && (invite.ID == idOrName || invite.Cluster == idOrName) {
				invite.Revoked, revoked = time.Now().UTC(), append(revoked, inviteView(invite))
				store.ClusterInvites.Put(tx, hash, invite)
			}
		}
		if len(revoked) == 0 {
			return errs.NotFound.Errorf("there is no such open invitation").
				Hint("list them with: ssh dodo cluster invites")
		}
		pruneInvites(tx)
		return nil
	})
	return revoked, err
}
