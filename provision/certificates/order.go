package certificates

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/background"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

const (
	awaitDelegationStep task.Kind[domainRef] = "acme.await-delegation"
	orderStep           task.Kind[domainRef] = "acme.order"

	// No watch tells of a registrar's change. `dns check` ends the pause early.
	delegationPause = time.Minute
	// lagPause is for a resolver or a secondary that is only a little behind.
	lagPause = 5 * time.Second

	// A failed order is tried again after this, doubled each time, which is well within Let's Encrypt's five failures
	// an hour. The count is in the store, so that a restart does not begin anew.
	orderBackoff = 30 * time.Minute
	maxDoublings = 5
)

type domainRef struct {
	target.EnvRef
	Domain string `json:"domain"`
}

func orderClaim(domain string) string { return "order/" + domain }

// orderTasks takes no claim on the environment, as it may wait for days.
func orderTasks(env store.Env, domain string) *task.Task {
	ref := domainRef{target.RefTo(env), domain}
	return task.Sequence("Get a trusted certificate for "+domain,
		awaitDelegationStep.Step("Wait until the domain is delegated", ref),
		orderStep.Step("Order the certificate", ref),
		DeliverTask(env),
	).Claiming(task.Claim{Key: orderClaim(domain)})
}

func (s *Service) acme() certs.ACME {
	return certs.ACME{Store: s.Store, Directory: s.Directory, Email: s.Email, Limit: s.Limit}
}

// checkStillWanted ends an order's job once its environment or its CA is gone.
func (s *Service) checkStillWanted(ref domainRef) error {
	env, err := target.LoadEnv(s.Store, ref.EnvRef)
	switch {
	case err != nil:
		return err
	case env.State == store.EnvDeleting:
		return target.ErrEnvGone
	case s.Directory == "":
		return errors.New("the server no longer has an --acme-directory")
	}
	return nil
}

func (s *Service) awaitDelegation(ctx context.Context, run *task.Run, ref domainRef) error {
	if err := s.checkStillWanted(ref); err != nil {
		return err
	}
	if !s.Domains.Resolver.Asks(ref.Domain) {
		run.Note("a reserved name, so nobody is asked")
	} else if err := s.awaitResolver(ctx, ref); err != nil {
		return err
	}
	if err := s.Domains.Zones.Lagging(ctx, ref.Domain); err != nil {
		return task.Wait(err.Error(), background.After(lagPause))
	}
	return nil
}

// awaitResolver has the step wait until the world gets dodo's answers for the domain.
func (s *Service) awaitResolver(ctx context.Context, ref domainRef) error {
	delegated := s.Domains.NextDelegation(delegationPause)
	err := s.Domains.CheckReachable(ctx, ref.Domain)
	if err == nil || s.mayRenew(ctx, ref.Domain) {
		return nil
	}
	// A resolver remembers a missing name for a while, even once the parent has it.
	if s.Domains.IsDelegated(ref.Domain) {
		return task.Wait(ref.Domain+": the parent has the delegation, "+
			"but the resolver does not get dodo's answers yet; "+
			"if that lasts, check that port 53 reaches dodo, or give it a public resolver with --dns-resolver",
			background.After(lagPause))
	}
	reason := fmt.Sprintf("%s: %v; see what to do with: ssh dodo dns check %s", ref.Domain, err, ref.Env)
	return task.Wait(reason, delegated)
}

// mayRenew lets the parent's word do for a domain that a CA has reached before, as a LAN's resolver often overrides it.
func (s *Service) mayRenew(ctx context.Context, domain string) bool {
	if order, _, _ := store.Orders.Read(s.Store, domain); order.Directory == "" {
		return false
	}
	_, err := s.Domains.CheckDelegation(ctx, domain)
	return err == nil && s.Domains.IsDelegated(domain)
}

// editOrder returns ErrEnvGone for a domain that is no environment's, or has no zone yet.
func (s *Service) editOrder(domain string, edit func(*store.Tx, *store.Order) error) error {
	return s.Store.Update(func(tx *store.Tx) error {
		if _, ok := store.EnvOfDomain(tx, domain); !ok || !s.Domains.Zones.HasKey(tx, domain) {
			return target.ErrEnvGone
		}
		order, _ := store.Orders.Get(tx, domain)
		if err := edit(tx, &order); err != nil {
			return err
		}
		store.Orders.Put(tx, domain, order)
		return nil
	})
}

func (s *Service) order(ctx context.Context, run *task.Run, ref domainRef) error {
	if err := s.checkStillWanted(ref); err != nil {
		return err
	}
	state, _, err := store.Orders.Read(s.Store, ref.Domain)
	if err != nil || !s.isDue(state) {
		return err
	}
	if state.Limited && s.mustPause(state) {
		return s.awaitRateLimit(state)
	}
	if err := s.awaitTurn(ref.Domain); err != nil {
		return err
	}
	run.Await("asking the CA", false)
	replaces := s.trustedLeaf(ref.Domain, state)
	pair, err := s.acme().Order(ctx, ref.Domain, replaces, prover{s.Domains.Zones, run, ref.Domain})
	if err != nil && ctx.Err() != nil {
		return err
	}
	defer run.Note("")
	if err != nil {
		return s.recordFailure(ref.Domain, err)
	}
	return s.editOrder(ref.Domain, func(tx *store.Tx, order *store.Order) error {
		renewAt, err := certs.SaveTrusted(tx, ref.Domain, pair)
		if err != nil {
			return err
		}
		s.acme().RecordIssued(tx, ref.Domain, replaces != nil, time.Now())
		*order = store.Order{Directory: s.Directory, AskAt: time.Now().Add(time.Hour), RenewAt: renewAt}
		markUndelivered(tx, ref.Env)
		return nil
	})
}

// recordFailure notes when to order again, and returns the step's result.
func (s *Service) recordFailure(domain string, cause error) error {
	var state store.Order
	limit, isLimit := errors.AsType[*certs.LimitError](cause)
	err := s.editOrder(domain, func(_ *store.Tx, order *store.Order) error {
		order.Tried, order.Error, order.Limited = s.Directory, text.Shorten(text.Line(cause.Error()), 400), isLimit
		if isLimit {
			order.RetryAt = limit.Until.UTC()
		} else {
			order.RetryAt = time.Now().UTC().Add(orderBackoff << min(order.Failures, maxDoublings))
			order.Failures++
			order.Queued = time.Time{}
		}
		state = *order
		return nil
	})
	if isLimit && err == nil {
		return s.awaitRateLimit(state)
	}
	return errors.Join(cause, err)
}

func (s *Service) awaitRateLimit(state store.Order) error {
	reason := fmt.Sprintf("the CA's rate limit is reached; dodo tries again at %s (%s)",
		text.Stamp(state.RetryAt), state.Error)
	return task.Wait(reason, s.wakeBy(state.RetryAt))
}

func (s *Service) isDue(state store.Order) bool {
	return state.Directory != s.Directory || !time.Now().Before(state.RenewAt)
}

// mustPause reports whether the present CA was asked too lately to be asked again.
func (s *Service) mustPause(state store.Order) bool {
	return state.Tried == s.Directory && time.Now().Before(state.RetryAt)
}

// trustedLeaf returns a domain's trusted certificate, if the present CA issued it.
func (s *Service) trustedLeaf(domain string, state store.Order) (leaf *x509.Certificate) {
	_ = s.Store.View(func(tx *store.Tx) error { // without it, the order only counts as a new one
		if pair, ok := certs.Trusted(tx, domain); ok && state.Directory == s.Directory {
			leaf, _ = pair.Leaf()
		}
		return nil
	})
	return leaf
}
