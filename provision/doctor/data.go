package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"dodo/provision/change"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// noFix goes with what dodo has repaired by itself.
const noFix = "none is needed; if it happens again, check the disk"

func (e *exam) checkStore(context.Context) string {
	if !e.Store.IsInPlace() {
		e.note(Problem,
			"before dodo stops, run `ssh dodo backup`, which has the store in use; then "+store.RestoreAdvice,
			"%s has been deleted or replaced, so what dodo writes is lost when it stops", store.FileName)
	}
	path, key := e.Store.MasterKey()
	if now, _ := os.ReadFile(path); string(now) != string(key) {
		e.note(Problem, "before dodo stops, run `ssh dodo backup`, which has the key in use",
			"the master key %s is gone or has changed, so dodo would not start again", path)
	} else if info, err := os.Stat(path); err == nil && info.Mode()&0o007 != 0 {
		e.note(Warning, "chmod 600 "+path, "the master key is open to every user of this machine")
	}
	free, _, _ := store.Room(e.Store.Dir()) // a failure reads as no room
	if free < 2*store.SpareRoom {
		e.note(Warning, "free some room there", "the disk of %s has only %d MiB free", e.Store.Dir(), free>>20)
	}
	return fmt.Sprintf("format %d is sound, with %d GiB free", e.Store.Format(), free>>30)
}

func (e *exam) checkRepos(ctx context.Context) string {
	all, err := e.Changes.Repositories()
	if err != nil {
		e.note(Problem, "look in dodo's log", "they cannot be listed: %v", err)
		return ""
	}
	var names []string
	for _, at := range all {
		names = append(names, at.Repository())
	}
	for _, path := range e.Repos.Strays(names) {
		e.note(Warning, "delete it, or move it out of the data folder", "%s belongs to no environment", path)
	}
	all = slices.DeleteFunc(all, func(at target.Target) bool { return !at.HasRepository() })
	e.total.Store(int64(len(all)))
	var checks errgroup.Group
	checks.SetLimit(runtime.NumCPU())
	for _, at := range all {
		if ctx.Err() != nil {
			break
		}
		checks.Go(func() error {
			e.guarded(func() {
				e.checkRepo(ctx, at)
				e.checkDiskQuota(at)
			})
			e.done.Add(1)
			return nil
		})
	}
	_ = checks.Wait() // each has noted its own faults
	return fmt.Sprintf("git fsck passes in all %d", len(all))
}

func (e *exam) checkRepo(ctx context.Context, at target.Target) {
	name, dir := at.Repository(), e.Repos.Get(at.Repository()).Dir()
	err := e.repairAndVerify(ctx, at)
	held, isHeld := errors.AsType[change.HeldError](err)
	damage, isDamaged := errors.AsType[repo.DamageError](err)
	switch {
	case isHeld:
		e.note(Problem, held.Fix(), "%s", held.Cause())
	case isDamaged:
		// A clone's main may have commits that were never pushed, or were refused.
		fix := fmt.Sprintf("replace %s with a `git clone --mirror` of the newest clone, owned by dodo's user, "+
			"in which you have first run `git update-ref %s %s` if it has that commit; or %s",
			dir, repo.Main, at.Revision(), store.RestoreAdvice)
		e.note(Problem, fix, "the repository of %s is damaged: %s", name, damage.Cause)
	case err != nil:
		e.note(Problem, "check that dodo's user can read and write all of "+dir,
			"the repository of %s cannot be checked: %v", name, err)
	}
}

func (e *exam) repairAndVerify(ctx context.Context, at target.Target) error {
	repaired, err := e.Changes.Repair(ctx, at)
	if len(repaired) > 0 {
		e.note(Warning, noFix, "dodo has repaired the repository of %s: %s",
			at.Repository(), text.Shorten(strings.Join(repaired, ", "), 300))
	}
	if err != nil {
		return err
	}
	if err := e.Repos.Get(at.Repository()).Check(ctx); err != nil {
		return err
	}
	return e.Changes.CheckMain(at)
}

func (e *exam) checkDiskQuota(at target.Target) {
	disk := e.Changes.DiskOf(at)
	if used := disk.Used(); disk.Exceeds(used) {
		e.note(Warning, disk.Advice(), "%s uses %s of dodo's disk, more than its quota of %s",
			at, text.Size(int(used)), disk.Quota)
	}
}

// checkCharts reads the kept chart of every app, and gets a damaged one again.
func (e *exam) checkCharts(ctx context.Context) string {
	sound := map[string]bool{}
	for _, at := range e.targets() {
		records, _ := target.ReadApps(e.Store, at) // Examine reports a failing store
		for _, record := range records {
			for _, revision := range source.KeptRevisions(record) {
				if sound[revision.Digest] {
					continue
				}
				if isSound := e.checkChart(ctx, at, record.Name, revision); isSound {
					sound[revision.Digest] = true
				}
			}
		}
	}
	return text.Count(len(sound), "kept chart") + " in use, and whole"
}

func (e *exam) checkChart(ctx context.Context, at target.Target, app string, revision store.Revision) (isSound bool) {
	if _, err := e.Store.Chart(revision.Digest); err == nil {
		return true
	}
	_, _ = e.Loader.Load(ctx, at, app, revision) // this asks the source, and what counts is whether the chart came
	if _, err := e.Store.Chart(revision.Digest); err != nil {
		fix := fmt.Sprintf("copy charts/%s.tgz into the data folder from a restored backup, "+
			"or take the source's current chart with: %s %s",
			strings.TrimPrefix(revision.Digest, "sha256:"), at.Command("update"), app)
		e.note(Problem, fix, "the chart of %s in %s is missing or damaged, and dodo could not get it again", app, at)
		return false
	}
	e.note(Warning, noFix, "dodo has got the chart of %s in %s again, as it was missing or damaged", app, at)
	return true
}
