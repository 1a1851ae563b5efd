package background

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"dodo/store/util/expect"
)

func TestRoundsKeepEachThingsOwnPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rounds Rounds[string]
		var mu sync.Mutex
		looks := map[string][]time.Duration{}
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
		defer cancel()
		for _, key := range []string{"once", "once", "slow", "often"} {
			rounds.Add(key)
		}
		time.AfterFunc(5*time.Second, func() { rounds.Add("slow") })
		time.AfterFunc(25*time.Second, func() { rounds.Add("often") })
		rounds.Run(ctx, func(ctx context.Context, key string) time.Duration {
			mu.Lock()
			looks[key] = append(looks[key], time.Since(start)/time.Second)
			mu.Unlock()
			if key == "slow" {
				Sleep(ctx, 30*time.Second)
			}
			return map[string]time.Duration{"often": 20 * time.Second}[key]
		})
		expect.Equal(t, "looks", looks, map[string][]time.Duration{
			"once": {0}, "slow": {0, 30}, "often": {0, 20, 25, 45},
		})
	})
}

func TestALockIsHeldByOneAndAWaitForItCanEnd(t *testing.T) {
	var locks Locks
	unlock, err := locks.Lock(t.Context(), "a")
	expect.Must(t, err)
	_, err = locks.Lock(t.Context(), "b")
	expect.Must(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := locks.Lock(ended, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("a second holder gets %v", err)
	}
	go unlock()
	_, err = locks.Lock(t.Context(), "a")
	expect.Must(t, err)
}

func TestRoundsKeepToTheirLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rounds Rounds[int]
		for key := range 10 {
			rounds.Add(key)
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var begun atomic.Int32
		go rounds.RunAtMost(ctx, 4, func(context.Context, int) time.Duration {
			begun.Add(1)
			time.Sleep(time.Second)
			return 0
		})
		for _, want := range []int32{4, 8, 10} {
			synctest.Wait()
			if got := begun.Load(); got != want {
				t.Errorf("%d looks have begun, want %d", got, want)
			}
			time.Sleep(time.Second)
		}
	})
}
