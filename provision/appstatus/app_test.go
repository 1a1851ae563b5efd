package appstatus

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"dodo/deploy/workload"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

var (
	home = target.OfEnv(store.Env{Name: "home", Domain: "home.test", Cluster: "berlin"})
	old  = store.Revision{Hash: "old", SpecHash: "old", Commit: "c0", Source: "hello", Version: "1"}
	next = store.Revision{Hash: "next", SpecHash: "next", Commit: "c1", Source: "hello", Version: "2"}
)

func app(applied, desired store.Revision, steps ...func(*store.App)) store.App {
	record := store.App{Name: "web", Job: "7", Applied: applied, Desired: desired}
	for _, step := range steps {
		step(&record)
	}
	return record
}

func fail(a *store.App)    { a.JobEnded(a.Job, "it crashed\nwith details") }
func stop(a *store.App)    { a.Applied.Stopped = true }
func restore(a *store.App) { a.PlanData(store.RestoreData, a.Job, "") }

func TestAnAppsStateWeighsItsRecordAgainstTheCluster(t *testing.T) {
	var none store.Revision
	ready, lose, down := workload.Health{Ready: true}, (*store.App).LoseData, errors.New("berlin is down")
	for name, c := range map[string]struct {
		record store.App
		job    task.State
		health workload.Health
		blind  error
		want   string
	}{
		"ready":          {record: app(old, old), health: ready, want: "running: "},
		"queued":         {record: app(none, old), job: task.Queued, want: "pending: "},
		"installing":     {record: app(none, old), job: task.Running, health: ready, want: "starting: "},
		"unready":        {record: app(old, old), health: workload.Health{Unready: "slow"}, want: "starting: slow"},
		"crashing":       {record: app(old, old), health: workload.Health{Problem: "exit"}, want: "failing: exit"},
		"failed install": {record: app(none, old, fail), want: "failing: job 7: it crashed"},
		"failed update":  {record: app(old, next, fail), health: ready, want: "running: job 7: it crashed"},
		"retried update": {record: app(old, next, fail), job: task.Running, health: ready, want: "running: "},
		"stopped":        {record: app(old, old, stop), want: "stopped: "},
		"being started":  {record: app(old, next, stop), job: task.Running, want: "starting: "},
		"being removed":  {record: app(old, none), job: task.Running, want: "stopped: it is being removed"},
		"failed removal": {record: app(old, none, fail), health: ready, want: "failing: job 7: it crashed"},
		"lost data":      {record: app(none, old, lose), want: "stopped: its data is not in this cluster"},
		"being refilled": {record: app(none, old, lose, restore), job: task.Running, want: "starting: "},
		"unseen":         {record: app(old, old), blind: down, want: "running: as last seen: berlin is down"},
		"never seen":     {record: app(none, old), blind: down, want: "pending: berlin is down"},
	} {
		state, problem := stateOf(home, c.record, c.job, c.health, c.blind)
		cause, _, _ := strings.Cut(problem, ";")
		if got := string(state) + ": " + cause; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	state, problem := stateOf(target.OfEnv(store.Env{}), app(none, old), "", workload.Health{}, nil)
	if state != Pending || problem != "there is no cluster yet" {
		t.Errorf("with no cluster: got %s, %q", state, problem)
	}
}

func TestAnAppIsShownAsItRunsAndNotAsGitWantsIt(t *testing.T) {
	record := app(old, next)
	record.Applied.Access = store.Access{Private: true, Callbacks: []string{"https://web.p.home.test/back"}}
	record.Applied.Published, record.Ports = []string{"tcp:ssh", "udp:dns"}, map[string]int{"ssh": 30001}
	record.Desired.Access.Auth = store.AuthRequired

	view := recorded(home, record)
	got := []string{view.Version, view.Revision, view.Network, view.Host, view.Auth, view.OIDC.Secret}
	want := []string{"1", "c0", "private", "web.p.home.test", "off", "web.oidcSecret"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !reflect.DeepEqual(view.Ports, []Port{{"tcp", "ssh", 30001, "home.test:30001"}}) {
		t.Errorf("got the ports %+v", view.Ports)
	}
}

func TestAChangeIsFailedOnlyWhileNoJobTriesIt(t *testing.T) {
	pending := &Change{State: ChangePending, Job: "7", Revision: "c1", Summary: "version 2"}
	failed := &Change{State: ChangeFailed, Job: "7", Revision: "c1", Summary: "version 2", Error: "it crashed"}
	for name, c := range map[string]struct{ got, want *Change }{
		"in force":  {changeOf(app(old, old), nil), nil},
		"a new app": {changeOf(app(store.Revision{}, next, fail), nil), nil},
		"under way": {changeOf(app(old, next), nil), pending},
		"failed":    {changeOf(app(old, next, fail), map[string]task.State{"8": task.Running}), failed},
		"retried":   {changeOf(app(old, next, fail), map[string]task.State{"7": task.Queued}), pending},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}

func TestAChangeIsSummarizedByWhatDiffers(t *testing.T) {
	for want, edit := range map[string]func(*store.Revision){
		"remove the app":        func(r *store.Revision) { r.Hash = "" },
		"publish its addresses": func(*store.Revision) {},
		"other settings":        func(r *store.Revision) { r.SpecHash = "other" },
		"new secrets, stop":     func(r *store.Revision) { r.Roll, r.Stopped = "new", true },
		"version web:2":         func(r *store.Revision) { r.Image, r.SpecHash = "web:2", "other" },
		"address a and b":       func(r *store.Revision) { r.URLs = []string{"a", "b"} },
		"network private, sign-in required, groups family": func(r *store.Revision) {
			r.Access = store.Access{Private: true, Auth: store.AuthRequired, Groups: []string{"family"}}
		},
	} {
		to := old
		edit(&to)
		if got := SummarizeChange(old, to); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
