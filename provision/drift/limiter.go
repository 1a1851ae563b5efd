package drift

import (
	"maps"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// What needs repair more than freeRepairs times, each soon after the last, is being fought over or cannot be
	// repaired. The pauses then double.
	freeRepairs  = 5
	calmAfter    = time.Minute
	firstPause   = 5 * time.Second
	longestPause = firstPause << 7
)

// limiter slows down the repairs of what keeps drifting, by its claim.
type limiter map[string]*fight

type fight struct {
	repairs int
	next    time.Time
	pauses  backoff.ExponentialBackOff
}

// take counts a repair, or returns how long it must wait.
func (l limiter) take(claim string, now time.Time) (wait time.Duration) {
	f := l[claim]
	if f == nil {
		f = new(fight)
		f.pauses = backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2}
		l[claim] = f
	}
	if now.Before(f.next) {
		return f.next.Sub(now)
	}
	f.repairs++
	f.next = now
	if f.repairs >= freeRepairs {
		f.next = now.Add(f.pauses.NextBackOff())
	}
	return 0
}

// forgetCalm forgets what has needed no repair for a while.
func (l limiter) forgetCalm(now time.Time) {
	maps.DeleteFunc(l, func(_ string, f *fight) bool { return now.Sub(f.next) > calmAfter })
}
