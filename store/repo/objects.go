package repo

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// objects reads a repository's objects, and those of a push not yet accepted.
type objects struct {
	mu     sync.Mutex
	stores []*filesystem.Storage
}

func (r *Repo) objects() *objects { return &objects{stores: []*filesystem.Storage{r.storage()}} }

func openStorage(dir billy.Filesystem) *filesystem.Storage {
	// Larger objects are streamed, so asking for one's size does not load it.
	options := filesystem.Options{LargeObjectThreshold: maxFileSize}
	return filesystem.NewStorageWithOptions(indexedPacks{dir}, cache.NewObjectLRU(4*cache.MiByte), options)
}

// indexedPacks hides a pack that has no index, as when a crash comes between
// the two. git passes over such a pack, while go-git would then read no pack at all.
type indexedPacks struct{ billy.Filesystem }

func (f indexedPacks) ReadDir(dir string) ([]fs.FileInfo, error) {
	files, err := f.Filesystem.ReadDir(dir)
	if dir != "objects/pack" {
		return files, err
	}
	names := map[string]bool{}
	for _, file := range files {
		names[file.Name()] = true
	}
	return slices.DeleteFunc(files, func(file fs.FileInfo) bool {
		name, isPack := strings.CutSuffix(file.Name(), ".pack")
		return isPack && !names[name+".idx"]
	}), err
}

func isNotFound(err error) bool {
	return errors.Is(err, plumbing.ErrObjectNotFound) || errors.Is(err, fs.ErrNotExist)
}

// find calls fn with each store, until one has what it looks for.
func (o *objects) find(fn func(*filesystem.Storage) error) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A second try finds objects that git has packed meanwhile.
	for range 2 {
		for _, s := range o.stores {
			err = fn(s)
			if !isNotFound(err) {
				return err
			}
			s.Reindex()
		}
	}
	return err
}

// with is find for an object that must be there.
func (o *objects) with(hash plumbing.Hash, fn func(*filesystem.Storage) error) error {
	return readError("object "+hash.String(), o.find(fn))
}

// readError takes every failure to read for damage, except the system's own.
func readError(what string, err error) error {
	switch {
	case err == nil:
		return nil
	case isNotFound(err):
		return DamageError{what + " is missing"}
	case errors.As(err, new(syscall.Errno)):
		return fmt.Errorf("read %s: %w", what, err)
	}
	return DamageError{fmt.Sprintf("%s cannot be read: %v", what, err)}
}

func (o *objects) lacks(hash plumbing.Hash) bool {
	return isNotFound(o.find(func(s *filesystem.Storage) error { return s.HasEncodedObject(hash) }))
}

func (o *objects) commit(hash plumbing.Hash) (c *object.Commit, err error) {
	err = o.with(hash, func(s *filesystem.Storage) error {
		c, err = object.GetCommit(s, hash)
		return err
	})
	return c, err
}

func (o *objects) continues(later, earlier string) (bool, error) {
	seen := map[plumbing.Hash]bool{}
	for queue := []plumbing.Hash{plumbing.NewHash(later)}; len(queue) > 0; queue = queue[1:] {
		hash := queue[0]
		if hash.String() == earlier {
			return true, nil
		}
		if seen[hash] {
			continue
		}
		c, err := o.commit(hash)
		if err != nil {
			return false, err
		}
		seen[hash], queue = true, append(queue, c.ParentHashes...)
	}
	return false, nil
}
