package target

import (
	"testing"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/storetest"
)

var (
	home = store.Env{ID: "id1", Name: "home", State: store.EnvReady, Revision: "abc", Job: "7"}
	edge = Infra{ClusterName: "edge"}
)

// newRepo returns a repository with one commit, of some files.
func newRepo(t *testing.T, paths ...string) (*repo.Repo, *repo.Tree) {
	t.Helper()
	repos, err := repo.Open(t.TempDir())
	storetest.Must(t, err)
	r := repos.Get("test")
	storetest.Must(t, r.Init())
	tree, err := r.At("")
	storetest.Must(t, err)
	for _, path := range paths {
		tree.Write(path, []byte("source: hello\n"))
	}
	_, err = r.Commit(tree, repo.Author{Name: "ana", Email: "ana@home.test"}, "Begin")
	storetest.Must(t, err)
	tree, err = HeadTree(r)
	storetest.Must(t, err)
	return r, tree
}
