package envs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/provider"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/certificates"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/hosts"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const removeDomainStep task.Kind[domainsRef] = "env.remove-domains"

// maxDomains bounds the orders that one environment can put on the server's account.
const maxDomains = 10

// addDomains reserves further domains for an environment.
func (s *Service) addDomains(tx *store.Tx, actor *authz.Actor, name string, typed []string) error {
	before, _ := store.Envs.Get(tx, name)
	env, err := s.withDomains(tx, actor, before, typed)
	if err != nil {
		return err
	}
	store.Envs.Put(tx, name, env)
	for _, domain := range env.More[len(before.More):] {
		store.Domains.Put(tx, store.DomainKey(domain), name)
	}
	return nil
}

// withDomains returns an environment as it would be with further domains, if it may have them all.
func (s *Service) withDomains(tx *store.Tx, actor *authz.Actor, env store.Env, typed []string) (store.Env, error) {
	for _, name := range typed {
		domain, err := domains.Normalize(name)
		if err != nil {
			return env, err
		}
		if slices.Contains(env.Domains(), domain) {
			continue
		}
		if err := s.checkFurtherDomain(tx, actor.User(tx), env, domain); err != nil {
			return env, err
		}
		env.More = append(env.More, domain)
	}
	return env, nil
}

func (s *Service) checkFurtherDomain(tx *store.Tx, user store.User, env store.Env, domain string) error {
	if len(env.Domains()) >= maxDomains {
		return errs.Limit.Errorf("an environment may have %d domains at most", maxDomains).
			Hint("create another environment")
	}
	if slices.Contains(env.Leaving, domain) {
		return errs.Conflict.Errorf("%s is still being removed", domain).
			Hint("wait for that job, or start it again with: ssh dodo env set %s --remove-domain %s", env.Name, domain)
	}
	if err := s.Domains.CheckAllowed(user, domain); err != nil {
		return err
	}
	if err := s.Domains.CheckFree(tx, domain, env.Name, user.Admin && env.Owner == user.Name); err != nil {
		return err
	}
	for _, own := range env.Domains() {
		if domains.IsInside(own, domain) || domains.IsInside(domain, own) {
			return errs.Conflict.
				Errorf("%s has %s, and of two domains of an environment one may not lie inside the other",
					env.Name, own).
				Hint("give it an environment of its own: ssh dodo env create --domain %s", domain)
		}
	}
	return nil
}

// checkRemovable returns the domains as dodo spells them, if the environment can do without them all.
func checkRemovable(tx *store.Tx, env store.Env, typed []string) ([]string, error) {
	list, err := domains.NormalizeAll(typed)
	if err != nil {
		return nil, err
	}
	for _, domain := range list {
		switch {
		case domain == env.Domain:
			return nil, errs.Conflict.Errorf("%s is the first domain of %s, which has its portal", domain, env.Name).
				Hint("only one that was added can be removed; to move, create another environment")
		case !slices.Contains(env.More, domain) && !slices.Contains(env.Leaving, domain):
			return nil, errs.NotFound.Errorf("%s has no domain %s", env.Name, domain).
				Hint("it has %s", strings.Join(env.Domains(), ", "))
		}
		for _, host := range domains.WantedHosts(tx, env) {
			if env.DomainOf(host.Name) == domain && len(host.Apps) > 0 {
				return nil, errs.Conflict.Errorf("the app %s uses %s", host.Apps[0], host.Name).
					Hint("take that away first: ssh dodo app update %s %s --remove-host %s",
						env.Name, host.Apps[0], host.Name)
			}
		}
	}
	return list, nil
}

// dropRecords takes the records in some domains out of a draft's zone file. They stay in its history.
func (s *Service) dropRecords(draft *change.Draft, list []string) error {
	file, err := s.Domains.ReadZoneFile(draft.Target, draft.Tree)
	if err != nil {
		return err
	}
	gone := file.Remove(func(rr dns.Record) bool { return dns.ZoneOf(rr.Header().Name, list) != "" })
	if len(gone) > 0 {
		s.Domains.WriteZoneFile(draft.Target, draft.Tree, file)
	}
	return nil
}

// markLeaving takes domains from an environment. Nobody else can have them until its job has cleared them away.
func markLeaving(tx *store.Tx, name string, list []string) {
	store.Envs.Edit(tx, name, func(env *store.Env) {
		env.More = slices.DeleteFunc(env.More, func(domain string) bool { return slices.Contains(list, domain) })
		env.Leaving = slices.Compact(slices.Sorted(slices.Values(slices.Concat(env.Leaving, list))))
	})
}

type domainsRef struct {
	target.EnvRef
	Domains []string `json:"domains"`
}

// removeDomains comes after the admission policy has lost the domains.
func (s *Service) removeDomains(ctx context.Context, run *task.Run, ref domainsRef) error {
	env, err := target.LoadEnv(s.Store, ref.EnvRef)
	if err != nil {
		return err
	}
	list := slices.DeleteFunc(ref.Domains, func(domain string) bool { return !slices.Contains(env.Leaving, domain) })
	err = s.Clusters.RunStep(ctx, run, env.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		isGone := func(host string) bool { return dns.ZoneOf(host+".", list) != "" }
		return c.Ingress.Withdraw(ctx, clusters.EnvNamespace(env), isGone)
	})
	if err != nil {
		return err
	}
	if err := s.withdrawRecords(ctx, run, list); err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		s.deleteZones(tx, env, list)
		for _, domain := range list {
			store.Domains.Delete(tx, store.DomainKey(domain))
		}
		isGone := func(domain string) bool { return slices.Contains(list, domain) }
		store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.Leaving = slices.DeleteFunc(env.Leaving, isGone) })
		return nil
	})
}

// withdrawRecords removes what dodo has made at the domains' providers. A provider that refuses does not keep a domain
// from going, so the job's log names what is left there.
func (s *Service) withdrawRecords(ctx context.Context, run *task.Run, list []string) error {
	run.Await("", false)
	for _, domain := range list {
		left, err := s.Providers.Withdraw(ctx, domain)
		if limit, ok := errors.AsType[*provider.LimitError](err); ok {
			return task.Wait(err.Error(), background.After(time.Until(limit.Until)))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, record := range left {
			run.Logf("left at the DNS provider: %s", record)
		}
		if len(left) > 0 {
			run.Note(fmt.Sprintf("remove %s of %s at its DNS provider yourself, as `job logs` lists them: %v",
				text.Count(len(left), "record"), domain, err))
		}
	}
	return nil
}

func (s *Service) deleteZones(tx *store.Tx, env store.Env, list []string) {
	s.Domains.RemoveZones(tx, list)
	s.Providers.Forget(tx, list)
	certificates.RemoveDomains(tx, env, list)
	hosts.RecordFormerOwner(tx, env, list)
}
