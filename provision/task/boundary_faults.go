//go:build faults

package task

import (
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"dodo/provision/background"
)

var stopping sync.Mutex

// atBoundary kills the process at each boundary that the file $DODO_TEST_STOPS
// does not list yet, and lists it. That is after the first step of each kind or,
// with $DODO_TEST_SOAK, before and after every step. Only tests build this.
func (x *execution) atBoundary(t *Task, side string) {
	path, stop := os.Getenv("DODO_TEST_STOPS"), side+" "+t.Kind
	if os.Getenv("DODO_TEST_SOAK") != "" {
		stop += fmt.Sprintf(" %s %x", x.job.ID, crc32.ChecksumIEEE(t.Args))
	} else if side == "before" {
		return
	}
	if path == "" {
		return
	}
	stopping.Lock()
	defer stopping.Unlock()
	made, _ := os.ReadFile(path) // there is none before the first stop
	if slices.Contains(strings.Split(string(made), "\n"), stop) {
		return
	}
	// A stop after a step loses its progress. One before it keeps all there is.
	for side == "before" && !x.isRecorded(t) {
		background.Notify(x.engine.writer.now)
		background.Sleep(x.engine.ctx, time.Millisecond)
	}
	kinds := strings.Join(slices.Sorted(maps.Keys(x.engine.handlers)), "\n")
	if err := os.WriteFile(path+".kinds", []byte(kinds), 0o600); err != nil {
		panic(err)
	}
	if err := os.WriteFile(path, fmt.Appendln(made, stop), 0o600); err != nil {
		panic(err)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

func (x *execution) isRecorded(t *Task) bool {
	job, _, _ := jobs.Read(x.engine.store, key(x.job.ID))
	return slices.ContainsFunc(slices.Collect(job.All()), func(stored *Task) bool {
		return stored.Kind == t.Kind && slices.Equal(stored.Args, t.Args) && stored.State == Running
	})
}
