package repo

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"dodo/store"
)

// git syncs the files that it writes, if it is 2.36 or later, but never a folder, so a power cut can take
// their names. go-git syncs nothing. dodo therefore gives new objects their names itself, and syncs the refs.

// maxSyncs bounds the threads and descriptors of a large change.
const maxSyncs = 32

// syncAll syncs side by side, so that the file system can share the work.
func syncAll(paths ...string) error { return syncEach(paths, store.Sync) }

func syncEach(paths []string, sync func(string) error) error {
	var all errgroup.Group
	all.SetLimit(maxSyncs)
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		all.Go(func() error { return sync(path) })
	}
	return all.Wait()
}

// newObjects are the paths of files that wait to be stored, by the names that they are to have in the folder objects.
type newObjects map[string]string

// storeObjects returns once the files have their names on the disk. Their content gets there first:
// git trusts any file that has an object's name, and would not take that object again.
func (r *Repo) storeObjects(files newObjects) error {
	if len(files) == 0 {
		return nil
	}
	if err := syncAll(slices.Collect(maps.Values(files))...); err != nil {
		return err
	}
	// A pack counts from when it has its index.
	var names, indexes []string
	for name := range files {
		if strings.HasSuffix(name, ".idx") {
			indexes = append(indexes, name)
		} else {
			names = append(names, name)
		}
	}
	folders := []string{r.path("objects")}
	for _, name := range append(names, indexes...) {
		target := r.path("objects/" + name)
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		if err := os.Rename(files[name], target); err != nil {
			return err
		}
		folders = append(folders, filepath.Dir(target))
	}
	return syncAll(folders...)
}

// storePushed takes the objects of an accepted push out of git's quarantine, before git moves a ref to them.
func (r *Repo) storePushed(push *Push) error {
	if push.quarantine == "" {
		return nil
	}
	files := newObjects{}
	err := fs.WalkDir(os.DirFS(push.quarantine), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = filepath.Join(push.quarantine, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.storeObjects(files)
}

// syncRefs puts on the disk what git has done to some refs, which may have been to delete or pack them.
func (r *Repo) syncRefs(refs []RefUpdate) error {
	var names []string
	for _, ref := range refs {
		for name := ref.Name; filepath.IsLocal(name) && name != "."; name = path.Dir(name) {
			names = append(names, name)
		}
		if ref.New == "" {
			names = append(names, "packed-refs", ".")
		}
	}
	return r.syncExisting(names...)
}

func (r *Repo) syncExisting(names ...string) error {
	return syncEach(names, func(name string) error {
		err := store.Sync(r.path(name))
		// A ref that has gone can have left its name, or that of its folder, to another.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil
		}
		return err
	})
}
