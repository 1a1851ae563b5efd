package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"dodo/apps"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// The doctor's checks of the data folder.

// noFix goes with what dodo has repaired by itself.
const noFix = "none is needed; if it happens again, check the disk"

func (e *exam) checkStore(context.Context) string {
	if !e.store.IsInPlace() {
		e.note(Problem, "before dodo stops, run `ssh dodo backup`, which has the store in use; then "+store.RestoreAdvice,
			"%s has been deleted or replaced, so what dodo writes is lost when it stops", store.FileName)
	}
	path, key := e.store.MasterKey()
	if now, _ := os.ReadFile(path); string(now) != string(key) {
		e.note(Problem, "before dodo stops, run `ssh dodo backup`, which has the key in use",
			"the master key %s is gone or has changed, so dodo would not start again", path)
	} else if info, err := os.Stat(path); err == nil && info.Mode()&0o007 != 0 {
		e.note(Warning, "chmod 600 "+path, "the master key is open to every user of this machine")
	}
	var disk unix.Statfs_t
	_ = unix.Statfs(e.store.Dir(), &disk) // a failure reads as no room
	free := int(disk.Bavail) * int(disk.Bsize)
	if free < 2*spareRoom {
		e.note(Warning, "free some room there", "the disk of %s has only %d MiB free", e.store.Dir(), free>>20)
	}
	return fmt.Sprintf("format %d is sound, with %d GiB free", e.store.Format(), free>>30)
}

func (e *exam) checkRepos(ctx context.Context) string {
	var names []string
	envs, checked := e.repositoryEnvs(), 0
	for _, env := range envs {
		names = append(names, env.Name)
	}
	for _, path := range e.repos.Strays(names) {
		e.note(Warning, "delete it, or move it out of the data folder", "%s belongs to no environment", path)
	}
	for _, env := range envs {
		if hasRepository(env) {
			e.checkRepo(ctx, env)
			checked++
		}
	}
	return fmt.Sprintf("git fsck passes in all %d", checked)
}

func (e *exam) checkRepo(ctx context.Context, env store.Env) {
	r := e.repos.Get(env.Name)
	repaired, err := repairRepository(ctx, r, env)
	if len(repaired) > 0 {
		e.note(Warning, noFix,
			"dodo has repaired the repository of %s: %s", env.Name, text.Shorten(strings.Join(repaired, ", "), 300))
	}
	if err == nil {
		err = r.Check(ctx)
	}
	if err == nil {
		err = checkMain(r, env)
	}
	if held, ok := errors.AsType[heldMainError](err); ok {
		e.note(Problem, held.fix(), "%s", held.cause())
	} else if damage, ok := errors.AsType[repo.DamageError](err); ok {
		// A clone's main may have commits that were never pushed, or were refused.
		fix := fmt.Sprintf("replace %s with a `git clone --mirror` of the newest clone, owned by dodo's user, "+
			"in which you have first run `git update-ref %s %s` if it has that commit; or %s",
			r.Dir(), repo.Main, env.Revision, store.RestoreAdvice)
		e.note(Problem, fix, "the repository of %s is damaged: %s", env.Name, damage.Cause)
	} else if err != nil {
		e.note(Problem, "check that dodo's user can read and write all of "+r.Dir(),
			"the repository of %s cannot be checked: %v", env.Name, err)
	}
	disk := e.diskOf(env)
	if used := disk.used(); disk.exceeds(used) {
		e.note(Warning, disk.advice(), "%s uses %s of dodo's disk, more than its quota of %s",
			env.Name, text.Size(int(used)), disk.quota())
	}
}

// checkCharts reads the kept chart of every app, and gets a damaged one again.
func (e *exam) checkCharts(ctx context.Context) string {
	sound := map[string]bool{}
	for _, at := range e.sites() {
		var records []store.App
		_ = e.store.View(func(tx *store.Tx) error { // Doctor has reported a failing store
			records = store.Apps.List(tx, at.ref().appKey(""))
			return nil
		})
		for _, record := range records {
			revisions := slices.CompactFunc([]store.Revision{record.Desired, record.Applied},
				func(a, b store.Revision) bool { return a.Digest == b.Digest })
			for _, revision := range revisions {
				isKept := revision.Digest != "" && !apps.Spec{Source: revision.Source}.IsOwn()
				if isKept && !sound[revision.Digest] && e.checkChart(ctx, at, record.Name, revision) {
					sound[revision.Digest] = true
				}
			}
		}
	}
	return text.Count(len(sound), "kept chart") + " in use, and whole"
}

func (e *exam) checkChart(ctx context.Context, at site, app string, revision store.Revision) (isSound bool) {
	if _, err := e.store.Chart(revision.Digest); err == nil {
		return true
	}
	_, _ = e.loadRevision(ctx, at, app, revision) // this asks the source, and what counts is whether the chart came
	if _, err := e.store.Chart(revision.Digest); err != nil {
		fix := fmt.Sprintf("copy charts/%s.tgz into the data folder from a restored backup, "+
			"or take the source's current chart with: %s %s",
			strings.TrimPrefix(revision.Digest, "sha256:"), at.command("update"), app)
		e.note(Problem, fix, "the chart of %s in %s is missing or damaged, and dodo could not get it again", app, at.name())
		return false
	}
	e.note(Warning, noFix, "dodo has got the chart of %s in %s again, as it was missing or damaged", app, at.name())
	return true
}
