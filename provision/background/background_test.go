package background

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestStopWaitsForAllWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, finished := NewGroup(), false
		g.Go(func() {
			<-g.Context().Done()
			time.Sleep(time.Hour)
			finished = true
		})
		g.Stop()
		if !finished {
			t.Error("Stop returned first")
		}
	})
}

func TestALoopThatPanicsStartsAgainAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began, runs := NewGroup(), time.Now(), make(chan time.Duration, 3)
		g.KeepRunning(func(context.Context) {
			runs <- time.Since(began)
			panic("on purpose")
		})
		if first, second := <-runs, <-runs; first != 0 || second != restartPause {
			t.Errorf("it ran after %v and %v", first, second)
		}
		g.Stop()
		if len(runs) > 0 {
			t.Error("it ran again after Stop")
		}
	})
}

func TestAnEndedContextOutweighsWhatIsReady(t *testing.T) {
	ready := make(chan struct{})
	close(ready)
	ctx, cancel := context.WithCancel(t.Context())
	if !Await(ctx, ready) || !Sleep(ctx, 0) {
		t.Error("false with a live context")
	}
	cancel()
	for range 50 { // select chooses at random
		if Await(ctx, ready) || Sleep(ctx, 0) {
			t.Fatal("true with an ended context")
		}
	}
}

func TestParallelCallsRunAtOnceAndOutliveAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sum atomic.Int64
		began := time.Now()
		Parallel(4, func(i int) {
			if i == 1 {
				panic("on purpose")
			}
			time.Sleep(time.Second)
			sum.Add(int64(i))
		})
		if took := time.Since(began); sum.Load() != 5 || took != time.Second {
			t.Errorf("the sum is %d after %v", sum.Load(), took)
		}
	})
}

func TestABroadcastWakesOnlyThoseWhoWaitAlready(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Broadcast
		b.Send()
		began := time.Now()
		first, second := b.NextOrAfter(time.Hour), b.NextOrAfter(time.Hour)
		<-After(time.Second)
		b.Send()
		late := b.NextOrAfter(time.Minute)
		<-first
		<-second
		if took := time.Since(began); took != time.Second {
			t.Errorf("two who waited woke after %v", took)
		}
		<-late
		if took := time.Since(began); took != time.Second+time.Minute {
			t.Errorf("one who came late woke after %v", took)
		}
	})
}

func TestNotifyNeverBlocks(t *testing.T) {
	c := make(chan struct{}, 1)
	Notify(c)
	Notify(c)
	if len(c) != 1 {
		t.Error("nobody would wake")
	}
}
