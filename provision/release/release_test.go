package release

import (
	"reflect"
	"strings"
	"testing"

	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var (
	berlin = target.Infra{ClusterName: "berlin"}
	web    = target.RefToApp(berlin, "web")
	old    = store.Revision{Hash: "old", SpecHash: "old"}
	next   = store.Revision{Hash: "next", SpecHash: "next"}
)

func newSteps(t *testing.T) *Steps {
	t.Helper()
	st := storetest.Open(t)
	return &Steps{Store: st, Engine: task.New(st, task.Options{})}
}

func (s *Steps) put(t *testing.T, record store.App) {
	t.Helper()
	expect.Must(t, s.Store.Update(func(tx *store.Tx) error {
		store.Apps.Put(tx, berlin.Ref().AppKey(record.Name), record)
		return nil
	}))
}

func (s *Steps) get(t *testing.T, name string) store.App {
	t.Helper()
	record, _, err := store.Apps.Read(s.Store, berlin.Ref().AppKey(name))
	expect.Must(t, err)
	return record
}

func outline(root *task.Task) string {
	var kinds []string
	for _, step := range root.Tasks {
		kinds = append(kinds, step.Kind)
	}
	return root.Title + ": " + strings.Join(kinds, " ")
}

func TestAddressesGetAStepOnlyIfThereAreOrWereAny(t *testing.T) {
	public := store.Revision{Hash: "public", URLs: []string{"https://web.test"}}
	wasPublic := store.App{Applied: public, Desired: public}
	for want, root := range map[string]*task.Task{
		"Install web: app.install":                           InstallTasks(web.At(old), store.App{}),
		"Install web: app.install app.publish":               InstallTasks(web.At(public), store.App{}),
		"Update web: app.install app.publish":                InstallTasks(web.At(old), wasPublic),
		"Remove web: app.unpublish app.uninstall app.forget": removeTasks(web, false, true),
	} {
		if got := outline(root); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNoLaterChangeSupersedesAPurge(t *testing.T) {
	purge := removeTasks(web, true, false)
	if outline(purge) != "Remove web: app.unpublish app.uninstall app.purge app.forget" || !purge.Claims[0].Firm {
		t.Errorf("got %s, with %+v", outline(purge), purge.Claims)
	}
	if removeTasks(web, false, false).Claims[0].Firm {
		t.Error("a removal that keeps the data cannot be superseded")
	}
}

func TestARetryNeverUndoesALaterChange(t *testing.T) {
	s := newSteps(t)
	first, retry := &task.Run{JobID: "5"}, &task.Run{JobID: "5", Retried: true}
	wantRevision := func(run *task.Run, want store.Revision) {
		t.Helper()
		app, err := s.Wanted(run, web.At(old))
		if err != nil || app.Ref.Revision.Hash != want.Hash {
			t.Errorf("got %+v and %v, want %+v", app.Ref.Revision, err, want)
		}
	}
	s.put(t, store.App{Name: "web", Desired: next})
	wantRevision(first, old)
	_, err := s.Wanted(retry, web.At(old))
	expect.Refused(t, err, errs.Conflict, "a newer change to web has replaced this one")
	_, err = s.Wanted(retry, web)
	expect.Refused(t, err, errs.Conflict, "a newer change to web has replaced this one")

	s.put(t, store.App{Name: "web", Desired: next, Lost: old})
	wantRevision(retry, old)

	withNewSecret := store.Revision{Hash: "old, with a new secret", SpecHash: old.SpecHash}
	record := store.App{Name: "web", Desired: withNewSecret}
	s.put(t, record)
	wantRevision(retry, withNewSecret)

	record.PlanData(store.PurgeData, "4", "")
	s.put(t, record)
	_, err = s.Wanted(first, web.At(old))
	expect.Refused(t, err, errs.Conflict, "the purge of web did not finish")
}

func TestAFailedChangeIsNotTriedOnAStoppedApp(t *testing.T) {
	s, stopped := newSteps(t), next
	stopped.Stopped = true
	s.put(t, store.App{Name: "web", Applied: old, Desired: stopped, ChangeJob: "5"})
	err := s.Install(t.Context(), &task.Run{Retried: true}, web.At(next))
	expect.Refused(t, err, errs.Conflict, "web is stopped, so the change that failed cannot be tried")
}

func TestAJobThatFailsMarksOnlyTheAppsThatItLeftShort(t *testing.T) {
	s := newSteps(t)
	job := task.Job{ID: "5", Task: task.Task{State: task.Failed, Error: "timed out"}}
	for name, state := range map[string]task.State{"done": task.Done, "failed": task.Failed, "queued": task.Queued} {
		s.put(t, store.App{Name: name, Desired: next, Job: "5"})
		group := InstallTasks(target.RefToApp(berlin, name).At(next), store.App{})
		group.State = state
		if state == task.Failed {
			group.Error = "it crashed"
		}
		job.Tasks = append(job.Tasks, group)
	}
	expect.Must(t, s.Store.Update(func(tx *store.Tx) error {
		s.jobEnded(tx, job)
		return nil
	}))
	for name, want := range map[string]string{"done": "", "failed": "it crashed", "queued": "timed out"} {
		if got := s.get(t, name).Error; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAnAmendmentCarriesOverOnlyTheStopAndTheSecretsThatRun(t *testing.T) {
	running := store.Revision{Hash: "old", Secrets: []string{"a", "b"}, SecretCommits: map[string]string{"b": "c1"}}
	wanted := store.Revision{Hash: "next", Commit: "c2", Version: "2", Patches: store.Patches{Stopped: true}}
	got := Amendment{AppRef: web.At(wanted), Secrets: []string{"a", "unused"}}.onto(running)
	want := running
	want.SecretCommits, want.Stopped = map[string]string{"a": "c2", "b": "c1"}, true
	if !reflect.DeepEqual(got, want) || len(running.SecretCommits) != 1 {
		t.Errorf("got %+v from %+v, want %+v", got, running, want)
	}
}

func TestARemovalForgetsAnAppUnlessItIsWantedAgain(t *testing.T) {
	s := newSteps(t)
	for _, c := range []struct{ record, want store.App }{
		{store.App{Name: "web", Applied: old, Ports: map[string]int{"ssh": 1}}, store.App{}},
		{store.App{Name: "web", Applied: old, Desired: next}, store.App{Name: "web", Desired: next}},
	} {
		s.put(t, c.record)
		expect.Must(t, s.forget(t.Context(), &task.Run{JobID: "5"}, web))
		if got := s.get(t, "web"); !reflect.DeepEqual(got, c.want) {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}

func TestANeedThatNoJobInstallsIsNotWaitedFor(t *testing.T) {
	s, needs := newSteps(t), needsArgs{berlin.Ref(), []string{"web"}}
	s.put(t, store.App{Name: "web", Desired: old})
	expect.Refused(t, s.awaitNeeds(t.Context(), nil, needs), errs.Conflict, "web is not installed")
	s.put(t, store.App{Name: "web", Desired: old, Applied: old})
	expect.Must(t, s.awaitNeeds(t.Context(), nil, needs))
}
