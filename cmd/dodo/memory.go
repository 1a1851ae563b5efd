package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// garbageRoom is how much garbage may pile up between two collections, within the bounds of gcPercent.
const garbageRoom = 48 << 20

// gcPercent lets a small heap triple, which saves processor time, and a large one grow by only a half.
func gcPercent(live uint64) int {
	return int(min(max(100*garbageRoom/max(live, 1), 50), 200))
}

// paceCollector sets that percentage after each collection, unless the operator has chosen one.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	// The next collection finds this object unused.
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollector() }, struct{}{})
}
