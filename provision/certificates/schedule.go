package certificates

import (
	"context"
	"errors"
	"time"

	"dodo/provision/audit"
	"dodo/provision/background"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// longestPause bounds the time between two looks at the orders.
const longestPause = time.Hour

func (s *Service) jobEnded(tx *store.Tx, job task.Job) {
	for t := range job.All() {
		if t.Kind == string(domains.KeyStep) || t.Kind == string(orderStep) {
			tx.AfterCommit(func() { background.Notify(s.mayBeDue) })
			return
		}
	}
}

// KeepTrusted orders certificates as they fall due, and as domains are added, until ctx ends.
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

// orderDue starts the orders that are due, and returns when to look again.
func (s *Service) orderDue(ctx context.Context, askAll bool) (time.Time, error) {
	next := time.Now().Add(longestPause)
	envs, err := target.AllEnvs(s.Store)
	if err != nil {
		return next, err
	}
	var failures []error
	for _, env := range envs {
		for _, domain := range env.Domains() {
			if env.State != store.EnvReady || s.Engine.Claimed(orderClaim(domain)) {
				continue
			}
			at, err := s.orderIfDue(ctx, env, domain, askAll)
			failures = append(failures, err)
			if at.After(time.Now()) && at.Before(next) {
				next = at
			}
		}
	}
	return next, errors.Join(failures...)
}

func (s *Service) orderIfDue(ctx context.Context, env store.Env, domain string, ask bool) (next time.Time, err error) {
	state, _, err := store.Orders.Read(s.Store, domain)
	if err != nil {
		return next, err
	}
	if !s.isDue(state) && (ask || time.Now().After(state.AskAt)) {
		state, err = s.askAdvice(ctx, domain, state)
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
	return next, s.startOrder(env, domain)
}

// askAdvice records when the CA wants a certificate renewed, and when to ask again.
func (s *Service) askAdvice(ctx context.Context, domain string, state store.Order) (store.Order, error) {
	leaf := s.trustedLeaf(domain, state)
	if leaf == nil {
		return state, nil
	}
	state.RenewAt, state.AskAt = s.acme().Advice(ctx, leaf, state.RenewAt)
	return state, s.editOrder(domain, func(_ *store.Tx, order *store.Order) error {
		order.RenewAt, order.AskAt = state.RenewAt, state.AskAt
		return nil
	})
}

func (s *Service) startOrder(env store.Env, domain string) error {
	err := s.editOrder(domain, func(tx *store.Tx, order *store.Order) error {
		// A job that is canceled or times out is not started again at once.
		order.Tried, order.RetryAt, order.Limited = s.Directory, time.Now().UTC().Add(orderBackoff), false
		order.Queued = time.Time{}
		job := s.Jobs.SubmitOwn(tx, target.OfEnv(env), orderTasks(env, domain))
		audit.RecordOwn(tx, target.OfEnv(env), "order a certificate for "+domain, job.ID)
		return nil
	})
	if errors.Is(err, target.ErrEnvGone) {
		return nil
	}
	return err
}
