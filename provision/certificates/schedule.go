package certificates

import (
	"context"
	"errors"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/audit"
	"dodo/provision/background"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// longestPause bounds the time between two looks at the orders.
const longestPause = time.Hour

// LookForDue has the orders looked at soon.
func (s *Service) LookForDue() { background.Notify(s.mayBeDue) }

func (s *Service) jobEnded(tx *store.Tx, job task.Job) {
	for t := range job.All() {
		if ref, ok := orderStep.Args(t); ok {
			s.orderEnded(tx, ref.Env, certs.ForDomain(ref.Domain))
		} else if ref, ok := orderHostStep.Args(t); ok {
			s.orderEnded(tx, ref.Env, ref.subject())
		} else if t.Kind == string(domains.KeyStep) {
			tx.AfterCommit(s.LookForDue)
		}
	}
}

// orderEnded frees the order's place in the line, and withdraws challenges that a crash has left.
func (s *Service) orderEnded(tx *store.Tx, envName string, subject certs.Subject) {
	store.Orders.Edit(tx, subject.Key(), func(order *store.Order) { order.Queued = time.Time{} })
	env, _ := store.Envs.Get(tx, envName)
	for _, domain := range env.Domains() {
		s.Domains.SetChallenges(tx, domain, subject.Key(), nil)
	}
	tx.AfterCommit(s.LookForDue)
}

// KeepTrusted orders certificates as they fall due, and as domains and host names become ready, until ctx ends.
func (s *Service) KeepTrusted(ctx context.Context) {
	// At its start, dodo asks the CA's advice on every certificate.
	for askAll := true; ; askAll = false {
		next, err := s.orderDue(ctx, askAll)
		background.LogError(ctx, err)
		select {
		case <-s.mayBeDue:
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
			return
		}
	}
}

// orderable is a subject that the CA can check.
type orderable struct {
	env     store.Env
	subject certs.Subject
}

func (s *Service) orderables(tx *store.Tx) (list []orderable) {
	for _, env := range store.Envs.Scan(tx, "") {
		if env.State != store.EnvReady {
			continue
		}
		for _, domain := range env.Domains() {
			if s.Domains.Way(tx, domain).WritesDNS() {
				list = append(list, orderable{env, certs.ForDomain(domain)})
			}
		}
		for _, host := range store.Hosts.Scan(tx, store.Key(env.Name, "")) {
			if mayOrder(host) && s.needsOwn(tx, env, host) {
				list = append(list, orderable{env, certs.ForHost(env, host.Name)})
			}
		}
	}
	return list
}

// orderDue starts the orders that are due, and returns when to look again.
func (s *Service) orderDue(ctx context.Context, askAll bool) (time.Time, error) {
	next := time.Now().Add(longestPause)
	var list []orderable
	failures := []error{s.Store.View(func(tx *store.Tx) error {
		list = s.orderables(tx)
		return nil
	})}
	for _, o := range list {
		if s.Engine.Claimed(orderClaim(o.subject)) {
			continue
		}
		at, err := s.orderIfDue(ctx, o, askAll)
		failures = append(failures, err)
		if at.After(time.Now()) && at.Before(next) {
			next = at
		}
	}
	return next, errors.Join(failures...)
}

func (s *Service) orderIfDue(ctx context.Context, o orderable, ask bool) (next time.Time, err error) {
	state, _, err := store.Orders.Read(s.Store, o.subject.Key())
	if err != nil {
		return next, err
	}
	if !s.isDue(state) && (ask || time.Now().After(state.AskAt)) {
		state, err = s.askAdvice(ctx, o.subject, state)
		if err != nil {
			return next, err
		}
	}
	switch {
	case !s.isDue(state) && state.AskAt.After(time.Now()) && state.AskAt.Before(state.RenewAt):
		return state.AskAt, nil
	case !s.isDue(state):
		return state.RenewAt, nil
	case s.mustPause(state):
		return state.RetryAt, nil
	}
	return next, s.startOrder(o)
}

// askAdvice records when the CA wants a certificate renewed, and when to ask again.
func (s *Service) askAdvice(ctx context.Context, subject certs.Subject, state store.Order) (store.Order, error) {
	leaf := s.trustedLeaf(subject)
	if leaf == nil {
		return state, nil
	}
	state.RenewAt, state.AskAt = s.acme().Advice(ctx, leaf, state.RenewAt)
	return state, s.editOrder(subject, func(_ *store.Tx, order *store.Order) error {
		order.RenewAt, order.AskAt = state.RenewAt, state.AskAt
		return nil
	})
}

func (o orderable) tasks() *task.Task {
	if o.subject.IsHost() {
		return task.Sequence("Get a trusted certificate for "+o.subject.Name, orderHostTask(o.env, o.subject.Name))
	}
	return orderTasks(o.env, o.subject.Name)
}

func (s *Service) startOrder(o orderable) error {
	err := s.editOrder(o.subject, func(tx *store.Tx, order *store.Order) error {
		// A job that is canceled or times out is not started again at once.
		order.Tried, order.RetryAt, order.Limited = s.Directory, time.Now().UTC().Add(orderBackoff), false
		order.Queued = time.Time{}
		job := s.Jobs.SubmitOwn(tx, target.OfEnv(o.env), o.tasks())
		audit.RecordOwn(tx, target.OfEnv(o.env), "order a certificate for "+o.subject.Name, job.ID)
		return nil
	})
	if errors.Is(err, target.ErrEnvGone) {
		return nil
	}
	return err
}
