package certificates

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"dodo/apps/builtin/dns"
	"dodo/provision/task"
)

// prover answers the CA's challenges from dodo's own zone.
type prover struct {
	zones  *dns.Zones
	run    *task.Run
	domain string
}

// Present returns once every secondary serves the challenges too.
func (p prover) Present(ctx context.Context, values map[string][]string) error {
	if err := p.zones.SetChallenges(p.domain, values); err != nil {
		return err
	}
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: 10 * time.Second, Multiplier: 2,
	}
	_, err := backoff.Retry(ctx,
		func() (struct{}, error) { return struct{}{}, p.zones.Lagging(ctx, p.domain) },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(lag error, pause time.Duration) { p.run.Await(lag.Error(), pause > time.Second) }))
	if err != nil {
		return err
	}
	p.run.Note("the CA is checking the challenges")
	return nil
}

func (p prover) Withdraw(name, value string) error {
	return p.zones.RemoveChallenge(p.domain, name, value)
}
