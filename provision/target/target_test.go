package target

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestOnlyAWholeEnvironmentTakesChanges(t *testing.T) {
	for _, c := range []struct {
		state    store.EnvState
		revision string
		code     errs.Code
		reason   string
	}{
		{store.EnvReady, "abc", "", ""},
		{store.EnvCreating, "abc", "", ""},
		{store.EnvCreating, "", errs.Conflict, "home has no repository, as its state is creating"},
		{store.EnvFailed, "abc", errs.Conflict, "not fully created; finish that first with: ssh dodo job retry 7"},
		{store.EnvDeleting, "abc", errs.Conflict, "home is being deleted"},
	} {
		env := home
		env.State, env.Revision = c.state, c.revision
		expect.Refused(t, CheckChangeable(env), c.code, c.reason)
	}
}

func TestANameOrSelectorFindsItsClusters(t *testing.T) {
	storetest.Update(t, storetest.Open(t), func(tx *store.Tx) {
		eu := map[string]string{"region": "eu"}
		store.Clusters.Put(tx, "core", store.Cluster{Name: "core"})
		store.Clusters.Put(tx, "edge", store.Cluster{Name: "edge", Labels: eu})
		store.Clusters.Put(tx, "old", store.Cluster{Name: "old", Labels: eu, Leaving: true})
		for asked, want := range map[string][]string{
			"all": {"core", "edge"}, "region=eu": {"edge"}, "core": {"core"}, "old": nil, "region=us": nil,
		} {
			var got []string
			for _, cluster := range MatchingClusters(tx, asked) {
				got = append(got, cluster.Name)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s means %v, want %v", asked, got, want)
			}
		}
		for name, want := range map[string]Infra{"infra": Fleet, "all": Fleet, "region=eu": Fleet, "edge": edge} {
			if got, err := FindInfra(tx, name); got != want || err != nil {
				t.Errorf("%s is %+v, %v", name, got, err)
			}
		}
		_, err := FindInfra(tx, "egde")
		expect.Refused(t, err, errs.NotFound, `there is no cluster "egde" (did you mean "edge"?)`)
	})
}

func TestEachTargetHasItsOwnApps(t *testing.T) {
	st := storetest.Open(t)
	storetest.Update(t, st, func(tx *store.Tx) {
		store.Apps.Put(tx, "home/web", store.App{Name: "web"})
		store.Apps.Put(tx, "home2/wiki", store.App{Name: "wiki"})
		store.Apps.Put(tx, "infra:edge/proxy", store.App{Name: "proxy"})
		store.Apps.Put(tx, "infra:core/disk", store.App{Name: "disk"})
		_, err := FindApp(tx, OfEnv(home), "web")
		expect.Must(t, err)
		_, err = FindApp(tx, OfEnv(home), "wiky")
		expect.Refused(t, err,
			errs.NotFound, `home has no app "wiky"; list its apps with: ssh dodo app list home`)
		_, err = FindApp(tx, edge, "disk")
		expect.Refused(t, err,
			errs.NotFound, `edge has no app "disk"; list its apps with: ssh dodo infra list edge`)
	})
	// All clusters have one repository, and so one set of secrets.
	shared, err := ReadSharedApps(st, edge)
	expect.Must(t, err)
	keys := slices.Sorted(maps.Keys(shared.Installed))
	if !slices.Equal(keys, []string{"infra:core/disk", "infra:edge/proxy"}) {
		t.Fatalf("edge shares its repository with %v", keys)
	}
	if owner := OwnerOfApp(edge, keys[0]); owner.Cluster() != "core" {
		t.Errorf("%s belongs to %s", keys[0], owner)
	}
}

func TestAFileThatOnlyLooksLikeAnAppIsRefused(t *testing.T) {
	_, tree := newRepo(t, "apps/web.yaml", "apps/.draft.yaml", "apps/notes.md", "other/db.yaml",
		"apps/a.yml", "apps/b.yaml.txt", "apps/c/d.yaml", "apps/portal.yaml")
	names, mistakes := AppNames(OfEnv(home), tree)
	if !slices.Equal(names, []string{"web"}) || len(mistakes) != 4 {
		t.Fatalf("got %v and %v", names, mistakes)
	}
	for i, reason := range []string{
		"apps/a.yml:1: dodo would ignore this file; an app's file is named apps/NAME.yaml",
		"apps/b.yaml.txt:1: dodo would ignore",
		"apps/c/d.yaml:1: dodo would ignore",
		`apps/portal.yaml:1: the app name "portal" is reserved`,
	} {
		expect.Refused(t, mistakes[i], errs.Invalid, reason)
	}
}

func TestAClustersOwnFileComesBeforeTheFleets(t *testing.T) {
	_, tree := newRepo(t, "apps/both.yaml", "clusters/edge/apps/both.yaml", "apps/shared.yaml")
	for app, want := range map[string]string{
		"both": "clusters/edge/apps/both.yaml", "shared": "apps/shared.yaml", "new": "clusters/edge/apps/new.yaml",
	} {
		if got := edge.AppFile(tree, app); got != want {
			t.Errorf("%s is in %s, want %s", app, got, want)
		}
	}
	if ref, ok := AppOfFile(Fleet, "clusters/edge/apps/both.yaml"); !ok || ref.Key() != "infra:edge/both" {
		t.Errorf("the cluster's file describes %+v, %v", ref, ok)
	}
	if ref, ok := AppOfFile(OfEnv(home), "clusters/edge/apps/both.yaml"); ok {
		t.Errorf("an environment's file describes %+v", ref)
	}
}

func TestASnapshotOfTheFleetHasAnAppForEachSharedFile(t *testing.T) {
	r, head := newRepo(t, "apps/shared.yaml", "clusters/edge/apps/own.yaml")
	storetest.Update(t, storetest.Open(t), func(tx *store.Tx) {
		Fleet.SetRevision(tx, head.Commit)
		store.Apps.Put(tx, "infra:edge/own", store.App{Name: "own"})
		snapshot, err := TakeSnapshot(tx, r, Fleet)
		expect.Must(t, err)
		if _, ok := snapshot.Apps["shared"]; !ok || len(snapshot.Apps) != 1 {
			t.Errorf("the fleet has %v", snapshot.Apps)
		}
		if got := snapshot.Target.Revision(); got != head.Commit {
			t.Errorf("it is at %q", got)
		}
		_, err = snapshot.TreeAt("HEAD~5")
		expect.Refused(t, err, errs.NotFound, "see the revisions with: ssh dodo infra history")
		if _, err := TakeSnapshot(tx, r, OfEnv(home)); !errors.Is(err, ErrEnvGone) {
			t.Errorf("an environment that is gone gave %v", err)
		}
	})
}

func TestWhatIsPendingGoesWithTheNextCommit(t *testing.T) {
	st, purge := storetest.Open(t), store.Pending{App: "db", Purge: true}
	storetest.Update(t, st, func(tx *store.Tx) { store.Envs.Put(tx, "home", home) })
	pending := func(tx *store.Tx) [2]store.Pending {
		env, _ := store.Envs.Get(tx, "home")
		infra, _ := store.InfraPending.Get(tx, "edge")
		return [2]store.Pending{env.Pending, infra}
	}
	expect.Must(t, OfEnv(home).SetPending(st, purge))
	expect.Must(t, edge.SetPending(st, purge))
	storetest.Update(t, st, func(tx *store.Tx) {
		if got := pending(tx); got != [2]store.Pending{purge, purge} {
			t.Errorf("before the commit: %+v", got)
		}
		for _, at := range Repositories(tx) {
			at.SetRevision(tx, "def")
		}
		if got := pending(tx); got != [2]store.Pending{} {
			t.Errorf("after the commit: %+v", got)
		}
	})
}
