package source

import (
	"errors"
	"io/fs"
	"testing"

	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// An earlier dodo kept charts with no grants.
func TestAChartWithNoGrantOpensWhereItWasAccepted(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := store.Open(t.TempDir(), "")
	check(err)
	defer func() { check(db.Close()) }()
	repos, err := repo.Open(db.Dir())
	check(err)
	home := repos.Get("home")
	check(home.Init())

	head := ""
	for _, chart := range []string{"accepted", "pushed below another commit", "current"} {
		check(db.KeepChart([]byte(chart)))
		tree, err := home.At(head)
		check(err)
		tree.Write("apps/a.yaml", []byte("source: oci://example.org/a\ndigest: "+store.Digest([]byte(chart))))
		head, err = home.Commit(tree, repo.Author{Name: "ana"}, chart)
		check(err)
		check(db.Update(func(tx *store.Tx) error {
			if chart != "pushed below another commit" {
				store.Outcomes.Put(tx, store.Key("home", head), store.Outcome{})
			}
			return nil
		}))
	}
	for _, c := range []struct {
		env, chart string
		want       error
	}{
		{"home", "accepted", nil},
		{"home", "pushed below another commit", fs.ErrNotExist},
		{"other", "accepted", fs.ErrNotExist},
	} {
		at := target.OfEnv(store.Env{ID: "id-" + c.env, Name: c.env})
		f := (&Service{Store: db, Repos: repos}).Finder(at, nil, nil)
		_, err := f.keptChart(t.Context(), store.Digest([]byte(c.chart)), store.Revision{})
		if !errors.Is(err, c.want) {
			t.Errorf("%s, in %s: got %v, want %v", c.chart, c.env, err, c.want)
		}
	}
}
