package certificates

import (
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/authz"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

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
	// Warning says that the CA's limits are near, or that they keep the domain waiting until TurnAt.
	Warning string    `json:"warning,omitempty"`
	TurnAt  time.Time `json:"turnAt,omitzero"`
}

// List returns those of an environment's domains.
func (s *Service) List(actor *authz.Actor, envName string) (list []Certificate, err error) {
	err = actor.ViewEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		for _, domain := range env.Domains() {
			pair, trusted, _ := s.Serving(tx, domain)
			leaf, err := pair.Leaf()
			if err != nil {
				continue // it has none yet
			}
			c := Certificate{
				Domain: domain, Names: leaf.DNSNames, Issuer: leaf.Issuer.CommonName,
				Trusted: trusted, Expires: leaf.NotAfter,
			}
			c.Renews, err = pair.RenewalTime()
			if err != nil {
				return err
			}
			order, _ := store.Orders.Get(tx, domain)
			if trusted {
				c.Renews = order.RenewAt
			}
			if order.Error != "" && s.Directory != "" {
				c.Error, c.RetryAt = order.Error, order.RetryAt
			}
			c.Warning, c.TurnAt = s.warningOn(tx, domain)
			list = append(list, c)
		}
		return nil
	})
	return list, err
}

// CA returns the certificates of an environment's own CAs, for all its domains or for the chosen one, in PEM.
func (s *Service) CA(actor *authz.Actor, zone domains.Zone) (pem []byte, err error) {
	env, list, err := s.Domains.FindZone(actor, zone, store.Read)
	if err != nil {
		return nil, err
	}
	err = s.Store.View(func(tx *store.Tx) error {
		for _, domain := range zone.Chosen(list) {
			one, ok := certs.CA(tx, domain)
			if !ok {
				return target.NotYet(env, "CA")
			}
			pem = append(pem, one...)
		}
		return nil
	})
	return pem, err
}

// Renew gets new certificates now, whether they are due or not, as far as the CA's limits can spare them.
func (s *Service) Renew(actor *authz.Actor, envName string, timeout time.Duration) (job jobs.Job, err error) {
	err = actor.UpdateEnv(envName, store.Admin, func(tx *store.Tx, env store.Env) error {
		if err := target.CheckChangeable(env); err != nil {
			return err
		}
		if err := s.Jobs.CheckBacklog(actor); err != nil {
			return err
		}
		renew := reissue
		if s.Directory != "" {
			renew = s.reorder
		}
		tasks, err := renew(tx, env, "Renew the certificates of "+env.Name)
		if err != nil {
			return err
		}
		job = s.Jobs.SubmitFor(tx, actor, jobs.Request{Target: target.OfEnv(env), Tasks: tasks, Timeout: timeout})
		return nil
	})
	return job, err
}

// reissue has an environment's own CAs issue new certificates, and returns the tasks that deliver them.
func reissue(tx *store.Tx, env store.Env, title string) (*task.Task, error) {
	for _, domain := range env.Domains() {
		if err := certs.Reissue(tx, domain, time.Now()); err != nil {
			return nil, err
		}
	}
	markUndelivered(tx, env.Name)
	return renewTasks(title, env), nil
}

// reorder makes an environment's trusted certificates due, and returns the tasks that order them. It refuses only if
// none can be spared.
func (s *Service) reorder(tx *store.Tx, env store.Env, title string) (*task.Task, error) {
	root := task.Together(title)
	var refusals []error
	for _, domain := range env.Domains() {
		if err := s.checkSpare(tx, domain); err != nil {
			refusals = append(refusals, err)
			kept := &task.Task{Title: "Keep the certificate of " + domain, State: task.Done, Note: err.Error()}
			root.Tasks = append(root.Tasks, kept)
			continue
		}
		store.Orders.Edit(tx, domain, func(order *store.Order) { order.RenewAt = time.Now().UTC() })
		order := orderTasks(env, domain)
		order.Claims[0].Supersede = true
		root.Tasks = append(root.Tasks, order)
	}
	if len(refusals) == len(root.Tasks) {
		return nil, refusals[0]
	}
	return root, nil
}
