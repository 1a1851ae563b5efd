package auth

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"dodo/store"
)

// guesses limits wrong passwords. One network runs out long before a name does,
// so that an outsider cannot cheaply lock a member out.
type guesses struct {
	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	swept   time.Time
}

// limit is a bucket of guesses.
type limit struct {
	key   string
	burst int
	every time.Duration
}

// passwordLimits has no bucket that spans environments, as a load balancer may give all visitors one address.
func passwordLimits(env store.Env, name, from string) []limit {
	account := env.Key(digest(name))
	if ip, err := netip.ParseAddr(from); err == nil && ip.Unmap().Is6() {
		from = netip.PrefixFrom(ip, 64).Masked().String()
	}
	return []limit{
		{env.Key("from " + from), 100, 5 * time.Second},
		{account + " from " + from, 10, time.Minute},
		{account, 50, 20 * time.Second},
	}
}

// codeLimits are tighter, as a code has only six digits, and whoever gets this far knows the password.
func codeLimits(env store.Env, member string) []limit {
	return []limit{{env.Key("code of " + member), 10, 10 * time.Minute}}
}

// spend takes one guess, and returns how to give it back if it was right.
func (g *guesses) spend(limits []limit) (refund func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.sweep(now)
	var taken []*rate.Reservation
	refund = func() {
		for _, r := range taken {
			r.CancelAt(now)
		}
	}
	for _, limit := range limits {
		if g.buckets[limit.key] == nil {
			g.buckets[limit.key] = rate.NewLimiter(rate.Every(limit.every), limit.burst)
		}
		r := g.buckets[limit.key].ReserveN(now, 1)
		taken = append(taken, r)
		if r.DelayFrom(now) > 0 {
			refund()
			return nil, ErrTooMany
		}
	}
	return refund, nil
}

// sweep drops the buckets that have filled up again.
func (g *guesses) sweep(now time.Time) {
	if now.Sub(g.swept) < 10*time.Second {
		return
	}
	kept := map[string]*rate.Limiter{}
	for key, bucket := range g.buckets {
		if bucket.TokensAt(now) < float64(bucket.Burst()) {
			kept[key] = bucket
		}
	}
	g.buckets, g.swept = kept, now
}
