package repo

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"dodo/store"
	"dodo/store/util/expect"
)

// withCommits returns a repository with a commit for each content of the file "note".
func withCommits(t *testing.T, contents ...string) (r *Repo, commits []string) {
	t.Helper()
	repos, err := Open(t.TempDir())
	expect.Must(t, err)
	r = repos.Get("home")
	expect.Must(t, r.Init())
	head := ""
	for _, content := range contents {
		tree, err := r.At(head)
		expect.Must(t, err)
		tree.Write("note", []byte(content))
		head, err = r.Commit(tree, Author{"ana", "ana@example.org"}, content)
		expect.Must(t, err)
		commits = append(commits, head)
	}
	return r, commits
}

func objectPath(r *Repo, hash string) string { return r.path("objects/" + hash[:2] + "/" + hash[2:]) }

func TestASnapshotReportsDamage(t *testing.T) {
	oldFile := plumbing.ComputeHash(plumbing.BlobObject, []byte("old")).String()
	for name, c := range map[string]struct {
		harm      func(r *Repo, head string) error
		isDamaged bool
	}{
		"no refs":     {func(r *Repo, _ string) error { return os.RemoveAll(r.path("refs")) }, false},
		"no HEAD":     {func(r *Repo, _ string) error { return os.Remove(r.path("HEAD")) }, false},
		"no folder":   {func(r *Repo, _ string) error { return os.RemoveAll(r.dir) }, true},
		"no commit":   {func(r *Repo, head string) error { return os.Remove(objectPath(r, head)) }, true},
		"no old file": {func(r *Repo, _ string) error { return os.Remove(objectPath(r, oldFile)) }, true},
		"no commit of a branch": {func(r *Repo, _ string) error {
			return r.setRef("refs/heads/side", plumbing.NewHash(strings.Repeat("1", 40)))
		}, true},
		"a corrupt file": {func(r *Repo, _ string) error {
			expect.Must(t, os.Remove(objectPath(r, oldFile)))
			return os.WriteFile(objectPath(r, oldFile), []byte("noise"), 0o600)
		}, true},
	} {
		r, commits := withCommits(t, "old", "new")
		expect.Must(t, c.harm(r, commits[1]))
		err := r.Snapshot(t.Context(), t.TempDir(), commits[1])
		if c.isDamaged && !errors.Is(err, ErrDamaged) || !c.isDamaged && err != nil {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASnapshotKeepsAMainThatIsHeld(t *testing.T) {
	r, commits := withCommits(t, "old", "new")
	expect.Must(t, r.SetMain(commits[0]))
	expect.Must(t, os.Remove(objectPath(r, commits[1])))
	dir := t.TempDir()
	if err := r.Snapshot(t.Context(), dir, commits[1]); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
	main, err := os.ReadFile(filepath.Join(dir, store.ReposFolder, "home.git", Main))
	if strings.TrimSpace(string(main)) != commits[0] {
		t.Errorf("main is at %q, %v", main, err)
	}
}

func applied(commit string) func() (string, error) {
	return func() (string, error) { return commit, nil }
}

func TestPackDeletesOnlyWhatNobodyNeeds(t *testing.T) {
	r, commits := withCommits(t, "old", "new")
	expect.Must(t, r.SetMain(commits[0]))
	r.SuspectGarbage()

	expect.Must(t, r.Pack(t.Context(), applied(commits[1])))
	if r.Lacks(commits[1]) {
		t.Fatal("the commit that was applied is deleted")
	}
	r.receiving.RLock()
	expect.Must(t, r.Pack(t.Context(), applied(commits[0])))
	r.receiving.RUnlock()
	if r.Lacks(commits[1]) {
		t.Fatal("a commit is deleted that a push under way may have brought")
	}
	expect.Must(t, r.Pack(t.Context(), applied(commits[0])))
	if !r.Lacks(commits[1]) || r.Lacks(commits[0]) {
		t.Fatal("what is left is not just main")
	}
}

func TestRepairLeavesTheLocksOfAPushUnderWay(t *testing.T) {
	r, commits := withCommits(t, "one")
	const lock = "refs/heads/draft.lock"
	expect.Must(t, os.WriteFile(r.path(lock), nil, 0o600))
	r.receiving.RLock()
	repaired, err := r.Repair(t.Context(), commits[0])
	r.receiving.RUnlock()
	if len(repaired) != 0 || err != nil || r.isMissing(lock) {
		t.Fatalf("during a push: repaired %v, %v", repaired, err)
	}
	repaired, err = r.Repair(t.Context(), commits[0])
	if len(repaired) != 1 || err != nil || !r.isMissing(lock) {
		t.Fatalf("after it: repaired %v, %v", repaired, err)
	}
}
