package provision

import (
	"context"
	"fmt"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/deploy/apply"
	"dodo/deploy/ingress"
	"dodo/provision/task"
	"dodo/store"
)

// CA returns the certificate of an environment's own CA for one of its domains, in PEM.
func (a *Actor) CA(z Zone) (pem []byte, err error) {
	env, domains, err := a.open(z, store.Read)
	if err != nil {
		return nil, err
	}
	if z.Domain != "" {
		domains = domains[:1]
	}
	err = a.store.View(func(tx *store.Tx) error {
		for _, domain := range domains {
			one, ok := certs.CA(tx, domain)
			if pem = append(pem, one...); !ok {
				return notYet(env, "CA")
			}
		}
		return nil
	})
	return pem, err
}

// Certificate is the one that a domain serves.
type Certificate struct {
	Domain  string    `json:"domain"`
	Names   []string  `json:"names"`
	Issuer  string    `json:"issuer"`
	Trusted bool      `json:"trusted"`
	Expires time.Time `json:"expires"`
	Renews  time.Time `json:"renews"`
	// Error is that of the last order, which is tried again at RetryAt.
	Error   string    `json:"error"`
	RetryAt time.Time `json:"retryAt,omitzero"`
}

// serving returns a domain's trusted certificate while it has a valid one, and otherwise its own CA's.
func (s *Service) serving(tx *store.Tx, domain string) (pair certs.Pair, trusted, ok bool) {
	if pair, ok := certs.Trusted(tx, domain); ok && s.config.ACME != "" {
		if leaf, err := pair.Leaf(); err == nil && time.Now().Before(leaf.NotAfter) {
			return pair, true, true
		}
	}
	pair, ok = certs.Current(tx, domain)
	return pair, false, ok
}

// Certificates lists those of an environment's domains.
func (a *Actor) Certificates(name string) (list []Certificate, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		env, err := a.envIn(tx, name, store.Read)
		for i := 0; err == nil && i < len(env.Domains()); i++ {
			domain := env.Domains()[i]
			pair, trusted, _ := a.serving(tx, domain)
			leaf, missing := pair.Leaf()
			if missing != nil {
				continue
			}
			c := Certificate{Domain: domain, Names: leaf.DNSNames, Issuer: leaf.Issuer.CommonName, Trusted: trusted, Expires: leaf.NotAfter}
			order, _ := store.Orders.Get(tx, domain)
			if c.Renews, err = pair.RenewalTime(); trusted {
				c.Renews = order.RenewAt
			}
			if order.Error != "" && a.config.ACME != "" {
				c.Error, c.RetryAt = order.Error, order.RetryAt
			}
			list = append(list, c)
		}
		return err
	})
	return list, err
}

func renewTree(title string, env store.Env) *task.Task {
	return task.Sequence(title, issueStep.Step("Issue certificates", refTo(env)), deliverStep.Step("Give the ingress its certificate", refTo(env))).
		Claiming(task.Claim{Key: envClaim(env), Shared: true}, wallsClaim(env))
}

// RenewCertificates gets new certificates now, whether they are due or not.
func (a *Actor) RenewCertificates(name string, opts Options) (job Job, err error) {
	err = a.updateEnv(name, store.Admin, func(tx *store.Tx, env store.Env) error {
		if err := checkChangeable(env, refTo(env)); err != nil {
			return err
		}
		title := "Renew the certificates of " + name
		root := renewTree(title, env)
		if a.config.ACME != "" {
			root = task.Together(title)
		}
		for _, domain := range env.Domains() {
			if a.config.ACME == "" {
				if err := certs.Reissue(tx, domain, time.Now()); err != nil {
					return err
				}
				// If this job does not get it to the ingress, maintenance will.
				store.Envs.Edit(tx, name, func(env *store.Env) { env.RenewAt = time.Now().UTC() })
				continue
			}
			store.Orders.Edit(tx, domain, func(order *store.Order) { order.RenewAt = time.Now().UTC() })
			order := orderTree(env, domain)
			order.Claims[0].Supersede = true
			root.Tasks = append(root.Tasks, order)
		}
		if err := a.checkBacklog(); err != nil {
			return err
		}
		job = a.submit(tx, env, root, opts.Timeout)
		return nil
	})
	return job, err
}

func (s *Service) issueCertificate(_ context.Context, _ *task.Run, env store.Env) error {
	return s.store.Update(func(tx *store.Tx) error {
		for _, domain := range env.Domains() {
			if _, err := certs.Ensure(tx, domain, time.Now()); err != nil {
				return err
			}
		}
		// With a cluster, renewal stays due until the ingress has the certificates.
		if env.Cluster != "" {
			return nil
		}
		_, due, err := s.pairs(tx, env)
		store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.RenewAt = due })
		return err
	})
}

// pairs returns what an environment's domains serve, and when that must next be looked at.
func (s *Service) pairs(tx *store.Tx, env store.Env) (pairs []ingress.Certificate, due time.Time, err error) {
	for _, domain := range env.Domains() {
		pair, trusted, ok := s.serving(tx, domain)
		own, _ := certs.Current(tx, domain)
		if !ok && domain != env.Domain {
			continue // its job is still under way
		}
		at, err := own.RenewalTime()
		if err != nil {
			return nil, due, fmt.Errorf("%w (%v)", notYet(env, "certificate"), err)
		}
		// If a trusted one runs out, the environment's own takes over.
		if leaf, _ := pair.Leaf(); trusted && leaf.NotAfter.Before(at) {
			at = leaf.NotAfter
		}
		if pairs = append(pairs, ingress.Certificate{Domain: domain, Chain: pair.Chain, Key: pair.Key}); due.IsZero() || at.Before(due) {
			due = at
		}
	}
	return pairs, due, nil
}

func (s *Service) certificates(c *cluster, env store.Env) (set apply.Set, due time.Time, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		var pairs []ingress.Certificate
		pairs, due, err = s.pairs(tx, env)
		set = c.Ingress.Certificates(siteOf(env).space(), pairs)
		return err
	})
	return set, due, err
}

func (s *Service) deliverCertificate(ctx context.Context, run *task.Run, env store.Env) error {
	return s.onCluster(ctx, run, siteOf(env), func(ctx context.Context, c *cluster) error {
		set, due, err := s.certificates(c, env)
		if err != nil {
			return err
		}
		delivered, err := set.Apply(ctx, env.Certificate)
		if err != nil {
			return err
		}
		return s.editEnv(env, func(env *store.Env) { env.Certificate, env.RenewAt = delivered, due })
	})
}
