package background

import (
	"context"
	"math"
	"sync"
	"time"

	"dodo/store/util/guard"
)

// Rounds looks at things again and again where no watch tells of their changes, each at a pace of its own. One that is
// slow to answer holds up no other. The zero value works, and keeps what it is given until Run.
type Rounds[K comparable] struct {
	mu     sync.Mutex
	timers map[K]*time.Timer
	// busy holds what is being looked at, and whether it is to be looked at again right after.
	busy map[K]bool
	due  map[K]bool
	wake chan struct{}
}

// Add has something looked at now, however long its pause was to last.
func (r *Rounds[K]) Add(key K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.init()
	if timer := r.timers[key]; timer != nil {
		timer.Stop()
		delete(r.timers, key)
	}
	if _, isBusy := r.busy[key]; isBusy {
		r.busy[key] = true
	} else {
		r.due[key] = true
		Notify(r.wake)
	}
}

func (r *Rounds[K]) init() {
	if r.wake == nil {
		r.timers, r.busy, r.due = map[K]*time.Timer{}, map[K]bool{}, map[K]bool{}
		r.wake = make(chan struct{}, 1)
	}
}

// Run calls look for all that is added, until ctx ends. look returns the pause before the next time, or 0 for none.
func (r *Rounds[K]) Run(ctx context.Context, look func(context.Context, K) time.Duration) {
	r.RunAtMost(ctx, math.MaxInt, look)
}

// RunAtMost is Run with a limit on the looks at one time. What waits for its turn has no goroutine yet.
func (r *Rounds[K]) RunAtMost(ctx context.Context, limit int, look func(context.Context, K) time.Duration) {
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(Slots, limit)
	for {
		for key := range r.takeDue() {
			free, err := slots.Take(ctx)
			if err != nil {
				r.done(key, restartPause)
				continue
			}
			running.Go(func() {
				defer free()
				pause := restartPause
				defer func() { r.done(key, pause) }()
				defer guard.Catch(new(error))
				pause = look(ctx, key)
			})
		}
		if !Await(ctx, r.wake) {
			return
		}
	}
}

func (r *Rounds[K]) takeDue() map[K]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.init()
	due := r.due
	r.due = map[K]bool{}
	for key := range due {
		r.busy[key] = false
	}
	return due
}

func (r *Rounds[K]) done(key K, pause time.Duration) {
	r.mu.Lock()
	again := r.busy[key]
	delete(r.busy, key)
	if pause > 0 {
		r.timers[key] = time.AfterFunc(pause, func() { r.Add(key) })
	}
	r.mu.Unlock()
	if again {
		r.Add(key)
	}
}

// Patience is the pause before the next look at something that has been awaited since a time. It is short while a
// person may be watching, and grows with the wait.
func Patience(since time.Time, longest time.Duration) time.Duration {
	return min(max(time.Since(since)/20, time.Second), longest)
}

// Slots bound how much goes on at once.
type Slots chan struct{}

// Take waits for a slot, or until ctx ends.
func (s Slots) Take(ctx context.Context) (free func(), err error) {
	select {
	case s <- struct{}{}:
		return func() { <-s }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
