package repo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"dodo/store/util/errs"
)

// Author is who a commit is by.
type Author struct{ Name, Email string }

// Commit makes t the new head of main, on top of the commit that t started
// from, and returns once that is on disk. The caller holds the Lock.
func (r *Repo) Commit(t *Tree, by Author, message string) (string, error) {
	hash, err := r.commit(t, by, message)
	if err != nil {
		return "", fmt.Errorf("commit: %w", err)
	}
	return hash.String(), nil
}

func (r *Repo) commit(t *Tree, by Author, message string) (hash plumbing.Hash, err error) {
	w := objectWriter{storage: r.storage(), dir: filepath.Join(r.dir, "objects"), tree: t}
	now := time.Now()
	commit := &object.Commit{
		Author:    object.Signature{Name: by.Name, Email: by.Email, When: now},
		Committer: object.Signature{Name: "dodo", Email: "dodo@localhost", When: now},
		Message:   message + "\n",
	}
	if t.Commit != "" {
		commit.ParentHashes = []plumbing.Hash{plumbing.NewHash(t.Commit)}
	}
	commit.TreeHash, err = w.writeTree("", t.Paths(""))
	if err != nil {
		return hash, err
	}
	hash, err = w.write(commit.Encode)
	if err != nil {
		return hash, err
	}
	// go-git syncs nothing, and main must never point at what a crash can lose.
	if err := syncAll(append(w.written, w.dir)...); err != nil {
		return hash, err
	}
	return hash, r.setRef(Main, hash)
}

type objectWriter struct {
	storage *filesystem.Storage
	dir     string
	tree    *Tree
	written []string
}

// writeTree writes the folder dir, given the sorted paths of all files in it.
func (w *objectWriter) writeTree(dir string, paths []string) (hash plumbing.Hash, err error) {
	var tree object.Tree
	for len(paths) > 0 {
		name, _, isDir := strings.Cut(strings.TrimPrefix(paths[0], dir), "/")
		e, n := w.tree.files[paths[0]], 1
		if isDir {
			if w.tree.Has(dir + name) {
				return hash, errs.Conflict.Errorf("%s is a file and must be a folder", dir+name).
					Hint("remove it with git")
			}
			n = slices.IndexFunc(paths, func(p string) bool { return !strings.HasPrefix(p, dir+name+"/") })
			if n < 0 {
				n = len(paths)
			}
			e.mode = filemode.Dir
			e.hash, err = w.writeTree(dir+name+"/", paths[:n])
		} else if e.data != nil {
			err = w.writeBlob(e.data)
		}
		if err != nil {
			return hash, err
		}
		tree.Entries = append(tree.Entries, object.TreeEntry{Name: name, Mode: e.mode, Hash: e.hash})
		paths = paths[n:]
	}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	return w.write(tree.Encode)
}

func (w *objectWriter) writeBlob(data []byte) error {
	_, err := w.write(func(o plumbing.EncodedObject) error {
		o.SetType(plumbing.BlobObject)
		body, err := o.Writer()
		if err != nil {
			return err
		}
		_, err = body.Write(data)
		return err
	})
	return err
}

func (w *objectWriter) write(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	o := w.storage.NewEncodedObject()
	if err := encode(o); err != nil {
		return plumbing.ZeroHash, err
	}
	hash := o.Hash()
	if w.tree.folders[hash] {
		return hash, nil
	}
	folder := filepath.Join(w.dir, hash.String()[:2])
	path := filepath.Join(folder, hash.String()[2:])
	// A power cut before the sync can have left this object empty.
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		if err := os.Remove(path); err != nil {
			return hash, err
		}
	}
	w.written = append(w.written, path, folder)
	return w.storage.SetEncodedObject(o)
}
