package repo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/object"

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
	w := objectWriter{dir: r.path("objects"), tree: t, written: newObjects{}}
	defer func() {
		if err != nil {
			w.discard()
		}
	}()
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
	if err := r.storeObjects(w.written); err != nil {
		return hash, err
	}
	return hash, r.setRef(Main, hash)
}

type objectWriter struct {
	dir     string
	tree    *Tree
	written newObjects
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

// write puts an object into a temporary file, of a name that git gc deletes if a crash leaves it.
func (w *objectWriter) write(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	o := new(plumbing.MemoryObject)
	if err := encode(o); err != nil {
		return plumbing.ZeroHash, err
	}
	hash := o.Hash()
	name := hash.String()[:2] + "/" + hash.String()[2:]
	if w.tree.folders[hash] || w.written[name] != "" {
		return hash, nil
	}
	file, err := os.CreateTemp(w.dir, "tmp_obj_")
	if err != nil {
		return hash, err
	}
	w.written[name] = file.Name()
	return hash, errors.Join(writeLoose(file, o), file.Close())
}

func writeLoose(file *os.File, o plumbing.EncodedObject) error {
	content, err := o.Reader()
	if err != nil {
		return err
	}
	loose := objfile.NewWriter(file)
	if err := loose.WriteHeader(o.Type(), o.Size()); err != nil {
		return err
	}
	if _, err := io.Copy(loose, content); err != nil {
		return err
	}
	return loose.Close()
}

func (w *objectWriter) discard() {
	for _, path := range w.written {
		_ = os.Remove(path) // it may have been stored
	}
}
