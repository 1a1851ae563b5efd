package provision

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

const (
	awaitDelegationStep task.Kind[domainRef] = "acme.await-delegation"
	orderStep           task.Kind[domainRef] = "acme.order"

	// No watch tells of a registrar's change. `dns check` ends the pause early.
	delegationPause = time.Minute
	// A failed order is tried again after this, doubled each time, which is well
	// within Let's Encrypt's five failures an hour.
	orderBackoff = 30 * time.Minute
	maxBackoffs  = 5
)

type domainRef struct {
	envRef
	Domain string `json:"domain"`
}

func orderClaim(domain string) string { return "order/" + domain }

// orderTree takes no claim on the walls, as it may wait for days.
func orderTree(env store.Env, domain string) *task.Task {
	ref := domainRef{refTo(env), domain}
	return task.Sequence("Get a trusted certificate for "+domain,
		awaitDelegationStep.Step("Wait until the domain is delegated", ref),
		orderStep.Step("Order the certificate", ref),
		deliverStep.Step("Give the ingress its certificate", ref.envRef),
	).Claiming(task.Claim{Key: orderClaim(domain)})
}

func (s *Service) acme() certs.ACME {
	return certs.ACME{Store: s.store, Directory: s.config.ACME, Email: s.config.ACMEEmail}
}

// stillWanted ends an order's job once its environment or its CA is gone.
func (s *Service) stillWanted(ref domainRef) error {
	env, err := s.loadEnv(ref.envRef)
	if err == nil && env.State == store.EnvDeleting {
		err = errEnvGone
	} else if err == nil && s.config.ACME == "" {
		err = errors.New("the server no longer has an --acme-directory")
	}
	return err
}

func (s *Service) awaitDelegation(ctx context.Context, run *task.Run, ref domainRef) error {
	if err := s.stillWanted(ref); err != nil {
		return err
	}
	wake := s.delegations.after(delegationPause)
	if !s.config.Resolver.Asks(ref.Domain) {
		run.Note("a reserved name, so nobody is asked")
	} else if err := s.reaches(ctx, ref.Domain); err != nil && !s.mayRenew(ctx, ref.Domain) {
		advice := "see what to do with: ssh dodo dns check " + ref.Env
		// A resolver remembers a missing name for a while, even once the parent has it.
		if s.isDelegated(ref.Domain) {
			wake, err = after(5*time.Second), errors.New("the parent has the delegation, but the resolver does not get dodo's answers yet")
			advice = "if that lasts, check that port 53 reaches dodo, or give it a public resolver with --dns-resolver"
		}
		return task.Wait(fmt.Sprintf("%s: %v; %s", ref.Domain, err, advice), wake)
	}
	if err := s.zones.Lagging(ctx, ref.Domain); err != nil {
		return task.Wait(err.Error(), after(5*time.Second))
	}
	return nil
}

// mayRenew lets the parent's word do for a domain that a CA has reached before, as a LAN's resolver often overrides it.
func (s *Service) mayRenew(ctx context.Context, domain string) bool {
	if order, _, _ := store.Orders.Read(s.store, domain); order.Directory == "" {
		return false
	}
	_, err := s.checkDelegation(ctx, domain)
	return err == nil && s.isDelegated(domain)
}

func (s *Service) editOrder(domain string, edit func(*store.Tx, *store.Order) error) error {
	return s.store.Update(func(tx *store.Tx) error {
		if _, ok := store.EnvOfDomain(tx, domain); !ok || !s.zones.HasKey(tx, domain) {
			return errEnvGone
		}
		order, _ := store.Orders.Get(tx, domain)
		err := edit(tx, &order)
		store.Orders.Put(tx, domain, order)
		return err
	})
}

func (s *Service) order(ctx context.Context, run *task.Run, ref domainRef) error {
	state, _, err := store.Orders.Read(s.store, ref.Domain)
	if err = errors.Join(err, s.stillWanted(ref)); err != nil || !s.isDue(state) {
		return err
	}
	if state.Limited && state.Tried == s.config.ACME && time.Now().Before(state.RetryAt) {
		return limited(state)
	}
	run.Await("asking the CA", false)
	pair, err := s.acme().Order(ctx, ref.Domain, s.replaces(ref.Domain, state), prover{s, run, ref.Domain})
	if err != nil && ctx.Err() != nil {
		return err
	}
	limit, isLimit := errors.AsType[*certs.LimitError](err)
	saveErr := s.editOrder(ref.Domain, func(tx *store.Tx, order *store.Order) (saveErr error) {
		if order.Tried = s.config.ACME; err == nil {
			*order = store.Order{Directory: s.config.ACME, AskAt: time.Now().Add(time.Hour)}
			order.RenewAt, saveErr = certs.SaveTrusted(tx, ref.Domain, pair)
			// If this job does not get it to the ingress, maintenance will.
			store.Envs.Edit(tx, ref.Env, func(env *store.Env) { env.RenewAt = time.Now().UTC() })
		} else if order.Error, order.Limited = text.Shorten(text.Line(err.Error()), 400), isLimit; isLimit {
			order.RetryAt = limit.Until.UTC()
		} else {
			order.RetryAt, order.Failures = time.Now().UTC().Add(orderBackoff<<min(order.Failures, maxBackoffs)), order.Failures+1
		}
		state = *order
		return saveErr
	})
	if run.Note(""); isLimit && saveErr == nil {
		return limited(state)
	}
	return errors.Join(err, saveErr)
}

func limited(state store.Order) error {
	return task.Wait(fmt.Sprintf("the CA's rate limit is reached; dodo tries again at %s (%s)", text.Stamp(state.RetryAt), state.Error), after(time.Until(state.RetryAt)))
}

func (s *Service) isDue(state store.Order) bool {
	return state.Directory != s.config.ACME || !time.Now().Before(state.RenewAt)
}

// replaces returns a domain's trusted certificate, if the present CA issued it.
func (s *Service) replaces(domain string, state store.Order) (leaf *x509.Certificate) {
	_ = s.store.View(func(tx *store.Tx) error { // without it, the order only counts as a new one
		if pair, ok := certs.Trusted(tx, domain); ok && state.Directory == s.config.ACME {
			leaf, _ = pair.Leaf()
		}
		return nil
	})
	return leaf
}

// prover answers the CA's challenges from dodo's own zone.
type prover struct {
	*Service
	run    *task.Run
	domain string
}

func (p prover) Present(ctx context.Context, values map[string][]string) error {
	if err := p.zones.SetChallenges(p.domain, values); err != nil {
		return err
	}
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := p.zones.Lagging(ctx, p.domain)
		if err == nil {
			p.run.Note("the CA is checking the challenges")
			return nil
		}
		p.run.Await(err.Error(), pause > time.Second)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (p prover) Withdraw(name, value string) error {
	return p.zones.RemoveChallenge(p.domain, name, value)
}

// orderCertificates starts the orders that are due, and returns when to look again.
// With fresh, it asks the CA's advice on every certificate.
func (s *Service) orderCertificates(envs []store.Env, fresh bool) (next time.Time, err error) {
	next = time.Now().Add(maintenancePeriod)
	for _, env := range envs {
		for _, domain := range env.Domains() {
			if s.config.ACME == "" || env.State != store.EnvReady || s.engine.Claimed(orderClaim(domain)) {
				continue
			}
			at, failed := s.tendOrder(env, domain, fresh)
			if err = errors.Join(err, failed); at.After(time.Now()) && at.Before(next) {
				next = at
			}
		}
	}
	return next, err
}

func (s *Service) tendOrder(env store.Env, domain string, fresh bool) (next time.Time, err error) {
	state, _, err := store.Orders.Read(s.store, domain)
	if !s.isDue(state) && (fresh || time.Now().After(state.AskAt)) {
		if leaf := s.replaces(domain, state); leaf != nil {
			state.RenewAt, state.AskAt = s.acme().Advice(s.life, leaf, state.RenewAt)
			err = s.editOrder(domain, func(_ *store.Tx, order *store.Order) error {
				order.RenewAt, order.AskAt = state.RenewAt, state.AskAt
				return nil
			})
		}
	}
	switch {
	case err != nil:
		return next, err
	case !s.isDue(state) && state.AskAt.After(time.Now()) && state.AskAt.Before(state.RenewAt):
		return state.AskAt, nil
	case !s.isDue(state):
		return state.RenewAt, nil
	case time.Now().Before(state.RetryAt) && state.Tried == s.config.ACME:
		return state.RetryAt, nil
	}
	err = s.editOrder(domain, func(tx *store.Tx, order *store.Order) error {
		// A job that is canceled or times out is not started again at once.
		order.Tried = s.config.ACME
		order.RetryAt, order.Limited = time.Now().UTC().Add(orderBackoff), false
		auditOwn(tx, env, "order a certificate for "+domain, s.submitAs(tx, systemUser, env, orderTree(env, domain), 0))
		return nil
	})
	if errors.Is(err, errEnvGone) {
		err = nil // or its zone is not there yet
	}
	return next, err
}
