package auth

import (
	"fmt"
	"testing"
	"time"
)

func TestNobodyPushesOutAnothersEntry(t *testing.T) {
	var cache ttlCache[int]
	cache.put("ben's", "ben", 1)
	for i := range 2 * maxCached {
		cache.put(fmt.Sprint(i), "ana", i)
	}
	if _, ok := cache.peek("ben's"); !ok || len(cache.items) != maxCached+1 {
		t.Errorf("of %d entries, ben's is kept: %v", len(cache.items), ok)
	}
}

func TestAnEntryIsTakenOnceAndInTime(t *testing.T) {
	var cache ttlCache[int]
	cache.put("fresh", "ana", 1)
	cache.items["old"] = cacheItem[int]{expires: time.Now().Add(-time.Second)}
	for _, step := range []struct {
		key  string
		want bool
	}{{"old", false}, {"fresh", true}, {"fresh", false}} {
		if _, ok := cache.take(step.key); ok != step.want {
			t.Errorf("taking %s gave %v", step.key, ok)
		}
	}
}
