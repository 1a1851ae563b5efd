package certificates

import (
	"cmp"
	"iter"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/authz"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// Certificate is the one that a domain serves, or a host name that has its own.
type Certificate struct {
	// Domain is that of a domain's certificate, and the host name of another, which then has Host set.
	Domain  string    `json:"domain"`
	Host    bool      `json:"host,omitempty"`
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

// List returns those of an environment's domains, and then the trusted ones of its host names.
func (s *Service) List(actor *authz.Actor, envName string) (list []Certificate, err error) {
	err = actor.ViewEnv(envName, store.Read, func(tx *store.Tx, env store.Env) error {
		w := s.newWarner(tx)
		for _, domain := range env.Domains() {
			if pair, trusted, ok := s.Serving(tx, domain); ok {
				list = append(list, w.describe(certs.ForDomain(domain), pair, trusted))
			}
		}
		for subject, pair := range s.ofHosts(tx, env) {
			list = append(list, w.describe(subject, pair, true))
		}
		return nil
	})
	return list, err
}

// ofHosts yields the trusted certificates that an environment's host names have of their own.
func (s *Service) ofHosts(tx *store.Tx, env store.Env) iter.Seq2[certs.Subject, certs.Pair] {
	return func(yield func(certs.Subject, certs.Pair) bool) {
		for _, host := range store.Hosts.Scan(tx, store.Key(env.Name, "")) {
			pair, subject, trusted := s.trustedFor(tx, env, host.Name)
			if trusted && subject == certs.ForHost(env, host.Name) && !yield(subject, pair) {
				return
			}
		}
	}
}

// HostExpiries says when each of those ends.
func (s *Service) HostExpiries(tx *store.Tx, env store.Env) map[string]time.Time {
	expiries := map[string]time.Time{}
	for subject, pair := range s.ofHosts(tx, env) {
		if leaf, err := pair.Leaf(); err == nil {
			expiries[subject.Name] = leaf.NotAfter
		}
	}
	return expiries
}

func (w warner) describe(subject certs.Subject, pair certs.Pair, trusted bool) Certificate {
	c := Certificate{Domain: subject.Name, Host: subject.IsHost(), Trusted: trusted}
	if leaf, err := pair.Leaf(); err == nil {
		c.Names, c.Issuer, c.Expires = leaf.DNSNames, leaf.Issuer.CommonName, leaf.NotAfter
		c.Renews, _ = pair.RenewalTime() // it has just been parsed
	}
	order, _ := store.Orders.Get(w.tx, subject.Key())
	if trusted {
		c.Renews = order.RenewAt
	}
	isOrdered := subject.IsHost() || w.Domains.Way(w.tx, subject.Name) != domains.ByRecords
	if order.Error != "" && w.Directory != "" && isOrdered {
		c.Error, c.RetryAt = order.Error, order.RetryAt
	}
	c.Warning, c.TurnAt = w.warning(subject)
	return c
}

// HostState says whether one of an environment's host names has a trusted certificate, until when, and what keeps its
// order from going through, if anything does.
type HostState struct {
	Trusted bool
	Expires time.Time
	Problem string
}

// HostStates returns a function that gives the state of each of an environment's host names, for as long as tx lasts.
func (s *Service) HostStates(tx *store.Tx, env store.Env) func(store.Host) HostState {
	w := s.newWarner(tx)
	return func(host store.Host) (state HostState) {
		pair, _, trusted := s.trustedFor(tx, env, host.Name)
		if leaf, err := pair.Leaf(); trusted && err == nil {
			state.Trusted, state.Expires = true, leaf.NotAfter
		}
		switch domain := env.DomainOf(host.Name); {
		case s.Directory == "":
		case s.needsOwn(tx, env, host):
			state.Problem = s.orderProblem(tx, w, certs.ForHost(env, host.Name))
		case !state.Trusted && domains.IsPlain(env, host.Name):
			state.Problem = cmp.Or(s.providerProblem(tx, domain), s.orderProblem(tx, w, certs.ForDomain(domain)))
		}
		return state
	}
}

func (s *Service) orderProblem(tx *store.Tx, w warner, subject certs.Subject) string {
	if warning, turn := w.warning(subject); !turn.IsZero() {
		return warning
	}
	if order, _ := store.Orders.Get(tx, subject.Key()); order.Error != "" {
		return "its order failed; next try at " + text.Stamp(order.RetryAt) + ": " + order.Error
	}
	return ""
}

func (s *Service) providerProblem(tx *store.Tx, domain string) string {
	if s.Domains.Way(tx, domain) != domains.ByProvider {
		return ""
	}
	state, _ := s.Providers.StateIn(tx, domain)
	return state.Problem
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
	return RenewTasks(title, env), nil
}

// reorder makes an environment's trusted certificates due, and returns the tasks that order them. It refuses only if
// none can be spared.
func (s *Service) reorder(tx *store.Tx, env store.Env, title string) (*task.Task, error) {
	r := renewal{Service: s, tx: tx, root: task.Together(title)}
	for _, domain := range env.Domains() {
		if s.Domains.Way(tx, domain) == domains.ByRecords {
			r.makeDue(certs.ForDomain(domain)) // the names that it still covers then get their own
		} else {
			r.add(certs.ForDomain(domain), orderTasks(env, domain))
		}
	}
	ofDomains := len(r.root.Tasks)
	for _, host := range store.Hosts.List(tx, store.Key(env.Name, "")) {
		// A name in a domain that is not connected waits with the domain's own order.
		waits := domains.IsPlain(env, host.Name) && s.Domains.Way(tx, env.DomainOf(host.Name)) == domains.NotConnected
		if s.needsOwn(tx, env, host) && (mayOrder(host) || !waits) {
			r.add(certs.ForHost(env, host.Name), orderHostTask(env, host.Name))
		}
	}
	if len(r.refusals) > 0 && len(r.refusals) == len(r.root.Tasks) {
		return nil, r.refusals[0]
	}
	if len(r.root.Tasks) > 0 && len(r.root.Tasks) == ofDomains {
		return r.root, nil
	}
	r.root.Title = "Order the certificates"
	return task.Sequence(title, r.root, DeliverTask(env)), nil
}

// renewal gathers the orders of one `cert renew`.
type renewal struct {
	*Service
	tx       *store.Tx
	root     *task.Task
	refusals []error
}

func (r *renewal) add(subject certs.Subject, order *task.Task) {
	if err := r.checkSpare(r.tx, subject); err != nil {
		r.refusals = append(r.refusals, err)
		order = &task.Task{Title: "Keep the certificate of " + subject.Name, State: task.Done, Note: err.Error()}
	} else {
		r.makeDue(subject)
		order.Claims[0].Supersede = true
	}
	r.root.Tasks = append(r.root.Tasks, order)
}

func (r *renewal) makeDue(subject certs.Subject) {
	store.Orders.Edit(r.tx, subject.Key(), func(order *store.Order) { order.RenewAt = time.Now().UTC() })
}
