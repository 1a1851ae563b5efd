package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"dodo/store/util/errs"
)

// These are in the data folder.
const (
	// ReposFolder holds the git repositories.
	ReposFolder = "repos"
	// RestoringFolder is where a restore is made ready.
	RestoringFolder = "restoring"
)

// Exists reports whether dir is a data folder already, if only one that has lost its store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, FileName))
	return !errors.Is(err, fs.ErrNotExist) || hasHistory(dir)
}

// hasHistory reports whether a server has run in dir. A master key is no sign of
// that, as operators bring their own. The first start makes a repository only once it has its store.
func hasHistory(dir string) bool {
	repos, _ := fs.Glob(os.DirFS(dir), ReposFolder+"/*.git") // the pattern is valid
	return len(repos) > 0
}

func lacksStore(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, FileName))
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
}

// CheckNotLost refuses a data folder in which a server has run, and whose store is gone,
// and one whose restore has not ended.
func CheckNotLost(dir string) error {
	if !lacksStore(dir) {
		return nil
	}
	if _, err := os.Stat(filepath.Join(dir, RestoringFolder)); err == nil {
		return errs.Damaged.Errorf("a restore into %s was cut off, or is still running", dir).
			Hint("once it has ended, empty that folder and run `dodo restore` again")
	}
	if hasHistory(dir) {
		return lostError(dir)
	}
	return nil
}

func lostError(dir string) error {
	path := filepath.Join(dir, FileName)
	return errs.Damaged.Errorf("%s is missing or empty, but the repositories of a server are beside it", path).
		Hint("put the file back, or %s. For a new server, choose an empty folder with --data", RestoreAdvice)
}

// ensureFile gives a new data folder its store. That appears whole or not at all,
// so a first start that is cut off leaves nothing that looks like damage.
func ensureFile(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }() // which ends the lock
	// Of two first starts, the second must not replace the store of the first.
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock the data folder %s: %w", dir, err)
	}
	if !lacksStore(dir) {
		return nil
	}
	if err := CheckNotLost(dir); err != nil {
		return err
	}
	fresh := filepath.Join(dir, FileName+".new")
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	db, err := bolt.Open(fresh, 0o600, nil)
	if err != nil {
		return fmt.Errorf("create the store: %w", err)
	}
	if err := db.Close(); err != nil {
		return err
	}
	if err := os.Rename(fresh, filepath.Join(dir, FileName)); err != nil {
		return err
	}
	return folder.Sync()
}

// IsInPlace reports whether the store that is open is still the file in the data folder.
func (s *Store) IsInPlace() bool {
	open, err := s.file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(filepath.Join(s.dir, FileName))
	return err == nil && os.SameFile(open, named)
}
