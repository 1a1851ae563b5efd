package certificates

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"dodo/apps/builtin/certs"
	"dodo/provision/background"
	"dodo/provision/domains"
	"dodo/provision/task"
	"dodo/store"
)

// propagationTimeout is several times what providers take to serve a new record.
const propagationTimeout = 10 * time.Minute

// dnsProver answers DNS-01 in the zone of one of an environment's domains, wherever that is served.
type dnsProver struct {
	*Service
	run     *task.Run
	domain  string
	subject certs.Subject
	// alias, if there is one, is the name in that zone to which the subject's challenge leads by a CNAME.
	alias string
	// slot is given back while the record is awaited, which may take minutes.
	slot *slot
}

func (dnsProver) Challenge() string { return certs.DNS01 }

func (p dnsProver) set(values map[string][]string) error {
	return p.Store.Update(func(tx *store.Tx) error {
		p.Domains.SetChallenges(tx, p.domain, p.subject.Key(), values)
		return nil
	})
}

// Present returns once every server of the zone has the challenges.
func (p dnsProver) Present(ctx context.Context, values map[string][]string) error {
	if p.alias != "" {
		values = map[string][]string{p.alias: slices.Concat(slices.Collect(maps.Values(values))...)}
	}
	if err := p.set(values); err != nil {
		return err
	}
	p.slot.free()
	served, timeout := p.Domains.Zones.Lagging, time.Duration(0)
	if p.Domains.WayOf(p.domain) == domains.ByProvider {
		timeout = propagationTimeout
		served = func(ctx context.Context, domain string) error { return p.Providers.CheckServed(ctx, domain, values) }
	}
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: 10 * time.Second, Multiplier: 2,
	}
	_, err := backoff.Retry(ctx,
		func() (struct{}, error) { return struct{}{}, served(ctx, p.domain) },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(timeout),
		backoff.WithNotify(func(lag error, pause time.Duration) { p.run.Await(lag.Error(), pause > time.Second) }))
	if err != nil {
		return err
	}
	p.run.Note("the CA is checking the challenges")
	return p.slot.take(ctx)
}

func (p dnsProver) Withdraw() error { return p.set(nil) }

// slot is one order's place among those that talk to the CA.
type slot struct {
	of      background.Slots
	release func()
}

func (s *slot) take(ctx context.Context) (err error) {
	s.release, err = s.of.Take(ctx)
	return err
}

func (s *slot) free() {
	if s.release != nil {
		s.release()
		s.release = nil
	}
}
