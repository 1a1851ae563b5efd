package clusterops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"dodo/deploy/kube"
	"dodo/deploy/preflight"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/release"
	"dodo/provision/task"
	"dodo/provision/tunnel"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// A cluster joins in two rounds, so that its admin's credentials stay at home and nothing is written before the check.
// The joining side sends an Application, and gets an Admission. It then makes dodo's account, and sends its Entry.

// Application is a token, and what the joining side has found in its cluster.
type Application struct {
	Secret   []byte             `json:"secret"`
	Server   string             `json:"server"`
	Findings preflight.Findings `json:"findings"`
	// Force and NoStorage are as in Candidate.
	Force     bool `json:"force"`
	NoStorage bool `json:"noStorage"`
}

// Admission says that the check has passed.
type Admission struct {
	Cluster  string   `json:"cluster"`
	ServerID string   `json:"serverID"`
	Warnings []string `json:"warnings"`
	// Ports is where dodo's published ports come from.
	Ports release.PortRange `json:"ports"`
	// HasJoined means that this agent has used the token before, so no Entry follows.
	HasJoined bool `json:"hasJoined"`
}

// Entry has the credentials of dodo's own account, and the agent's addresses as store.Agent describes them.
type Entry struct {
	Kubeconfig []byte         `json:"kubeconfig"`
	Callback   netip.AddrPort `json:"callback"`
	Sources    []netip.Addr   `json:"sources"`
}

// JoinReply is each of dodo's messages: an error, the admission, or a state of the bootstrap.
type JoinReply struct {
	Error     *errs.Report `json:"error,omitempty"`
	Admission *Admission   `json:"admission,omitempty"`
	Job       *jobs.Job    `json:"job,omitempty"`
}

// maxSources is far above the addresses of one family that a machine has.
const maxSources = 256

// applicant is a joining side whose token and cluster have passed.
type applicant struct {
	invite store.ClusterInvite
	// actor is the invitation's maker.
	actor *authz.Actor
	req   Add
	found inspection
}

// Admit answers an application. The caller's key is the agent's. It changes nothing, so the token stays good.
func (s *Service) Admit(caller authz.Caller, app Application) (Admission, error) {
	admission := Admission{ServerID: s.Clusters.ServerID, Ports: s.Releases.Ports}
	if record, ok := s.clusterOfAgent(caller.Key); ok && record.Agent.Invite == tunnel.HashSecret(app.Secret)[:8] {
		admission.Cluster, admission.HasJoined = record.Name, true
		return admission, nil
	}
	a, err := s.examine(caller, app)
	if err != nil {
		return Admission{}, err
	}
	admission.Cluster, admission.Warnings = a.invite.Cluster, a.found.check.Warnings
	return admission, nil
}

func (s *Service) clusterOfAgent(key string) (store.Cluster, bool) {
	link := s.Clusters.LinkOfKey(key)
	if link == nil {
		return store.Cluster{}, false
	}
	record, _, _ := store.Clusters.Read(s.Store, link.Cluster) // an error lets nobody in
	return record, record.Agent != nil && record.Agent.Key == key
}

// examine runs the check of `cluster add` on what the joining side has found, and records a refusal.
func (s *Service) examine(caller authz.Caller, app Application) (a applicant, err error) {
	caller.Action = "cluster join"
	defer func() {
		if err != nil {
			s.Authz.RefusedUnauthenticated(caller, err)
		}
	}()
	err = s.Store.View(func(tx *store.Tx) (err error) {
		if a.invite, err = findOpenInvite(tx, app.Secret); err != nil {
			return err
		}
		inputs, _ := tx.Unseal(inputsName(a.invite.ID))
		return json.Unmarshal(inputs, &a.req.Set)
	})
	if err != nil {
		return a, err
	}
	if a.actor, err = s.asInviter(caller, a.invite); err != nil {
		return a, err
	}
	a.req.Name, a.req.With = a.invite.Cluster, a.invite.With
	a.req.Labels, a.req.PublicIPs, a.req.AdvertiseURL = a.invite.Labels, a.invite.PublicIPs, new("")
	a.req.Force, a.req.NoStorage = app.Force, app.NoStorage || a.invite.NoStorage

	a.found = inspection{Findings: app.Findings, check: Check{Server: text.Shorten(text.Line(app.Server), 300)}}
	a.req.NoStorage, a.req.machine = s.needsNoStorage(a.req.Candidate), "its agent"
	a.found.check.judge(app.Findings, a.req.Candidate)
	if err := s.compare(a.req.Candidate, &a.found); err != nil {
		return a, err
	}
	return a, a.found.check.Err()
}

// findOpenInvite says exactly why a token does not work. Only its holder gets that far.
func findOpenInvite(tx *store.Tx, secret []byte) (store.ClusterInvite, error) {
	invite, ok := store.ClusterInvites.Get(tx, tunnel.HashSecret(secret))
	var why string
	switch {
	case !ok:
		why = "is not known to dodo, which has forgotten it or was restored from an earlier backup"
	case !invite.Used.IsZero():
		why = "was used at " + text.Stamp(invite.Used) + ", and works only once"
	case !invite.Revoked.IsZero():
		why = "was withdrawn at " + text.Stamp(invite.Revoked)
	case !isOpen(invite):
		why = "expired at " + text.Stamp(invite.Expires)
	case !invite.Renews && store.Clusters.Has(tx, invite.Cluster):
		why = "is for a new cluster, and another has become " + invite.Cluster + " since"
	default:
		return invite, nil
	}
	return invite, tokenError(invite, why)
}

func tokenError(invite store.ClusterInvite, why string) error {
	return errs.Denied.Errorf("this token %s", why).
		Hint("get a new one with: ssh dodo cluster invite %s", cmp.Or(invite.Cluster, "NAME"))
}

func (s *Service) asInviter(agent authz.Caller, invite store.ClusterInvite) (*authz.Actor, error) {
	lapsed := tokenError(invite, "has lapsed, as the key that made it is no longer a server admin's")
	if !s.Authz.Knows(invite.ByKey) {
		return nil, lapsed
	}
	action := fmt.Sprintf("cluster join %s by invitation %s, with the agent's key %s",
		invite.Cluster, invite.ID, agent.Key)
	actor, err := s.Authz.As(authz.Caller{Key: invite.ByKey, From: agent.From, Command: "cluster join", Action: action})
	if err != nil || actor.Name() != invite.By || actor.NeedAdmin() != nil {
		return nil, lapsed
	}
	return actor, nil
}

// Join spends a token, registers its cluster, and starts the bootstrap. That waits until the agent has connected.
func (s *Service) Join(ctx context.Context, caller authz.Caller, app Application, entry Entry) error {
	a, err := s.examine(caller, app)
	if err != nil {
		return err
	}
	a.found.kubeconfig, err = kube.ReadKubeconfig("the agent's kubeconfig", entry.Kubeconfig)
	if err != nil {
		return err
	}
	isNoSource := func(ip netip.Addr) bool { return !ip.IsGlobalUnicast() || ip.Zone() != "" }
	if isNoSource(entry.Callback.Addr()) || slices.ContainsFunc(entry.Sources, isNoSource) ||
		len(entry.Sources) > maxSources || app.Findings.Identity == "" || s.Clusters.LinkOfKey(caller.Key) != nil {
		return errs.Invalid.Errorf("the agent's request is not valid").Hint("run the same version of dodo at both ends")
	}
	a.req.agent = &store.Agent{Key: caller.Key, Invite: a.invite.ID, Callback: entry.Callback, Sources: entry.Sources}
	a.req.redeem = func(tx *store.Tx) error {
		invite, err := findOpenInvite(tx, app.Secret)
		if err != nil {
			return err
		}
		invite.Used = time.Now().UTC()
		store.ClusterInvites.Put(tx, tunnel.HashSecret(app.Secret), invite)
		tx.Shred(inputsName(invite.ID))
		return nil
	}
	_, err = s.register(ctx, a.actor, a.req, a.found)
	return err
}

// FollowBootstrap shows an agent the latest job that sets its own cluster up, until that ends. There may be none.
func (s *Service) FollowBootstrap(ctx context.Context, key string, show func(jobs.Job)) error {
	record, ok := s.clusterOfAgent(key)
	if !ok {
		return tunnel.ErrRemoved
	}
	_, err := s.Engine.Follow(ctx, record.Job, func(job task.Job) bool {
		show(jobs.View(job, store.Write))
		return true
	})
	if errors.Is(err, task.ErrNotFound) {
		return nil
	}
	return err
}
