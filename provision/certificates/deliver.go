package certificates

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/deploy/apply"
	"dodo/deploy/ingress"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// delivery is what an environment's cluster should have.
type delivery struct {
	ingress.TLS
	// due is when that must next be looked at.
	due time.Time
	// unissued are the host names that need a new certificate from their domain's own CA.
	unissued []string
}

// hostsDigest sums up the part that is for single host names. It is empty for an environment that needs none.
func (d delivery) hostsDigest() string {
	if len(d.Hosts)+len(d.Challenges)+len(d.unissued) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, cert := range d.Hosts {
		sum.Write(cert.Chain)
	}
	_, _ = fmt.Fprint(sum, d.Challenges, d.unissued)
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

func (d *delivery) lookAgain(at time.Time) {
	if d.due.IsZero() || at.Before(d.due) {
		d.due = at
	}
}

// serve notes that a trusted certificate will run out, at which the environment's own takes over.
func (d *delivery) serve(name string, pair certs.Pair, trusted bool) ingress.Certificate {
	if leaf, err := pair.Leaf(); err == nil && trusted {
		d.lookAgain(leaf.NotAfter)
	}
	return ingress.Certificate{Name: name, Chain: pair.Chain, Key: pair.Key}
}

// own returns the certificate from its domain's own CA for a host name, and notes when it needs a new one.
func (d *delivery) own(tx *store.Tx, domain, host string) (certs.Pair, bool) {
	pair, ok := certs.CurrentFor(tx, domain, host)
	if at, err := pair.RenewalTime(); err == nil && time.Now().Before(at) {
		d.lookAgain(at)
	} else {
		d.unissued = append(d.unissued, host)
	}
	return pair, ok
}

func (s *Service) plan(tx *store.Tx, env store.Env) (d delivery, err error) {
	for _, host := range domains.WantedHosts(tx, env) {
		if store.MayServe(tx, env, host.Name) {
			s.planHost(tx, env, host, &d)
		}
	}
	for _, domain := range env.Domains() {
		pair, trusted, ok := s.Serving(tx, domain)
		if !ok && domain != env.Domain {
			continue // its job is still under way
		}
		own, _ := certs.Current(tx, domain)
		at, err := own.RenewalTime()
		if err != nil {
			return d, fmt.Errorf("%w (%v)", target.NotYet(env, "certificate"), err)
		}
		d.lookAgain(at)
		// Of two certificates with one name, Traefik serves either. The own CA's must leave the domain to the trusted.
		isForDomain := func(cert ingress.Certificate) bool { return cert.Name == domain }
		if !trusted && slices.ContainsFunc(d.Hosts, isForDomain) {
			if wildcard, ok := d.own(tx, domain, "*."+domain); ok {
				pair = wildcard
			}
		}
		d.Domains = append(d.Domains, d.serve(domain, pair, trusted))
	}
	return d, nil
}

// planHost gives the cluster a private name's certificate too, for the page that visitors from outside get.
func (s *Service) planHost(tx *store.Tx, env store.Env, host domains.Wanted, d *delivery) {
	domain := env.DomainOf(host.Name)
	if s.Directory != "" && !store.IsWildcard(host.Name) && (domain == "" || !s.Domains.Way(tx, domain).WritesDNS()) {
		d.Challenges = append(d.Challenges, host.Name)
	}
	pair, subject, trusted := s.trustedFor(tx, env, host.Name)
	ok := trusted && subject == certs.ForHost(env, host.Name)
	if !trusted && domain != "" && !domains.IsPlain(env, host.Name) {
		pair, ok = d.own(tx, domain, host.Name)
	}
	if ok {
		d.Hosts = append(d.Hosts, d.serve(host.Name, pair, trusted))
	}
}

// trustedFor returns the trusted certificate that a host name serves, if any, and whose that is.
func (s *Service) trustedFor(tx *store.Tx, env store.Env, host string) (certs.Pair, certs.Subject, bool) {
	subjects := []certs.Subject{certs.ForHost(env, host)}
	if domains.IsPlain(env, host) {
		subjects = append(subjects, certs.ForDomain(env.DomainOf(host)))
		// The domain's comes first while it can be renewed.
		if s.Domains.Way(tx, env.DomainOf(host)).WritesDNS() {
			slices.Reverse(subjects)
		}
	} else if wildcard := store.WildcardOver(host); store.Hosts.Has(tx, store.Key(env.Name, wildcard)) {
		subjects = append(subjects, certs.ForHost(env, wildcard))
	}
	for _, subject := range subjects {
		if pair, ok := s.trusted(tx, subject); ok {
			return pair, subject, true
		}
	}
	return certs.Pair{}, certs.Subject{}, false
}

// ServingHost returns the certificate of one of an environment's host names.
func (s *Service) ServingHost(tx *store.Tx, env store.Env, host string) (pair certs.Pair, trusted, ok bool) {
	if pair, _, ok := s.trustedFor(tx, env, host); ok {
		return pair, true, true
	}
	domain := env.DomainOf(host)
	if domains.IsPlain(env, host) {
		pair, ok = certs.Current(tx, domain)
	} else if pair, ok = certs.CurrentFor(tx, domain, host); !ok {
		pair, ok = certs.CurrentFor(tx, domain, store.WildcardOver(host))
	}
	return pair, false, ok
}

func (s *Service) planNow(env store.Env) (d delivery, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		d, err = s.plan(tx, env)
		return err
	})
	return d, err
}

// Objects are those that hold an environment's certificates in its cluster. Whoever applies them holds Lock.
func (s *Service) Objects(c *clusters.Cluster, env store.Env) (apply.Set, error) {
	d, err := s.planNow(env)
	return c.Ingress.Certificates(clusters.EnvNamespace(env), d.TLS), err
}

// Lock keeps others from an environment's certificates in its cluster, and returns the environment as it then is.
func (s *Service) Lock(ctx context.Context, env store.Env) (now store.Env, unlock func(), err error) {
	unlock, err = s.delivering.Lock(ctx, env.ID)
	if err != nil {
		return env, nil, err
	}
	now, err = target.LoadEnv(s.Store, target.RefTo(env))
	if err != nil {
		unlock()
	}
	return now, unlock, err
}

// NeedsDelivery reports whether an environment's cluster lacks something for its host names, or has too much.
func (s *Service) NeedsDelivery(env store.Env) bool {
	if env.Cluster == "" {
		return false
	}
	d, err := s.planNow(env)
	return err == nil && d.hostsDigest() != env.HostsDelivered
}

// Deliver is the step that gives an environment's cluster its certificates.
func (s *Service) Deliver(ctx context.Context, run *task.Run, env store.Env) error {
	return s.Clusters.RunStep(ctx, run, env.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		env, unlock, err := s.Lock(ctx, env)
		if err != nil {
			return err
		}
		defer unlock()
		d, err := s.planIssued(env)
		if err != nil {
			return err
		}
		delivered, err := c.Ingress.Certificates(clusters.EnvNamespace(env), d.TLS).Apply(ctx, env.Certificate)
		if err != nil {
			return err
		}
		return target.EditEnv(s.Store, env, func(env *store.Env) {
			env.Certificate, env.RenewAt, env.HostsDelivered = delivered, d.due, d.hostsDigest()
		})
	})
}

// planIssued first has the own CAs issue what the host names lack.
func (s *Service) planIssued(env store.Env) (delivery, error) {
	d, err := s.planNow(env)
	if err != nil || len(d.unissued) == 0 {
		return d, err
	}
	err = s.Store.Update(func(tx *store.Tx) error {
		for _, host := range d.unissued {
			if err := certs.IssueFor(tx, env.DomainOf(host), host, time.Now()); err != nil {
				return err
			}
		}
		d, err = s.plan(tx, env)
		return err
	})
	return d, err
}

// markUndelivered has maintenance give the ingress a new certificate, in case the job that made it does not.
func markUndelivered(tx *store.Tx, env string) {
	store.Envs.Edit(tx, env, func(env *store.Env) { env.RenewAt = time.Now().UTC() })
}
