package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"dodo/store"
)

// fault is damage that dodo can repair without losing anything.
type fault struct {
	what   string
	repair func() error
}

// Repair puts back what can be worked out from the commit that was last applied,
// and removes what a git that was killed has left. It returns what was wrong.
func (r *Repo) Repair(ctx context.Context, applied string) (repaired []string, err error) {
	// As a rule nothing is wrong, and then nobody has to wait for the lock.
	if len(r.faults(applied)) == 0 && (len(r.leftovers()) == 0 || r.isReceiving()) {
		return nil, nil
	}
	unlock, err := r.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	faults := r.faults(applied)
	// With the Lock held and no push under way, no git writes here.
	if r.receiving.TryLock() {
		defer r.receiving.Unlock()
		faults = append(faults, r.leftovers()...)
	}
	for _, f := range faults {
		if err := f.repair(); err != nil {
			return repaired, fmt.Errorf("%s, and the repair failed: %w", f.what, err)
		}
		repaired = append(repaired, f.what)
	}
	return repaired, nil
}

func (r *Repo) isReceiving() bool {
	if !r.receiving.TryLock() {
		return true
	}
	r.receiving.Unlock()
	return false
}

func (r *Repo) path(name string) string { return filepath.Join(r.dir, filepath.FromSlash(name)) }

func (r *Repo) isMissing(name string) bool {
	_, err := os.Stat(r.path(name))
	return errors.Is(err, fs.ErrNotExist)
}

func (r *Repo) faults(applied string) (faults []fault) {
	if r.isMissing("objects") {
		return nil // there is nothing to build on
	}
	if content, _ := os.ReadFile(r.path("HEAD")); string(content) != headContent {
		faults = append(faults, fault{"HEAD did not name main", r.writeHEAD})
	}
	if r.isMissing("refs") {
		faults = append(faults, fault{"the folder refs was missing", func() error {
			return store.MakeFolder(r.path("refs"))
		}})
	}
	if r.isMainBroken() && !r.Lacks(applied) {
		faults = append(faults, fault{"main named no commit", func() error { return r.SetMain(applied) }})
	}
	return faults
}

const headContent = "ref: " + Main + "\n"

func (r *Repo) writeHEAD() error { return store.WriteFile(r.path("HEAD"), []byte(headContent), 0o600) }

func (r *Repo) isMainBroken() bool {
	// go-git passes over an empty file, which git does not.
	if info, err := os.Stat(r.path(Main)); err == nil && info.Size() == 0 {
		return true
	}
	head, err := r.Head()
	return err == nil && r.Lacks(head)
}

// quarantinePrefix starts the name of the folder in which git holds the objects of a push.
const quarantinePrefix = "tmp_objdir-"

// leftovers are the files that git has only while it runs.
func (r *Repo) leftovers() (faults []fault) {
	// What cannot be read is for Check to report.
	_ = fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		folder, base := filepath.Split(name)
		isQuarantine := folder == "objects/" && strings.HasPrefix(base, quarantinePrefix)
		// A push keeps gc off its pack until it has moved the refs.
		isKeep := folder == "objects/pack/" && strings.HasSuffix(base, ".keep")
		if isQuarantine || isKeep || strings.HasSuffix(base, ".lock") || name == "packed-refs.new" {
			faults = append(faults, fault{name + " was left over", func() error { return os.RemoveAll(r.path(name)) }})
		}
		if entry.IsDir() && folder == "objects/" && base != "info" && base != "pack" {
			return fs.SkipDir
		}
		return nil
	})
	return faults
}

// Lacks reports whether a commit is known not to be in the repository.
func (r *Repo) Lacks(commit string) bool { return r.objects().lacks(plumbing.NewHash(commit)) }

// SetMain moves main to any commit of the repository. The caller holds the Lock.
func (r *Repo) SetMain(commit string) error { return r.setRef(Main, plumbing.NewHash(commit)) }

// KeepAsBranch gives a commit a branch of its own, so that it stays. The caller holds the Lock.
func (r *Repo) KeepAsBranch(commit string) (branch string, err error) {
	branch = "was-main-" + Short(commit)
	return branch, r.setRef("refs/heads/"+branch, plumbing.NewHash(commit))
}

// Pin keeps a commit for good, under a ref that no push can delete. The caller holds the Lock.
func (r *Repo) Pin(commit string) error {
	return r.setRef("refs/dodo/"+commit, plumbing.NewHash(commit))
}

// MoveAside moves whatever has the repository's folder to another name beside it.
func (r *Repo) MoveAside() error {
	if r.isMissing(".") {
		return nil
	}
	if err := os.Rename(r.dir, r.dir+".found-"+time.Now().UTC().Format("20060102T150405")); err != nil {
		return err
	}
	return store.Sync(r.repos.dir)
}

// Strays lists the paths of the folders that are none of the named repositories.
func (rs *Repos) Strays(names []string) (paths []string) {
	entries, _ := os.ReadDir(rs.dir) // each repository's own check reports that
	for _, entry := range entries {
		name, isRepo := strings.CutSuffix(entry.Name(), ".git")
		if strings.Contains(entry.Name(), ".git") && (!isRepo || !slices.Contains(names, name)) {
			paths = append(paths, filepath.Join(rs.dir, entry.Name()))
		}
	}
	return paths
}
