package certificates

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/apps/builtin/certs/precheck"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	orderHostStep task.Kind[hostRef] = "acme.order-host"

	// proxyGrace is how long a proxy may keep dodo from its own challenge before the CA is asked all the same.
	proxyGrace = time.Hour
)

type hostRef struct {
	target.EnvRef
	Host string `json:"host"`
	// Asked is when the job was started.
	Asked time.Time `json:"asked"`
}

func (ref hostRef) subject() certs.Subject { return certs.ForHost(store.Env{ID: ref.ID}, ref.Host) }

// orderHostTask leaves delivery to the end of its job, so that many names share one.
func orderHostTask(env store.Env, host string) *task.Task {
	ref := hostRef{target.RefTo(env), host, time.Now().UTC()}
	step := orderHostStep.Step("Order the certificate for "+host, ref)
	return step.Claiming(task.Claim{Key: orderClaim(ref.subject())})
}

// needsOwn reports whether a host name needs a trusted certificate of its own. One that has a domain's does not, until
// that is due and cannot be renewed.
func (s *Service) needsOwn(tx *store.Tx, env store.Env, host store.Host) bool {
	if host.Leaving || !store.MayServe(tx, env, host.Name) {
		return false
	}
	if domains.IsPlain(env, host.Name) && s.Domains.Way(tx, env.DomainOf(host.Name)).WritesDNS() {
		return false
	}
	_, subject, isTrusted := s.trustedFor(tx, env, host.Name)
	order, _ := store.Orders.Get(tx, subject.Key())
	return !isTrusted || subject == certs.ForHost(env, host.Name) || s.isDue(order)
}

// mayOrder reports whether the last look at a host name lets the CA be asked.
func mayOrder(host store.Host) bool {
	if host.Reach == store.ReachProxy {
		return time.Since(host.Since) > proxyGrace
	}
	return host.Reach != ""
}

func (s *Service) orderHost(ctx context.Context, run *task.Run, ref hostRef) error {
	// A name that has gone must not keep its place in the line.
	if _, exists, err := store.Hosts.Read(s.Store, store.Key(ref.Env, ref.Host)); err == nil && !exists {
		run.Note("no longer needed")
		return s.unpause(ref.subject())
	}
	if isDue, err := s.awaitDue(ref.EnvRef, ref.subject()); !isDue || err != nil {
		return err
	}
	run.Await("checking the name", false)
	env, host, err := s.lookAgain(ctx, ref)
	switch {
	case err != nil:
		return err
	case host.Name == "":
		run.Note("no longer needed")
		return s.unpause(ref.subject())
	case !mayOrder(host):
		// The CA was not asked, so the next order waits only for the name.
		return errors.Join(errors.New(host.Problem), s.unpause(ref.subject()))
	}
	o := placing{Service: s, run: run, env: env.Name, subject: ref.subject(), slot: &slot{of: s.orders}}
	switch domain := env.DomainOf(host.Name); {
	case host.Reach != store.ReachDNS:
		return o.end(ctx, o.overHTTP(ctx, env, host, ref.Asked))
	case domain != "":
		return o.end(ctx, o.place(ctx, o.inZone(domain, "")))
	}
	domain := s.aliasDomain(env)
	return o.end(ctx, o.place(ctx, o.inZone(domain, challengeLabel+domain)))
}

// lookAgain examines a host name just before its order, as the last look may be an hour old. The host that it returns
// is empty if that needs no certificate of its own after all.
func (s *Service) lookAgain(ctx context.Context, ref hostRef) (env store.Env, host store.Host, err error) {
	env, err = target.LoadEnv(s.Store, ref.EnvRef)
	if err != nil {
		return env, host, err
	}
	if domain := env.DomainOf(ref.Host); domain != "" {
		if err := s.Domains.Detect(ctx, domain); err != nil {
			return env, host, err
		}
	}
	if _, err := s.Examine(ctx, env, ref.Host); err != nil {
		return env, host, err
	}
	err = s.Store.View(func(tx *store.Tx) error {
		if now, ok := store.Hosts.Get(tx, store.Key(env.Name, ref.Host)); ok && s.needsOwn(tx, env, now) {
			host = now
		}
		return nil
	})
	return env, host, err
}

func (s *Service) unpause(subject certs.Subject) error {
	return s.editOrder(subject, func(_ *store.Tx, order *store.Order) error {
		order.RetryAt = time.Now().UTC().Add(time.Second)
		return nil
	})
}

// port80 is what the CA has found of a cluster's port 80. A firewall that closes it to the world alone does not show
// from inside.
type port80 struct {
	Open    bool      `json:"open,omitempty"`
	TriedAt time.Time `json:"triedAt,omitzero"`
}

const ports80 store.Table[port80] = "port-80" // by cluster

// overHTTP has names go one at a time until the CA has once got through. A closed port thus costs one failure at the
// CA, however many names wait.
func (o placing) overHTTP(ctx context.Context, env store.Env, host store.Host, asked time.Time) error {
	if !o.leadsStraightHere(ctx, env, host.Name) {
		return o.placeOverHTTP(ctx)
	}
	unlock, err := o.firstTry.Lock(ctx, env.Cluster)
	if err != nil {
		return err
	}
	unlock = sync.OnceFunc(unlock)
	defer unlock()
	known, _, err := ports80.Read(o.Store, env.Cluster)
	switch {
	case err != nil:
		return err
	case known.Open:
		unlock()
		return o.placeOverHTTP(ctx)
	case known.TriedAt.After(asked):
		return o.closedPort(errors.New("it could not for another name, so it was not asked for this one"))
	}
	failure := o.placeOverHTTP(ctx)
	if failure != nil && !certs.CouldNotConnect(failure) {
		return failure
	}
	return errors.Join(failure, o.Store.Update(func(tx *store.Tx) error {
		ports80.Put(tx, env.Cluster, port80{Open: failure == nil, TriedAt: time.Now().UTC()})
		return nil
	}))
}

func (o placing) placeOverHTTP(ctx context.Context) error {
	err := o.place(ctx, certs.OverHTTP{})
	if certs.CouldNotConnect(err) {
		return o.closedPort(err)
	}
	return err
}

// closedPort puts the advice first, as a long error is cut.
func (o placing) closedPort(cause error) error {
	return errs.Unavailable.Errorf("the CA cannot connect to the address of %s; open ports 80 and 443 to the world, "+
		"and run `ssh dodo cert renew %s` (%w)", o.subject.Name, o.env, cause)
}

// leadsStraightHere reports whether all of a name's addresses are its cluster's, with no proxy in front.
func (s *Service) leadsStraightHere(ctx context.Context, env store.Env, host string) bool {
	found, err := precheck.FindAddresses(ctx, &s.Domains.World, host)
	ingress := s.ingressOf(env)
	isAnothers := func(ip netip.Addr) bool { return !slices.Contains(ingress, ip) }
	return err == nil && !slices.ContainsFunc(found.IPs, isAnothers)
}
