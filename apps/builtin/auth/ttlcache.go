package auth

import (
	"sync"
	"time"
)

const (
	// cacheTTL covers a few redirects on a slow line.
	cacheTTL = 2 * time.Minute
	// maxCached is per member, so that nobody can push out another's.
	maxCached = 50
)

// ttlCache holds the codes of sign-ins and sign-outs under way. A restart
// loses them, and the browser starts again.
type ttlCache[T any] struct {
	mu    sync.Mutex
	items map[string]cacheItem[T]
}

type cacheItem[T any] struct {
	value   T
	member  string
	expires time.Time
}

func (c *ttlCache[T]) put(key, member string, value T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	oldest, held := "", 0
	for other, item := range c.items {
		switch {
		case isPast(item.expires):
			delete(c.items, other)
		case item.member == member:
			held++
			if oldest == "" || item.expires.Before(c.items[oldest].expires) {
				oldest = other
			}
		}
	}
	if held >= maxCached {
		delete(c.items, oldest)
	}
	if c.items == nil {
		c.items = map[string]cacheItem[T]{}
	}
	c.items[key] = cacheItem[T]{value, member, time.Now().Add(cacheTTL)}
}

func (c *ttlCache[T]) peek(key string) (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, ok := c.items[key]
	return item.value, ok && !isPast(item.expires)
}

// take returns a value once.
func (c *ttlCache[T]) take(key string) (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, ok := c.items[key]
	delete(c.items, key)
	return item.value, ok && !isPast(item.expires)
}
