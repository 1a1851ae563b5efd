package envs

import (
	"cmp"
	"crypto/rand"
	"net/netip"
	"strings"
	"time"

	"dodo/provision/authz"
	"dodo/provision/people"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// reserve takes the name, domain and address range, all or none.
func (s *Service) reserve(tx *store.Tx, actor *authz.Actor, req Create) (env store.Env, err error) {
	env = store.Env{
		ID: strings.ToLower(rand.Text()[:10]), Name: req.Name, Owner: cmp.Or(req.Owner, actor.Name()),
		State: store.EnvCreating, Created: time.Now().UTC(),
	}
	// The cluster may have come or gone since it was chosen.
	env.Cluster, err = s.Clusters.Choose(tx, req.Cluster)
	if err != nil {
		return env, err
	}
	if env.Name == "" {
		env.Name = s.freeName(tx)
	}
	env.Domain = cmp.Or(req.Domain, env.Name+"."+s.Domains.Base)
	if err := s.checkAllowance(tx, actor, env); err != nil {
		return env, err
	}
	if store.Envs.Has(tx, env.Name) {
		return env, errs.Exists.Errorf("the name %s is taken", env.Name).
			Hint("choose another, or leave it out to get a free one")
	}
	forAdmin := actor.Whoami().Admin && env.Owner == actor.Name()
	if err := s.Domains.CheckFree(tx, env.Domain, env.Name, forAdmin); err != nil {
		return env, err
	}
	env.Range, err = freeRange(tx)
	if err != nil {
		return env, err
	}
	store.Domains.Put(tx, store.DomainKey(env.Domain), env.Name)
	store.Ranges.Put(tx, env.Range.String(), env.Name)
	store.Grants.Put(tx, store.Key(env.Name, env.Owner), store.Admin)
	return env, nil
}

// checkAllowance holds a new environment against what its creator may have.
func (s *Service) checkAllowance(tx *store.Tx, actor *authz.Actor, env store.Env) error {
	user := actor.User(tx)
	if env.Owner != user.Name {
		if err := actor.NeedAdminIn(tx); err != nil {
			return err
		}
	}
	if _, err := people.FindUser(tx, actor, env.Owner); err != nil || user.Admin {
		return err
	}
	if owned := len(people.OwnedBy(tx, user.Name)); owned >= user.Envs {
		return errs.Limit.Errorf("you may own %s, and you own %d", text.Count(user.Envs, "environment"), owned).
			Hint("a server admin can allow more with: ssh dodo user set %s --envs %d", user.Name, owned+1)
	}
	return s.Domains.CheckAllowed(user, env.Domain)
}

// The private ranges run from 10.160.0.0/24 to 10.223.255.0/24. That is clear of k3s's 10.42 and 10.43, of kubeadm's
// 10.244, and of common home networks.
const (
	firstRange = 160
	maxRanges  = 64 << 8
)

// freeRange finds a /24 that no environment has. It starts after the last one given out, so the search is short and a
// freed range rests before it is reused.
func freeRange(tx *store.Tx) (netip.Prefix, error) {
	for range maxRanges {
		n := (store.Ranges.Next(tx) - 1) % maxRanges
		candidate := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, firstRange + byte(n>>8), byte(n), 0}), 24)
		if !store.Ranges.Has(tx, candidate.String()) {
			return candidate, nil
		}
	}
	return netip.Prefix{}, errs.Limit.Errorf("this server has reached its limit of %d environments", maxRanges).
		Hint("delete one first")
}
