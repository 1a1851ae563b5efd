// Package certificates sees that each domain serves a valid certificate: one from a public CA, ordered by ACME, or
// else one from its environment's own CA. It renews both, and gives them to the ingress.
package certificates

import (
	"context"
	"fmt"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/deploy/apply"
	"dodo/deploy/ingress"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const (
	issueStep   task.Kind[target.EnvRef] = "env.issue-certificate"
	deliverStep task.Kind[target.EnvRef] = "env.deliver-certificate"

	// directorySetting holds the ACME directory that the server last ran with.
	directorySetting = "acme"
)

// Service looks after the certificates.
type Service struct {
	Store    *store.Store
	Engine   *task.Engine
	Jobs     *jobs.Service
	Domains  *domains.Service
	Clusters *clusters.Registry
	// Directory is that of a public CA, if there is one, and Email the contact of dodo's account there.
	Directory, Email string
	// Limit is that CA's on the new certificates of a registered domain.
	Limit certs.Limit

	// mayBeDue is notified when a domain may need an order.
	mayBeDue chan struct{}
}

// Register says how the package's steps run.
func (s *Service) Register() {
	s.mayBeDue = make(chan struct{}, 1)
	target.HandleEnvStep(s.Engine, s.Store, issueStep, s.issue)
	target.HandleEnvStep(s.Engine, s.Store, deliverStep, s.deliver)
	awaitDelegationStep.Handle(s.Engine, s.awaitDelegation)
	orderStep.Handle(s.Engine, s.order)
	s.Engine.OnEnd(s.jobEnded)
}

// IssueTask gives each of an environment's domains a certificate from its own CA.
func IssueTask(env store.Env) *task.Task {
	return issueStep.Step("Issue certificates", target.RefTo(env))
}

// DeliverTask gives an environment's certificates to its cluster.
func DeliverTask(env store.Env) *task.Task {
	return deliverStep.Step("Give the ingress its certificate", target.RefTo(env))
}

func renewTasks(title string, env store.Env) *task.Task {
	return task.Sequence(title, IssueTask(env), DeliverTask(env)).
		Claiming(append(target.OfEnv(env).Claims(), target.IsolationClaim(env))...)
}

// Serving returns a domain's trusted certificate while it has a valid one, and otherwise its own CA's.
func (s *Service) Serving(tx *store.Tx, domain string) (pair certs.Pair, trusted, ok bool) {
	if pair, ok := certs.Trusted(tx, domain); ok && s.Directory != "" {
		if leaf, err := pair.Leaf(); err == nil && time.Now().Before(leaf.NotAfter) {
			return pair, true, true
		}
	}
	pair, ok = certs.Current(tx, domain)
	return pair, false, ok
}

func (s *Service) issue(_ context.Context, _ *task.Run, env store.Env) error {
	return s.Store.Update(func(tx *store.Tx) error {
		for _, domain := range env.Domains() {
			if _, err := certs.Ensure(tx, domain, time.Now()); err != nil {
				return err
			}
		}
		// With a cluster, renewal stays due until the ingress has the certificates.
		if env.Cluster != "" {
			return nil
		}
		_, due, err := s.served(tx, env)
		if err != nil {
			return err
		}
		store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.RenewAt = due })
		return nil
	})
}

// served returns what an environment's domains serve, and when that must next be looked at.
func (s *Service) served(tx *store.Tx, env store.Env) (list []ingress.Certificate, due time.Time, err error) {
	for _, domain := range env.Domains() {
		pair, trusted, ok := s.Serving(tx, domain)
		if !ok && domain != env.Domain {
			continue // its job is still under way
		}
		own, _ := certs.Current(tx, domain)
		at, err := own.RenewalTime()
		if err != nil {
			return nil, due, fmt.Errorf("%w (%v)", target.NotYet(env, "certificate"), err)
		}
		// If a trusted one runs out, the environment's own takes over.
		if leaf, _ := pair.Leaf(); trusted && leaf.NotAfter.Before(at) {
			at = leaf.NotAfter
		}
		if due.IsZero() || at.Before(due) {
			due = at
		}
		list = append(list, ingress.Certificate{Domain: domain, Chain: pair.Chain, Key: pair.Key})
	}
	return list, due, nil
}

// Objects are those that hold an environment's certificates in its cluster. due is when they must next be looked at.
func (s *Service) Objects(c *clusters.Cluster, env store.Env) (objects apply.Set, due time.Time, err error) {
	var list []ingress.Certificate
	err = s.Store.View(func(tx *store.Tx) error {
		list, due, err = s.served(tx, env)
		return err
	})
	if err != nil {
		return objects, due, err
	}
	return c.Ingress.Certificates(clusters.EnvNamespace(env), list), due, nil
}

func (s *Service) deliver(ctx context.Context, run *task.Run, env store.Env) error {
	return s.Clusters.RunStep(ctx, run, env.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		objects, due, err := s.Objects(c, env)
		if err != nil {
			return err
		}
		delivered, err := objects.Apply(ctx, env.Certificate)
		if err != nil {
			return err
		}
		return target.EditEnv(s.Store, env, func(env *store.Env) { env.Certificate, env.RenewAt = delivered, due })
	})
}

// markUndelivered has maintenance give the ingress a new certificate, in case the job that made it does not.
func markUndelivered(tx *store.Tx, env string) {
	store.Envs.Edit(tx, env, func(env *store.Env) { env.RenewAt = time.Now().UTC() })
}

// RenewDue renews those of the environments' own CAs. A change of the ACME directory makes all due, since it changes
// which ones are served.
func (s *Service) RenewDue() error {
	return s.Store.Update(func(tx *store.Tx) error {
		before, _ := store.Settings.Get(tx, directorySetting)
		store.Settings.Put(tx, directorySetting, s.Directory)
		for _, env := range store.Envs.List(tx, "") {
			isDue := time.Now().After(env.RenewAt) && !s.Engine.Claimed(target.IsolationClaim(env).Key)
			if env.State == store.EnvReady && (before != s.Directory || isDue) {
				s.Jobs.SubmitOwn(tx, target.OfEnv(env), renewTasks("Update the certificates of "+env.Name, env))
			}
		}
		return nil
	})
}

// Remove deletes the certificates and orders of an environment.
func Remove(tx *store.Tx, env store.Env) {
	for _, domain := range env.Domains() {
		certs.Remove(tx, domain)
		store.Orders.Delete(tx, domain)
	}
}
