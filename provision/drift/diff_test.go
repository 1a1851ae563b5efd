package drift

import (
	"slices"
	"testing"

	"dodo/deploy/apply"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

func edited() apply.Drift {
	fields := []apply.FieldChange{{Path: "data.mode", Want: "safe", Have: "fast"}}
	return apply.Drift{Object: "ConfigMap/web", Fields: fields}
}

func TestOnlyThoseWhoMayWriteSeeTheValuesThatDiffer(t *testing.T) {
	for role, want := range map[store.Role][]apply.FieldChange{
		store.Read: {{Path: "data.mode"}}, store.Write: edited().Fields,
	} {
		if got := drifted("web", edited(), role); got.Change != "edited" || !slices.Equal(got.Fields, want) {
			t.Errorf("the role %s sees %+v", role, got)
		}
	}
	// This goes into jobs and the audit log.
	got := summary([]apply.Drift{edited(), {Object: "Service/web", Missing: true}})
	if got != "ConfigMap/web (data.mode), Service/web (deleted)" {
		t.Errorf("the summary is %q", got)
	}
}

func TestWhatIsNotAppliedIsNamedWithoutAPodsLog(t *testing.T) {
	old, next := store.Revision{Hash: "1", Commit: "aaaaaaa"}, store.Revision{Hash: "2", Commit: "bbbbbbb"}
	for want, record := range map[string]store.App{
		"install: it is not running yet":                    {Desired: next},
		"remove: it is no longer in git":                    {Applied: old},
		"update: git has bbbbbbb, the cluster runs aaaaaaa": {Applied: old, Desired: next},
		"install: it is not running yet; job 7: it crashed": {Desired: next, Job: "7", Error: "it crashed\n  | a=b"},
	} {
		if got := notApplied(record); got.Change+": "+got.Detail != want {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestARepairBeginsWithTheIsolationAndSupersedesNothing(t *testing.T) {
	home, edge := target.OfEnv(store.Env{ID: "id1", Name: "home"}), target.Infra{ClusterName: "edge"}
	for _, c := range []struct {
		at   target.Target
		want []string
	}{
		{home, []string{"env/id1", "env.repair", "walls/id1", "app.repair", "app/home/web"}},
		{edge, []string{"app.repair", "app/infra:edge/web"}},
	} {
		var got []string
		for step := range RepairTasks("Repair", c.at, []*task.Task{RepairAppTask(c.at, "web")}).All() {
			if step.Kind != "" {
				got = append(got, step.Kind)
			}
			for _, claim := range step.Claims {
				got = append(got, claim.Key)
				if claim.Supersede {
					t.Errorf("a repair would cancel the holder of %s", claim.Key)
				}
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("in %s, the steps and claims are %v, want %v", c.at, got, c.want)
		}
	}
}
