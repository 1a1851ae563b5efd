package e2e

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
)

// scriptsAtOnce is what -parallel says. Scripts mostly wait, so more of them than there are cores can run at once.
var scriptsAtOnce = 4

// shortAndSlow are the scripts that take far longer than their size suggests.
var shortAndSlow = []string{"slow_upload", "hook", "dns_rollback", "restore_swap", "household"}

// scriptQueue starts the largest scripts first, so that no long one runs alone at the end.
type scriptQueue struct {
	sizes map[string]int64

	mu      sync.Mutex
	free    int
	waiting []waitingScript
}

type waitingScript struct {
	size  int64
	start chan struct{}
}

func newScriptQueue(count int, files []string) *scriptQueue {
	q := &scriptQueue{free: count, sizes: map[string]int64{}}
	for _, file := range files {
		script, _ := os.ReadFile(file) // testscript reports one that it cannot read
		commands, _, _ := strings.Cut(string(script), "\n-- ")
		name := strings.TrimSuffix(path.Base(file), ".txtar")
		if q.sizes[name] = int64(len(commands)); slices.Contains(shortAndSlow, name) {
			q.sizes[name] *= 10
		}
	}
	return q
}

// await returns when the script of a test may start.
func (q *scriptQueue) await(test string) (done func()) {
	start := make(chan struct{})
	q.admit(0, waitingScript{q.sizes[path.Base(test)], start})
	<-start
	return func() { q.admit(1) }
}

func (q *scriptQueue) admit(freed int, arrived ...waitingScript) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.free, q.waiting = q.free+freed, append(q.waiting, arrived...)
	slices.SortFunc(q.waiting, func(a, b waitingScript) int { return int(b.size - a.size) })
	for ; q.free > 0 && len(q.waiting) > 0; q.free, q.waiting = q.free-1, q.waiting[1:] {
		close(q.waiting[0].start)
	}
}

// lastTurn is closed when the latest test that has asked for a turn has ended.
var lastTurn = func() chan struct{} {
	none := make(chan struct{})
	close(none)
	return none
}()

// awaitTurn is for tests that each need the shared cluster alone. They run in order after all others, beside TestFleet.
func awaitTurn(t *testing.T) {
	before, mine := lastTurn, make(chan struct{})
	lastTurn = mine
	t.Cleanup(func() { close(mine) })
	t.Parallel()
	<-before
}

// sharedRetired is closed once the shared cluster takes no room.
var sharedRetired = make(chan struct{})

// retireSharedCluster counts it among the clusters until the last turn has ended, and then stops it.
func retireSharedCluster(t *testing.T) {
	if err := clusterRoom.Acquire(context.Background(), 1); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { <-sharedRetired })
	go func(turns <-chan struct{}) {
		defer close(sharedRetired)
		defer clusterRoom.Release(1)
		<-turns
		if shared := os.Getenv("CLUSTER_DIR"); shared == sharedClusterDir() {
			if err := manageCluster(shared, "down"); err != nil {
				t.Error(err)
			}
		}
	}(lastTurn)
}
