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

// spend takes one guess, and returns how to give it back if it was right.
// No bucket spans environments, as a load balancer may give all visitors one address.
func (g *guesses) spend(env store.Env, name, from string) (refund func(), err error) {
	account := env.Key(digest(name))
	if ip, err := netip.ParseAddr(from); err == nil && ip.Unmap().Is6() {
		from = netip.PrefixFrom(ip, 64).Masked().String()
	}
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
	for _, limit := range []struct {
		key   string
		burst int
		every time.Duration
	}{
		{env.Key("from " + from), 100, 5 * time.Second},
		{account + " from " + from, 10, time.Minute},
		{account, 50, 20 * time.Second},
	} {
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
