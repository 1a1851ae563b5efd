// Package background runs the goroutines that live as long as the server, and lets them wake one another.
package background

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"dodo/store/util/guard"
)

// restartPause keeps a loop that panics at once from filling the log.
const restartPause = time.Minute

// Group is the server's background work.
type Group struct {
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewGroup returns a group that runs until Stop.
func NewGroup() *Group {
	g := new(Group)
	g.ctx, g.stop = context.WithCancel(context.Background())
	return g
}

// Context ends when the server stops.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs fn, which must return soon after Context ends.
func (g *Group) Go(fn func()) { g.running.Go(fn) }

// KeepRunning runs a loop, and starts it again a while after a panic.
func (g *Group) KeepRunning(loop func(context.Context)) {
	once := func() {
		defer guard.Catch(new(error))
		loop(g.ctx)
	}
	g.Go(func() {
		for g.ctx.Err() == nil {
			once()
			Sleep(g.ctx, restartPause)
		}
	})
}

// Stop ends all work, and waits for it.
func (g *Group) Stop() {
	g.stop()
	g.running.Wait()
}

// LogError logs a failure that no user waits for, unless ctx has ended, which explains it.
func LogError(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		slog.Error("maintenance failed", "error", err)
	}
}

// Sleep reports whether d has passed before the end of ctx.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Await reports whether c was ready before the end of ctx.
func Await(ctx context.Context, c <-chan struct{}) bool {
	select {
	case <-c:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Parallel calls fn for each index at once, so that one cluster that is slow to answer adds nothing to another's time.
func Parallel(count int, fn func(i int)) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() {
			defer guard.Catch(new(error))
			fn(i)
		})
	}
	all.Wait()
}
