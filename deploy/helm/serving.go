package helm

import (
	"context"
	"slices"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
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
	entries *utilcache.LRUExpireCache
}

type releaseKey struct {
	ns   kube.Namespace
	name string
}

// servingEntry is in the cache before it is read, so that a change which ends
// during the read drops it.
type servingEntry struct {
	// turn is held by the one caller that reads.
	turn     chan struct{}
	read     bool
	manifest *manifest.Manifest // nil if no release is deployed
}

func newServingCache() *servingCache {
	return &servingCache{entries: utilcache.NewLRUExpireCache(maxServing)}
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

// forget must follow every change to a release.
func (s *servingCache) forget(ns kube.Namespace, name string) { s.entries.Remove(releaseKey{ns, name}) }

// Serving returns the last good release of an app, also while an update of it
// is pending, without its Secrets and ConfigMaps. Callers share the result.
func (c *Client) Serving(ctx context.Context, ns kube.Namespace, name string) (*manifest.Manifest, error) {
	entry := c.serving.entry(releaseKey{ns, name})
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if !entry.read {
		m, _, err := c.lastGood(ctx, ns, name)
		if err != nil {
			return nil, err
		}
		if m != nil {
			m.Objects = slices.DeleteFunc(m.Objects, func(obj manifest.Object) bool {
				return obj.GetKind() == "Secret" || obj.GetKind() == "ConfigMap"
			})
		}
		entry.read, entry.manifest = true, m
	}
	if entry.manifest == nil {
		return nil, ErrNotDeployed
	}
	return entry.manifest, nil
}
