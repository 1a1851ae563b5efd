package target

import (
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

var (
	home = store.Env{ID: "id1", Name: "home", State: store.EnvReady, Revision: "abc", Job: "7"}
	edge = Infra{ClusterName: "edge"}
)

// newRepo returns a repository with one commit, of some files.
func newRepo(t *testing.T, paths ...string) (*repo.Repo, *repo.Tree) {
	t.Helper()
	repos, err := repo.Open(t.TempDir())
	must(t, err)
	r := repos.Get("test")
	must(t, r.Init())
	tree, err := r.At("")
	must(t, err)
	for _, path := range paths {
		tree.Write(path, []byte("source: hello\n"))
	}
	_, err = r.Commit(tree, repo.Author{Name: "ana", Email: "ana@home.test"}, "Begin")
	must(t, err)
	tree, err = HeadTree(r)
	must(t, err)
	return r, tree
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) *store.Store {
	t.Helper()
	st, err := store.Open(t.TempDir(), "")
	must(t, err)
	t.Cleanup(func() { must(t, st.Close()) })
	return st
}

func update(t *testing.T, st *store.Store, change func(*store.Tx)) {
	t.Helper()
	must(t, st.Update(func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}

// wantRefusal checks an error's code and reason. With no code, it wants no error.
func wantRefusal(t *testing.T, err error, code errs.Code, reason string) {
	t.Helper()
	if code == "" && err == nil {
		return
	}
	if err == nil || errs.CodeOf(err) != code || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v (%s), want %q (%s)", err, errs.CodeOf(err), reason, code)
	}
}
