package target

import (
	"testing"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/expect"
)

var (
	home = store.Env{ID: "id1", Name: "home", State: store.EnvReady, Revision: "abc", Job: "7"}
	edge = Infra{ClusterName: "edge"}
)

// newRepo returns a repository with one commit, of some files.
func newRepo(t *testing.T, paths ...string) (*repo.Repo, *repo.Tree) {
	t.Helper()
	repos, err := repo.Open(t.TempDir())
	expect.Must(t, err)
	r := repos.Get("test")
	expect.Must(t, r.Init())
	tree, err := r.At("")
	expect.Must(t, err)
	for _, path := range paths {
		tree.Write(path, []byte("source: hello\n"))
	}
	_, err = r.Commit(tree, repo.Author{Name: "ana", Email: "ana@home.test"}, "Begin")
	expect.Must(t, err)
	tree, err = HeadTree(r)
	expect.Must(t, err)
	return r, tree
}
