package change_test

import (
	"testing"

	"dodo/provision/audit"
	"dodo/provision/change"
	"dodo/provision/plan"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func isKept(t *testing.T, s *pt.Server, app string) bool {
	t.Helper()
	_, kept, err := store.Kept.Read(s.Store, store.Key("home", app))
	expect.Must(t, err)
	return kept
}

func TestACommitWithNoJobGetsOneAtTheNextStart(t *testing.T) {
	s := start(t)
	var commit string
	s.Restart(func() { commit = s.CommitBehind("home", pt.Files{"apps/web.yaml": hello}) })
	job := s.Done(listJobs(t, s)[0], nil)
	expect.Equal(t, "the job", []string{job.User, job.Revision}, []string{audit.SystemUser, commit})
	expect.Equal(t, "the app's commit", s.App("home", "web").Desired.Commit, commit)

	s.Restart()
	expect.Equal(t, "the last job after another start", listJobs(t, s)[0].ID, job.ID)
}

func TestACommitWithNoJobGetsOneBeforeTheNextCommand(t *testing.T) {
	s := start(t)
	s.CommitBehind("home", pt.Files{"apps/db.yaml": database})
	own := s.Commit("home", pt.Files{"notes": "text"})
	adopted := s.Done(listJobs(t, s)[1], nil)
	expect.Equal(t, "the app's job", s.App("home", "db").Job, adopted.ID)
	expect.Equal(t, "the revision", s.Env("home").Revision, own.Revision)

	withSecrets, err := s.Repos.Get("home").At(adopted.Revision)
	expect.Must(t, err)
	expect.Equal(t, "its password was generated", withSecrets.Has("secrets/db.password.age"), true)
}

func TestAnAdoptedCommitThatIsWrongFailsInItsJob(t *testing.T) {
	s := start(t)
	s.Restart(func() { s.CommitBehind("home", pt.Files{"apps/bad.yaml": "values: {}\n"}) })
	expect.Equal(t, "the job", s.Wait(listJobs(t, s)[0], nil).State, task.Failed)
	expect.Contains(t, s.App("home", "bad").Error, "source is missing")
	s.Commit("home", pt.Files{"apps/bad.yaml": ""})
}

func TestAPurgeThatACrashPartsFromItsJobStillPurges(t *testing.T) {
	s := start(t)
	s.Commit("home", pt.Files{"apps/web.yaml": hello})
	s.MarkRunning("home", "web")
	// The commit is made, and the transaction that would start its job is not.
	_, err := s.Git.Changes.Apply(t.Context(), s.Admin, change.Command{Target: home, Edit: func(d *change.Draft) error {
		d.Tree.Delete("apps/web.yaml")
		d.Message, d.Intent = "Purge web", plan.Purge{App: "web"}
		d.Extra.Record = func(*store.Tx) error { return errs.Internal.Errorf("a crash") }
		return nil
	}})
	expect.Refused(t, err, errs.Internal, "a crash")
	expect.Equal(t, "what is pending", s.Env("home").Pending, store.Pending{App: "web", Purge: true})

	s.Restart()
	s.Done(listJobs(t, s)[0], nil)
	expect.Equal(t, "the app", s.App("home", "web"), store.App{})
	expect.Equal(t, "its data is kept", isKept(t, s, "web"), false)
	expect.Equal(t, "what is pending", s.Env("home").Pending, store.Pending{})
}

func TestAPurgeWhoseCommitWasNeverMadeIsForgotten(t *testing.T) {
	s := start(t)
	s.Commit("home", pt.Files{"apps/web.yaml": hello})
	s.MarkRunning("home", "web")
	at := target.OfEnv(s.Env("home"))
	expect.Must(t, at.SetPending(s.Store, store.Pending{App: "web", Purge: true}))
	ws, err := s.Git.Changes.Open(t.Context(), at)
	expect.Must(t, err)
	ws.Unlock()

	s.Restart(func() { s.CommitBehind("home", pt.Files{"apps/web.yaml": ""}) })
	s.Done(listJobs(t, s)[0], nil)
	expect.Equal(t, "its data is kept", isKept(t, s, "web"), true)
}

func TestAMainThatHasLostTheAppliedCommitIsHeld(t *testing.T) {
	s := start(t)
	old := s.Main("home").Commit
	applied := s.Commit("home", pt.Files{"apps/web.yaml": hello})
	s.Restart(func() { expect.Must(t, s.Repos.Get("home").SetMain(old)) })

	_, err := s.Change(s.Admin, "home", pt.Files{"notes": "text"})
	expect.Refused(t, err, errs.Conflict,
		"main of home is at "+repo.Short(old)+", which does not follow from "+repo.Short(applied.Revision))
	expect.Contains(t, errs.HintOf(err), "ssh dodo env resolve home")
	_, err = s.Git.Changes.Open(t.Context(), target.OfEnv(s.Env("home")))
	expect.Refused(t, err, errs.Conflict, "so it is held")
	expect.Equal(t, "the last job", listJobs(t, s)[0].ID, applied.ID)
	expect.Equal(t, "the app's commit", s.App("home", "web").Desired.Commit, applied.Revision)

	expect.Must(t, s.Repos.Get("home").SetMain(applied.Revision))
	s.Commit("home", pt.Files{"notes": "text"})
}
