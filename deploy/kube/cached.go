package kube

import (
	"context"
	"sync"
	"time"
)

// readTimeout bounds the reading of what no watch tells.
const readTimeout = 10 * time.Second

// Cached is a value that many want, and that one of them reads. The zero value works.
type Cached[T any] struct {
	mu     sync.Mutex
	latest *reading[T]
}

type reading[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
}

// Get returns a value whose reading has begun within some time. That reading outlasts a caller who gives up.
func (c *Cached[T]) Get(ctx context.Context, life time.Duration, read func(context.Context) (T, error)) (T, error) {
	c.mu.Lock()
	r := c.latest
	if r == nil || time.Since(r.began) > life {
		r = &reading[T]{began: time.Now(), done: make(chan struct{})}
		c.latest = r
		go func() {
			defer close(r.done)
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
			defer cancel()
			r.value, r.err = read(ctx)
		}()
	}
	c.mu.Unlock()
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
