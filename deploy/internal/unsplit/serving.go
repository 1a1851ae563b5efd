package unsplit

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	// maxServing is how many releases of a cluster are kept in memory.
	maxServing = 1000
	// servingLife only bounds how long a change behind dodo's back can go unseen.
	servingLife = time.Hour
)

// servingCache remembers deployed releases, as every connection to a private app needs one.
type servingCache struct {
	mu      sync.Mutex
	entries *cache.LRUExpireCache
}

type releaseKey struct {
	space Space
	name  string
}

// servingEntry is in the cache before it is read, so that a change which ends
// during the read drops it.
type servingEntry struct {
	// turn is held by the one caller that reads.
	turn    chan struct{}
	read    bool
	preview *Preview // nil if no release is deployed
}

func (s *servingCache) entry(key releaseKey) *servingEntry {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, _ := s.entries.Get(key)
	entry, ok := found.(*servingEntry)
	if !ok {
		entry = &servingEntry{turn: make(chan struct{}, 1)}
		s.entries.Add(key, entry, servingLife)
	}
	return entry
}

// forgetServing must follow every change to a release.
func (c *Cluster) forgetServing(space Space, name string) {
	c.serving.entries.Remove(releaseKey{space, name})
}

// Serving returns the last good release of an app, also while an update of it
// is pending, without its Secrets and ConfigMaps. Callers share the result.
func (c *Cluster) Serving(ctx context.Context, space Space, name string) (*Preview, error) {
	entry := c.serving.entry(releaseKey{space, name})
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if !entry.read {
		preview, _, err := c.lastGood(ctx, space, name)
		if err != nil {
			return nil, err
		}
		if preview != nil {
			preview.objects = slices.DeleteFunc(preview.objects, func(obj previewed) bool {
				return obj.GetKind() == "Secret" || obj.GetKind() == "ConfigMap"
			})
		}
		entry.read, entry.preview = true, preview
	}
	if entry.preview == nil {
		return nil, ErrNotDeployed
	}
	return entry.preview, nil
}
