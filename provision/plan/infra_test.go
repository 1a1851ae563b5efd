package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"dodo/provision/plan"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const (
	plain      = "source: charts/plain\n"
	everywhere = plain + "clusters: all\n"
)

func cluster(name, region string) store.Cluster {
	return store.Cluster{Name: name, Labels: map[string]string{"region": region}}
}

// startFleet records the clusters berlin and boston. Nothing connects to them, so their steps are left pending.
func startFleet(t *testing.T) planner {
	t.Helper()
	t.Parallel()
	s := pt.Start(t)
	s.Update(func(tx *store.Tx) {
		store.Clusters.Put(tx, "berlin", cluster("berlin", "eu"))
		store.Clusters.Put(tx, "boston", cluster("boston", "us"))
	})
	s.Commit("infra", pt.Chart("plain", "1.0.0").Under("charts/plain"))
	return planner{Server: s, t: t, actor: s.Admin, name: target.AllInfra}
}

func (p planner) editInfraApp(cluster, name string, edit func(*store.App)) {
	p.t.Helper()
	expect.Must(p.t, target.EditApp(p.Store, target.RefToApp(target.Infra{ClusterName: cluster}, name), edit))
}

// inBerlin returns the files of berlin's own apps, each with a list of needs.
func inBerlin(needs map[string]string) pt.Files {
	files := pt.Files{}
	for name, list := range needs {
		files[name+".yaml"] = plain + "needs: [" + list + "]\n"
	}
	return files.Under("clusters/berlin/apps")
}

func TestAFileOfTheFleetGoesToTheClustersThatItSelects(t *testing.T) {
	p := startFleet(t)
	p.expect(nil, pt.Files{"apps/a.yaml": everywhere}, "berlin (install a), boston (install a)")
	p.expect(nil, pt.Files{"apps/a.yaml": plain + "clusters: region=us\n"}, "boston (install a)")
	p.expect(nil, pt.Files{"apps/a.yaml": plain + "clusters: region=asia\n"}, "")
	p.expect(nil, pt.Files{"clusters/berlin/apps/a.yaml": plain}, "berlin (install a)")

	p.Commit("infra", pt.Files{"apps/a.yaml": everywhere, "clusters/berlin/apps/a.yaml": plain})
	p.expect(nil, pt.Files{"apps/a.yaml": everywhere + "values: {x: y}\n"}, "boston (install a)")
	p.expect(nil, pt.Files{"apps/a.yaml": ""}, "boston (remove a)")
	p.expect(nil, pt.Files{"clusters/berlin/apps/a.yaml": ""}, "berlin (install a)")
}

func TestAMistakeInTheFleetIsReportedOnceEvenIfNoClusterMatches(t *testing.T) {
	p := startFleet(t)
	for _, clusters := range []string{"all", "region=asia"} {
		_, err := p.plan(nil, pt.Files{"apps/a.yaml": "source: charts/none\nclusters: " + clusters + "\n"})
		expect.Refused(t, err, errs.NotFound, "apps/a.yaml:1")
		expect.Equal(t, "the reports", strings.Count(fmt.Sprint(err), "has no charts/none/Chart.yaml"), 1)
	}
	p.refuses(nil, pt.Files{"apps/a.yaml": plain}, errs.Invalid, "clusters is missing")
	p.refuses(nil, pt.Files{"apps/a.yaml": plain + "clusters: a b c\n"}, errs.Invalid, "apps/a.yaml:2")
	p.refuses(nil, pt.Files{"clusters/paris/apps/a.yaml": plain}, errs.NotFound, `there is no cluster "paris"`)
	p.refuses(nil, pt.Files{"clusters/berlin/a.yaml": plain}, errs.Invalid, "named clusters/berlin/apps/NAME.yaml")
}

func TestAClusterIsPlannedAsItIsAboutToBe(t *testing.T) {
	p := startFleet(t)
	p.Commit("infra", pt.Files{"apps/a.yaml": plain + "clusters: region=eu\n"})
	p.expect(plan.AddCluster{Record: cluster("paris", "eu")}, nil, "paris (install a)")
	p.expect(plan.ChangeCluster{Record: cluster("boston", "eu")}, nil, "boston (install a)")
	p.expect(plan.ChangeCluster{Record: cluster("berlin", "us")}, nil, "berlin (remove a)")
	p.expect(plan.ChangeCluster{Record: store.Cluster{Name: "berlin", Leaving: true}}, nil, "")
}

func TestAClusterCatchesUpOnlyWithWhatItLacks(t *testing.T) {
	p := startFleet(t)
	p.Commit("infra", pt.Files{"apps/a.yaml": everywhere, "apps/b.yaml": everywhere})
	p.editInfraApp("berlin", "a", func(app *store.App) { app.Released(app.Desired, nil) })
	p.expect(nil, nil, "")
	p.expect(plan.CatchUp{Cluster: "berlin"}, nil, "berlin (install b)")
}

func TestACommandForOneClusterLeavesTheOthersAlone(t *testing.T) {
	p := startFleet(t)
	p.Commit("infra", pt.Files{"apps/a.yaml": everywhere})
	p.expect(plan.Redo{App: "a"}, nil, "berlin (install a), boston (install a)")
	p.Commit("infra", pt.Files{"clusters/berlin/apps/a.yaml": plain})
	p.expect(plan.Redo{App: "a"}, nil, "boston (install a)")
	p.name = target.InfraOf("berlin")
	p.expect(plan.Redo{App: "a"}, nil, "berlin (install a)")
}

// outline spells the tasks that are above the steps: a row as "a > b", and those side by side as "a | b".
func outline(t *task.Task) string {
	if t.Tasks[0].Kind != "" {
		return t.Title
	}
	var parts []string
	for _, below := range t.Tasks {
		parts = append(parts, outline(below))
	}
	if t.Concurrent {
		return strings.Join(parts, " | ")
	}
	return strings.Join(parts, " > ")
}

func (p planner) tasks(files pt.Files) (first *task.Task) {
	p.t.Helper()
	planned, err := p.plan(nil, files)
	expect.Must(p.t, err)
	p.View(func(tx *store.Tx) { first = planned.Tasks(tx)[0] })
	return first
}

func TestAppsComeInTheOrderOfTheirNeedsAndGoInReverse(t *testing.T) {
	p := startFleet(t)
	files := inBerlin(map[string]string{"a": "c", "b": "", "c": "b", "free": ""})
	expect.Equal(t, "installs", outline(p.tasks(files)), "Install free | Install b > Install c > Install a")

	p.Commit("infra", inBerlin(map[string]string{"b": ""}))
	// The need that this job does not install is waited for.
	later := p.tasks(inBerlin(map[string]string{"c": "b"}))
	expect.Equal(t, "the first step", later.Tasks[0].Tasks[0].Title, "Wait for b")

	p.editInfraApp("berlin", "b", func(app *store.App) { app.Released(app.Desired, nil) })
	p.Commit("infra", files)
	for path := range files {
		files[path] = ""
	}
	expect.Equal(t, "removals", outline(p.tasks(files)), "Remove free | Remove a > Remove c > Remove b")
}

func TestEveryNeedMustBeMetAndNoneMayLoop(t *testing.T) {
	p := startFleet(t)
	p.refuses(nil, inBerlin(map[string]string{"a": "b"}), errs.Conflict, "a needs b, which cluster berlin would not")
	p.refuses(nil, inBerlin(map[string]string{"a": "b", "b": "a"}), errs.Invalid, "a needs itself, by way of b")
	p.Commit("infra", inBerlin(map[string]string{"a": "b", "b": ""}))
	p.refuses(nil, pt.Files{"clusters/berlin/apps/b.yaml": ""}, errs.Conflict, "a needs b", "or remove a first")
}

func TestWhatOthersDependOnCannotBeRemoved(t *testing.T) {
	p := startFleet(t)
	p.Commit("infra", inBerlin(map[string]string{target.IngressApp: "", "disks": ""}))
	p.refuses(nil, pt.Files{"clusters/berlin/apps/traefik.yaml": ""}, errs.Conflict, "serves every website of cluster")

	removal := pt.Files{"clusters/berlin/apps/disks.yaml": ""}
	p.editInfraApp("berlin", "disks", func(app *store.App) { app.Applied.GivesStorage = true })
	p.Update(func(tx *store.Tx) { store.Envs.Put(tx, "home", store.Env{Name: "home", Cluster: "berlin"}) })
	p.expect(nil, removal, "berlin (remove disks)")
	p.Update(func(tx *store.Tx) { store.Kept.Put(tx, store.Key("home", "db"), store.KeptData{Volumes: true}) })
	p.refuses(nil, removal, errs.Conflict, "disks may hold the volumes of the environment home")
}
