// Package certificates sees that each domain and host name serves a valid certificate: one from a public CA, ordered by
// ACME, or else one from its environment's own CA. It renews both, and gives them to the ingress.
package certificates

import (
	"context"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/dnssync"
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
	Store     *store.Store
	Engine    *task.Engine
	Jobs      *jobs.Service
	Domains   *domains.Service
	Clusters  *clusters.Registry
	Providers *dnssync.Service
	// Directory is that of a public CA, if there is one, and Email the contact of dodo's account there.
	Directory, Email string
	// Limit is that CA's on the new certificates of a registered domain.
	Limit certs.Limit

	// mayBeDue is notified when a domain or a host name may need an order.
	mayBeDue chan struct{}
	// orders are those that talk to the CA now.
	orders background.Slots
	// delivering is by environment, and firstTry by cluster.
	delivering, firstTry background.Locks
}

// Register says how the package's steps run.
func (s *Service) Register() {
	s.mayBeDue, s.orders = make(chan struct{}, 1), make(background.Slots, maxOrders)
	s.Domains.OnConnection(func(string) { s.LookForDue() })
	target.HandleEnvStep(s.Engine, s.Store, issueStep, s.issue)
	target.HandleEnvStep(s.Engine, s.Store, deliverStep, s.Deliver)
	awaitDelegationStep.Handle(s.Engine, s.awaitDelegation)
	orderStep.Handle(s.Engine, s.order)
	orderHostStep.Handle(s.Engine, s.orderHost)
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

// RenewTasks bring an environment's own certificates, and what its cluster has, up to date.
func RenewTasks(title string, env store.Env) *task.Task {
	return task.Sequence(title, IssueTask(env), DeliverTask(env)).
		Claiming(append(target.OfEnv(env).Claims(), target.IsolationClaim(env))...)
}

// Serving returns a domain's trusted certificate while it has a valid one, and otherwise its own CA's.
func (s *Service) Serving(tx *store.Tx, domain string) (pair certs.Pair, trusted, ok bool) {
	if pair, ok := s.trusted(tx, certs.ForDomain(domain)); ok {
		return pair, true, true
	}
	pair, ok = certs.Current(tx, domain)
	return pair, false, ok
}

// trusted returns a subject's certificate from a public CA, while that is valid and the server has such a CA.
func (s *Service) trusted(tx *store.Tx, subject certs.Subject) (certs.Pair, bool) {
	if s.Directory == "" {
		return certs.Pair{}, false
	}
	pair, _ := certs.Trusted(tx, subject)
	leaf, err := pair.Leaf()
	return pair, err == nil && time.Now().Before(leaf.NotAfter)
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
		d, err := s.plan(tx, env)
		if err != nil {
			return err
		}
		store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.RenewAt = d.due })
		return nil
	})
}

// RenewDue renews those of the environments' own CAs. A change of the ACME directory makes all due, since it changes
// which ones are served.
func (s *Service) RenewDue() error {
	before, _, err := store.Settings.Read(s.Store, directorySetting)
	if err != nil {
		return err
	}
	isDue := func(env store.Env) bool {
		isOld := time.Now().After(env.RenewAt) && !s.Engine.Claimed(target.IsolationClaim(env).Key)
		return env.State == store.EnvReady && (before != s.Directory || isOld)
	}
	// Reading all environments would hold up every writer.
	due, err := target.EnvsWhere(s.Store, isDue)
	if err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		store.Settings.Put(tx, directorySetting, s.Directory)
		s.pruneHosts(tx)
		for _, env := range due {
			if env, _ := store.Envs.Get(tx, env.Name); isDue(env) {
				s.Jobs.SubmitOwn(tx, target.OfEnv(env), RenewTasks("Update the certificates of "+env.Name, env))
			}
		}
		return nil
	})
}

// RemoveDomains deletes the certificates and orders of some of an environment's domains, and of the names in them.
func RemoveDomains(tx *store.Tx, env store.Env, list []string) {
	for _, domain := range list {
		remove(tx, certs.ForDomain(domain))
		RemoveHosts(tx, env, domain)
	}
}

// RemoveHosts deletes those of an environment's host names in a domain or, with none, of all.
func RemoveHosts(tx *store.Tx, env store.Env, domain string) {
	for _, key := range store.Orders.Keys(tx, certs.HostKeys(domain)) {
		if subject := certs.HostOfKey(key); subject.EnvID == env.ID {
			remove(tx, subject)
		}
	}
}

func remove(tx *store.Tx, subject certs.Subject) {
	certs.Remove(tx, subject)
	store.Orders.Delete(tx, subject.Key())
}

// pruneHosts keeps the certificate of a name that nothing uses until it ends, so that an app which comes back costs no
// order.
func (s *Service) pruneHosts(tx *store.Tx) {
	for _, key := range store.Orders.Keys(tx, certs.HostKeys("")) {
		subject := certs.HostOfKey(key)
		order, _ := store.Orders.Get(tx, key)
		pair, _ := certs.Trusted(tx, subject)
		leaf, err := pair.Leaf()
		isOver := err != nil || time.Now().After(leaf.NotAfter)
		if isOver && time.Since(order.RetryAt) > 24*time.Hour && !s.Engine.Claimed(orderClaim(subject)) {
			remove(tx, subject)
		}
	}
}
