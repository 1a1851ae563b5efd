package certificates

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/background"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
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

	// maxOrders keeps within what Let's Encrypt takes of one client in a second.
	maxOrders = 10
)

type domainRef struct {
	target.EnvRef
	Domain string `json:"domain"`
}

func orderClaim(subject certs.Subject) string { return "order/" + subject.Key() }

// orderTasks takes no claim on the environment, as it may wait for days.
func orderTasks(env store.Env, domain string) *task.Task {
	ref := domainRef{target.RefTo(env), domain}
	return task.Sequence("Get a trusted certificate for "+domain,
		awaitDelegationStep.Step("Wait until the CA can check the domain", ref),
		orderStep.Step("Order the certificate", ref),
		DeliverTask(env),
	).Claiming(task.Claim{Key: orderClaim(certs.ForDomain(domain))})
}

func (s *Service) acme() certs.ACME {
	return certs.ACME{Store: s.Store, Directory: s.Directory, Email: s.Email, Limit: s.Limit}
}

// checkStillWanted ends an order's job once its environment, its domain or its CA is gone.
func (s *Service) checkStillWanted(ref target.EnvRef, subject certs.Subject) error {
	env, err := target.LoadEnv(s.Store, ref)
	switch {
	case err != nil:
		return err
	case env.State == store.EnvDeleting:
		return target.ErrEnvGone
	case !subject.IsHost() && !domains.Keeps(env, subject.Name):
		return errs.NotFound.Errorf("%s no longer has the domain %s", env.Name, subject.Name)
	case s.Directory == "":
		return errors.New("the server no longer has an --acme-directory")
	}
	return nil
}

// awaitDelegation has the step wait until the CA would find a challenge that dodo puts into the domain's zone.
func (s *Service) awaitDelegation(ctx context.Context, run *task.Run, ref domainRef) error {
	if err := s.checkStillWanted(ref.EnvRef, certs.ForDomain(ref.Domain)); err != nil {
		return err
	}
	run.Await("", false)
	if err := s.Domains.Detect(ctx, ref.Domain); err != nil {
		return err
	}
	switch s.Domains.WayOf(ref.Domain) {
	case domains.ByRecords:
		return nil // the next step says so
	case domains.ByProvider:
		if err := s.Providers.Sync(ctx, ref.Domain); err != nil {
			return task.Wait(err.Error(), s.Domains.NextChange(delegationPause))
		}
		return s.awaitCAA(ctx, ref.Domain)
	case domains.Reserved:
		run.Note("a reserved name, so nobody is asked")
	default:
		if err := s.awaitResolver(ctx, ref); err != nil {
			return err
		}
	}
	if err := s.Domains.Zones.Lagging(ctx, ref.Domain); err != nil {
		return task.Wait(err.Error(), background.After(lagPause))
	}
	return s.awaitCAA(ctx, ref.Domain)
}

// awaitCAA has the step wait while a CAA record forbids the CA, and has `cert list` say so.
func (s *Service) awaitCAA(ctx context.Context, domain string) error {
	subject := certs.ForDomain(domain)
	forbidden := s.checkCAA(ctx, subject, certs.DNS01)
	if forbidden == nil {
		return nil
	}
	err := s.editOrder(subject, func(_ *store.Tx, order *store.Order) error {
		order.Error, order.RetryAt = forbidden.Error(), time.Now().UTC().Add(delegationPause)
		return nil
	})
	if err != nil {
		return err
	}
	return task.Wait(forbidden.Error(), s.Domains.NextChange(delegationPause))
}

// awaitResolver has the step wait until the world gets dodo's answers for the domain.
func (s *Service) awaitResolver(ctx context.Context, ref domainRef) error {
	delegated := s.Domains.NextChange(delegationPause)
	err := s.Domains.CheckReachable(ctx, ref.Domain)
	if err == nil {
		return s.Domains.Detect(ctx, ref.Domain)
	}
	if s.mayRenew(ctx, ref.Domain) {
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
func (s *Service) editOrder(subject certs.Subject, edit func(*store.Tx, *store.Order) error) error {
	return s.Store.Update(func(tx *store.Tx) error {
		env, _ := store.EnvOfDomain(tx, subject.Name)
		if !subject.IsHost() && (!domains.Keeps(env, subject.Name) || !s.Domains.Zones.HasKey(tx, subject.Name)) {
			return target.ErrEnvGone
		}
		order, _ := store.Orders.Get(tx, subject.Key())
		if err := edit(tx, &order); err != nil {
			return err
		}
		store.Orders.Put(tx, subject.Key(), order)
		return nil
	})
}

func (s *Service) order(ctx context.Context, run *task.Run, ref domainRef) error {
	subject := certs.ForDomain(ref.Domain)
	if s.Domains.WayOf(ref.Domain) == domains.ByRecords {
		run.Note("not needed, as its DNS host points it here, and each name gets a certificate of its own")
		return s.unpause(subject)
	}
	if isDue, err := s.awaitDue(ref.EnvRef, subject); !isDue || err != nil {
		return err
	}
	o := placing{Service: s, run: run, env: ref.Env, subject: subject, slot: &slot{of: s.orders}}
	return o.end(ctx, o.place(ctx, o.inZone(ref.Domain, "")))
}

// awaitDue reports whether a subject needs an order, and has the step wait until the CA would take that.
func (s *Service) awaitDue(env target.EnvRef, subject certs.Subject) (bool, error) {
	if err := s.checkStillWanted(env, subject); err != nil {
		return false, err
	}
	state, _, err := store.Orders.Read(s.Store, subject.Key())
	if err != nil || !s.isDue(state) {
		return false, err
	}
	if state.Limited && s.mustPause(state) {
		return false, s.awaitRateLimit(state)
	}
	return true, s.awaitTurn(subject)
}

// placing is one try at an order.
type placing struct {
	*Service
	run     *task.Run
	env     string
	subject certs.Subject
	slot    *slot
}

func (o placing) inZone(domain, alias string) certs.Prover {
	return dnsProver{o.Service, o.run, domain, o.subject, alias, o.slot}
}

// place asks the CA, and keeps the certificate.
func (o placing) place(ctx context.Context, prover certs.Prover) error {
	o.run.Await("asking the CA", false)
	if err := o.slot.take(ctx); err != nil {
		return err
	}
	defer o.slot.free()
	replaces := o.trustedLeaf(o.subject)
	pair, err := o.acme().Order(ctx, o.subject, replaces, prover)
	if err != nil {
		return err
	}
	return o.editOrder(o.subject, func(tx *store.Tx, order *store.Order) error {
		renewAt, err := certs.SaveTrusted(tx, o.subject, pair)
		if err != nil {
			return err
		}
		o.acme().RecordIssued(tx, o.subject, replaces != nil, time.Now())
		*order = store.Order{Directory: o.Directory, AskAt: time.Now().Add(time.Hour), RenewAt: renewAt}
		if !o.subject.IsHost() {
			markUndelivered(tx, o.env)
		}
		return nil
	})
}

// end turns how the try has gone into the step's result.
func (o placing) end(ctx context.Context, err error) error {
	if err != nil && (ctx.Err() != nil || store.IsFull(err) || errors.Is(err, target.ErrEnvGone)) {
		return err
	}
	o.run.Note("")
	if err != nil {
		return o.recordFailure(o.subject, err)
	}
	return nil
}

// recordFailure notes when to order again, and returns the step's result.
func (s *Service) recordFailure(subject certs.Subject, cause error) error {
	var state store.Order
	limit, isLimit := errors.AsType[*certs.LimitError](cause)
	err := s.editOrder(subject, func(_ *store.Tx, order *store.Order) error {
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

// trustedLeaf returns a subject's trusted certificate, if the present CA issued it.
func (s *Service) trustedLeaf(subject certs.Subject) (leaf *x509.Certificate) {
	_ = s.Store.View(func(tx *store.Tx) error { // without it, the order only counts as a new one
		state, _ := store.Orders.Get(tx, subject.Key())
		if pair, ok := certs.Trusted(tx, subject); ok && state.Directory == s.Directory {
			leaf, _ = pair.Leaf()
		}
		return nil
	})
	return leaf
}
