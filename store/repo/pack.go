package repo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"dodo/store"
)

const (
	// Loose objects spread over 256 folders; this many hold about 180 of them.
	maxLooseFolders = 128
	maxPacks        = 20
	// packRest keeps objects that git declines to pack from causing it again and again.
	packRest = time.Minute
)

// Size is how many bytes the repository's files hold, with those of pushes under way.
func (r *Repo) Size() int64 { return store.FolderSize(r.dir) }

// HasGarbage reports whether the next Pack should find objects to delete.
func (r *Repo) HasGarbage() bool { return r.garbage.Load() }

// SuspectGarbage has the next Pack look for objects that no ref leads to.
func (r *Repo) SuspectGarbage() { r.garbage.Store(true) }

func (r *Repo) hasGrown() bool {
	folders, _ := os.ReadDir(r.path("objects")) // a repository that is gone has not grown
	packs, _ := filepath.Glob(r.path("objects/pack/*.pack"))
	return len(folders) >= maxLooseFolders || len(packs) >= maxPacks
}

// Pack packs the repository and deletes the objects that no ref leads to, if it
// has garbage or has grown. It does nothing while main does not lead to the commit that was last applied, which it
// asks for once it has the Lock.
func (r *Repo) Pack(ctx context.Context, applied func() (string, error)) error {
	return r.pack(ctx, func() (bool, error) {
		commit, err := applied()
		if err != nil {
			return false, err
		}
		_, continues, err := r.MainContinues(commit)
		return continues, err
	})
}

// pack asks isSafe once it has the Lock.
func (r *Repo) pack(ctx context.Context, isSafe func() (bool, error)) error {
	grown := r.hasGrown()
	if !grown && !r.HasGarbage() {
		return nil
	}
	unlock, err := r.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if safe, err := isSafe(); err != nil || !safe {
		return err
	}
	// The day of grace spares the objects of a push to another branch that is under way.
	prune, due := "--prune=1.day.ago", grown && time.Since(r.packed) >= packRest
	if r.HasGarbage() {
		if r.receiving.TryLock() {
			defer r.receiving.Unlock()
			r.garbage.Store(false)
			prune, due = "--prune=now", true
		}
	}
	if !due {
		return nil
	}
	r.packed = time.Now()
	// Looking for deltas between large files takes seconds each, with the Lock held.
	// Without --force, the gc.pid of before a reboot can name some other process, and stop gc for 12 hours.
	gc := r.command(ctx, "-c", "pack.threads=1", "-c", "core.bigFileThreshold=5m", "gc", "--quiet", "--force", prune)
	if out, err := gc.CombinedOutput(); err != nil {
		return fmt.Errorf("git gc: %w: %s", err, out)
	}
	return r.syncExisting("objects/pack", "packed-refs", ".")
}
