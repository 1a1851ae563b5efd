// Package repo keeps the git repositories. go-git does dodo's own reads and
// commits, and the system's git talks to clients.
package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"dodo/store"
	"dodo/store/util/errs"
)

// Main is the branch that dodo applies.
const Main = "refs/heads/main"

// Repos is the folder of all repositories.
type Repos struct {
	dir, git string
	mu       sync.Mutex
	byDir    map[string]*Repo
}

// Open returns the repositories in a data folder.
func Open(dataDir string) (*Repos, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return nil, errs.Unavailable.Errorf("git is not on the PATH, and dodo needs it to serve repositories").
			Hint("install it, as with `apt install git`")
	}
	rs := &Repos{dir: filepath.Join(dataDir, store.ReposFolder), git: program, byDir: map[string]*Repo{}}
	return rs, rs.writeHooks()
}

// Repo is one bare repository, which need not exist yet.
type Repo struct {
	repos *Repos
	dir   string
	// limits bound a push.
	limits pushLimits
	lock   chan struct{}
	// packed is guarded by lock.
	packed time.Time
	// receiving is shared by the pushes under way. Whoever deletes what they may need
	// holds it alone, but never waits for it, as a push can take as long as its client likes.
	receiving sync.RWMutex
	garbage   atomic.Bool
	// transfers has a *transfer for each clone, fetch and push under way.
	transfers sync.Map
}

// Dir is the path of the repository's folder.
func (r *Repo) Dir() string { return r.dir }

// Get returns a repository by a name that the caller has validated.
func (rs *Repos) Get(name string) *Repo {
	return rs.at(filepath.Join(rs.dir, name+".git"), configLimits)
}

func (rs *Repos) at(dir string, limits pushLimits) *Repo {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byDir[dir] == nil {
		rs.byDir[dir] = &Repo{repos: rs, dir: dir, limits: limits, lock: make(chan struct{}, 1)}
	}
	return rs.byDir[dir]
}

// Lock is held by whoever moves main. go-git's own lock does not exclude git's.
func (r *Repo) Lock(ctx context.Context) (unlock func(), err error) {
	select {
	case r.lock <- struct{}{}:
		return sync.OnceFunc(func() { <-r.lock }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Init makes the repository, or repairs a half-made one, unless main exists.
func (r *Repo) Init() error {
	if head, err := r.Head(); err == nil && head != "" {
		return nil
	}
	if err := r.Remove(); err != nil {
		return err
	}
	if _, err := git.InitWithOptions(r.storage(), nil, git.InitOptions{DefaultBranch: Main}); err != nil {
		return fmt.Errorf("create the repository: %w", err)
	}
	return r.syncExisting("HEAD", "config", "objects", "refs", ".", "..")
}

// Remove deletes the repository. Its transfers end with ErrRemoved.
func (r *Repo) Remove() error {
	for t := range r.transfers.Range {
		t.(*transfer).abort()
	}
	r.garbage.Store(false)
	if err := os.RemoveAll(r.dir); err != nil {
		return err
	}
	return r.syncExisting("..")
}

// Head returns the commit that main points to, or nothing.
func (r *Repo) Head() (string, error) {
	ref, err := r.storage().Reference(Main)
	if errors.Is(err, plumbing.ErrReferenceNotFound) || errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", readError("main", err)
	}
	return ref.Hash().String(), nil
}

// IsAt reports whether main is at a commit. dodo's start asks this of every repository, and as a rule one read tells.
func (r *Repo) IsAt(commit string) bool {
	if loose, err := os.ReadFile(r.path(Main)); err == nil && string(loose) == commit+"\n" {
		return true
	}
	head, err := r.Head()
	return err == nil && head == commit
}

// storage is opened for each use: go-git's is not safe to share, and would
// miss the packs that git adds.
func (r *Repo) storage() *filesystem.Storage {
	return openStorage(osfs.New(r.dir))
}

func (r *Repo) setRef(name string, commit plumbing.Hash) error {
	path := r.path(name)
	if err := store.MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return store.WriteFile(path, []byte(commit.String()+"\n"), 0o600)
}

// Short abbreviates a commit as git does.
func Short(commit string) string { return commit[:min(7, len(commit))] }
