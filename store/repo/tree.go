package repo

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"dodo/store/util/errs"
	"dodo/store/util/folder"
)

// maxFileSize is the most that dodo reads of one file, as for Helm.
const maxFileSize = 5 << 20

type entry struct {
	hash plumbing.Hash
	mode filemode.FileMode
	data []byte // of a file that is not committed yet
}

// Tree is the files of a commit, with any changes made since in memory.
type Tree struct {
	// Commit is where the tree started from; it is empty in a new repository.
	Commit  string
	objects *objects
	files   map[string]entry
	// folders are already stored, so a commit need not write them again.
	folders map[plumbing.Hash]bool
}

// At returns the tree of a commit that has been on main. The empty commit has an empty tree.
func (r *Repo) At(commit string) (*Tree, error) { return readTree(r.objects(), commit, unlimited) }

func readTree(o *objects, commit string, limit extent) (*Tree, error) {
	t := &Tree{Commit: commit, objects: o, files: map[string]entry{}, folders: map[plumbing.Hash]bool{}}
	if commit == "" {
		return t, nil
	}
	c, err := o.commit(plumbing.NewHash(commit))
	if err != nil {
		return nil, err
	}
	return t, t.add("", c.TreeHash, limit, new(int))
}

// add reads a folder into the tree. entries counts what has been read so far.
func (t *Tree) add(dir string, hash plumbing.Hash, limit extent, entries *int) error {
	var tree *object.Tree
	err := t.objects.with(hash, func(s *filesystem.Storage) (err error) {
		tree, err = object.GetTree(s, hash)
		return err
	})
	if err != nil {
		return err
	}
	t.folders[hash] = true
	*entries += len(tree.Entries)
	for _, e := range tree.Entries {
		if err := limit.check(*entries, dir+e.Name); err != nil {
			return err
		}
		if e.Mode != filemode.Dir {
			t.files[dir+e.Name] = entry{hash: e.Hash, mode: e.Mode}
			continue
		}
		if err := t.add(dir+e.Name+"/", e.Hash, limit, entries); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether there is a file at path.
func (t *Tree) Has(path string) bool {
	_, ok := t.files[path]
	return ok
}

// Hash identifies a file's content; it is empty if there is no such file.
func (t *Tree) Hash(path string) string {
	if e, ok := t.files[path]; ok {
		return e.hash.String()
	}
	return ""
}

// Paths lists the files whose paths start with prefix, in order.
func (t *Tree) Paths(prefix string) []string {
	paths := slices.Collect(maps.Keys(t.files))
	paths = slices.DeleteFunc(paths, func(p string) bool { return !strings.HasPrefix(p, prefix) })
	slices.Sort(paths)
	return paths
}

// IsLink reports whether there is a symbolic link or a submodule at path.
func (t *Tree) IsLink(path string) bool {
	mode := t.files[path].mode
	return mode == filemode.Symlink || mode == filemode.Submodule
}

// Read returns a file's content. It follows no link.
func (t *Tree) Read(path string) (data []byte, err error) {
	e, ok := t.files[path]
	switch {
	case !ok:
		return nil, errs.NotFound.Errorf("%s: %w", path, fs.ErrNotExist)
	case t.IsLink(path):
		return nil, errs.Invalid.Errorf("%s: dodo follows no symbolic link or submodule", path).
			Hint("commit the files themselves")
	case e.data != nil:
		return e.data, nil
	}
	var size int64
	err = t.objects.with(e.hash, func(s *filesystem.Storage) error {
		blob, err := s.EncodedObject(plumbing.BlobObject, e.hash)
		if err != nil {
			return err
		}
		size = blob.Size()
		if size > maxFileSize {
			return nil
		}
		r, err := blob.Reader()
		if err != nil {
			return err
		}
		data, err = io.ReadAll(r)
		return errors.Join(err, r.Close())
	})
	if size > maxFileSize {
		return nil, errs.Limit.Errorf("%s: the file is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	return data, err
}

// Write sets a file's content.
func (t *Tree) Write(path string, data []byte) {
	hash := plumbing.ComputeHash(plumbing.BlobObject, data)
	t.files[path] = entry{hash: hash, mode: filemode.Regular, data: append([]byte{}, data...)}
}

// WriteFolder replaces all files below a folder, whose path ends with a slash.
func (t *Tree) WriteFolder(dir string, files folder.Files) {
	for _, path := range t.Paths(dir) {
		t.Delete(path)
	}
	for name, file := range files {
		t.Write(dir+name, file.Data)
		if written := t.files[dir+name]; file.Executable {
			written.mode = filemode.Executable
			t.files[dir+name] = written
		}
	}
}

// IsExecutable reports whether the file at path is a program.
func (t *Tree) IsExecutable(path string) bool { return t.files[path].mode == filemode.Executable }

// Delete removes a file, if it is there.
func (t *Tree) Delete(path string) { delete(t.files, path) }

// Clone returns a tree that can be changed apart from t.
func (t *Tree) Clone() *Tree {
	return &Tree{Commit: t.Commit, objects: t.objects, files: maps.Clone(t.files), folders: t.folders}
}

// Changed lists the paths at which t and other differ, in order.
func (t *Tree) Changed(other *Tree) []string {
	paths := append(t.Paths(""), other.Paths("")...)
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(p string) bool {
		return t.files[p].hash == other.files[p].hash && t.files[p].mode == other.files[p].mode
	})
}

// Restore gives t the files of an earlier commit of the same repository.
func (t *Tree) Restore(earlier *Tree) { t.files = maps.Clone(earlier.files) }

// Take makes a file or folder of t what it is in another tree of the same repository.
func (t *Tree) Take(from *Tree, path string) {
	path = strings.TrimSuffix(path, "/")
	maps.DeleteFunc(t.files, func(p string, _ entry) bool { return p == path || strings.HasPrefix(p, path+"/") })
	for p, e := range from.files {
		if p == path || strings.HasPrefix(p, path+"/") {
			t.files[p] = e
		}
	}
}

// Unsaved reports whether anything has been written since the tree was read.
func (t *Tree) Unsaved() bool {
	for _, e := range t.files {
		if e.data != nil {
			return true
		}
	}
	return false
}

// UnsavedSize is how many bytes have been written to files that differ from those of head.
func (t *Tree) UnsavedSize(head *Tree) (size int64) {
	for path, e := range t.files {
		if e.hash != head.files[path].hash {
			size += int64(len(e.data))
		}
	}
	return size
}
