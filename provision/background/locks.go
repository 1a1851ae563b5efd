package background

import (
	"context"
	"sync"
)

// Locks are mutexes by key. The zero value works.
type Locks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

// Lock waits until nobody else has a key, or ctx ends.
func (l *Locks) Lock(ctx context.Context, key string) (unlock func(), err error) {
	for {
		released, isMine := l.try(key)
		if isMine {
			return func() { l.release(key) }, nil
		}
		if !Await(ctx, released) {
			return nil, ctx.Err()
		}
	}
}

func (l *Locks) try(key string) (released <-chan struct{}, isMine bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, isHeld := l.held[key]; isHeld {
		return released, false
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	l.held[key] = make(chan struct{})
	return nil, true
}

func (l *Locks) release(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.held[key])
	delete(l.held, key)
}
