package change_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"dodo/provision/change"
	"dodo/provision/jobs"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const (
	hello    = "source: hello\n"
	database = "source: postgresql\n"
)

var home = target.EnvNamed("home")

func start(t *testing.T) *pt.Server {
	t.Helper()
	t.Parallel()
	return pt.StartHome(t)
}

func listJobs(t *testing.T, s *pt.Server) []jobs.Job {
	t.Helper()
	list, err := s.Jobs.List(s.Admin, "home", 100)
	expect.Must(t, err)
	return list
}

// written describes all that a change would leave behind.
func written(t *testing.T, s *pt.Server) (lines []string) {
	t.Helper()
	expect.Must(t, filepath.WalkDir(s.Store.Dir(), func(path string, _ fs.DirEntry, err error) error {
		lines = append(lines, path)
		return err
	}))
	s.View(func(tx *store.Tx) {
		lines = append(lines, store.Apps.Keys(tx, "")...)
		lines = append(lines, store.ChartGrants.Keys(tx, "")...)
	})
	return append(lines, s.Main("home").Commit, s.Env("home").Revision, fmt.Sprint(len(listJobs(t, s))))
}

func TestACommandBecomesOneCommitAndOneJob(t *testing.T) {
	s := start(t)
	job := s.Done(s.Change(s.NewUserIn("home", "walt", store.Write), "home", pt.Files{"apps/db.yaml": database}))
	main, app := s.Main("home"), s.App("home", "db")

	expect.Equal(t, "the job", []string{job.Title, job.User}, []string{"Edit files in home", "walt"})
	for _, commit := range []string{job.Revision, s.Env("home").Revision, app.Desired.Commit} {
		expect.Equal(t, "the commit", commit, main.Commit)
	}
	expect.Equal(t, "the app's job", app.Job, job.ID)
	expect.Equal(t, "the password is in the commit", main.Has("secrets/db.password.age"), true)
	outcome, _, err := store.Outcomes.Read(s.Store, store.Key("home", main.Commit))
	expect.Must(t, err)
	expect.Equal(t, "the outcome", outcome, store.Outcome{User: "walt", Job: job.ID, State: "done"})

	again := s.Commit("home", pt.Files{"apps/db.yaml": database})
	expect.Equal(t, "the commit of a command that changes nothing", again.Revision, main.Commit)
}

func TestADryRunShowsTheChangeAndWritesNothing(t *testing.T) {
	s := start(t)
	before := written(t, s)
	var shown change.DryRun
	job, err := s.Git.Changes.Apply(t.Context(), s.Admin, change.Command{
		Target:  home,
		Options: change.Options{DryRun: func(run change.DryRun) { shown = run }},
		Edit: func(draft *change.Draft) error {
			draft.Tree.Write("apps/db.yaml", []byte(database))
			return nil
		},
	})
	expect.Must(t, err)
	expect.Equal(t, "the job", job.ID, "")
	expect.Equal(t, "the files", shown.Files, []string{"apps/db.yaml", "secrets/db.password.age"})
	expect.Equal(t, "the apps", shown.Apps, map[string]string{"db": database})
	expect.Contains(t, strings.Join(shown.Objects["db"], " "), "Service/db")
	expect.Equal(t, "what is written", written(t, s), before)
}

func TestARefusedChangeWritesNothing(t *testing.T) {
	s := start(t)
	reader, outsider := s.NewUserIn("home", "rita", store.Read), s.NewUser("otto")
	before, files := written(t, s), pt.Files{"apps/db.yaml": database}

	_, err := s.Change(reader, "home", files)
	expect.Refused(t, err, errs.Denied, "this needs write access to home, and you have read")
	_, err = s.Change(outsider, "home", files)
	expect.Refused(t, err, errs.NotFound, `there is no environment "home"`)
	files["apps/web.yaml"] = "values: {}\n"
	_, err = s.Change(s.Admin, "home", files)
	expect.Refused(t, err, errs.Invalid, "source is missing")
	expect.Equal(t, "what is written", written(t, s), before)
}

func TestCommandsThatComeTogetherLoseNoneOfTheirFiles(t *testing.T) {
	s := start(t)
	var all sync.WaitGroup
	failures := make([]error, 6)
	for i := range failures {
		all.Go(func() { _, failures[i] = s.Change(s.Admin, "home", pt.Files{fmt.Sprint("notes/", i): "text"}) })
	}
	all.Wait()
	expect.Must(t, errors.Join(failures...))
	expect.Equal(t, "the files", len(s.Main("home").Paths("notes/")), len(failures))
	expect.Equal(t, "the revision", s.Env("home").Revision, s.Main("home").Commit)
}

func TestAnEnvironmentThatIsNotWholeTakesNoChange(t *testing.T) {
	s := start(t)
	for state, reason := range map[store.EnvState]string{
		store.EnvDeleting: "home is being deleted", store.EnvFailed: "home was not fully created",
	} {
		expect.Must(t, target.EditEnv(s.Store, s.Env("home"), func(env *store.Env) { env.State = state }))
		_, err := s.Change(s.Admin, "home", pt.Files{"apps/web.yaml": hello})
		expect.Refused(t, err, errs.Conflict, reason)
	}
}

// noise is text that git cannot compress to less than half.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestOnlySmallChangesPassTheDiskQuota(t *testing.T) {
	s := start(t)
	expect.Must(t, target.EditEnv(s.Store, s.Env("home"), func(env *store.Env) { env.Quota.Disk = "200Ki" }))
	s.Commit("home", pt.Files{"first": noise(150 << 10)})
	_, err := s.Change(s.Admin, "home", pt.Files{"second": noise(150 << 10)})
	expect.Refused(t, err, errs.Limit, "more than its quota of 200Ki", "ssh dodo env set home --disk SIZE")

	expect.Must(t, target.EditEnv(s.Store, s.Env("home"), func(env *store.Env) { env.Quota.Disk = "1Ki" }))
	s.Commit("home", pt.Files{"small": noise(60 << 10), "first": ""})

	infra := s.Git.Changes.DiskOf(target.Fleet)
	expect.Equal(t, "infra has a quota", infra.Exceeds(1<<50), false)
}

func TestAMemberCommitsUnderTheirEnvironmentsDomain(t *testing.T) {
	t.Parallel()
	changes := pt.Start(t).Git.Changes
	expect.Equal(t, "a user", changes.Author("ana").Email, "ana@dodo.test")
	expect.Equal(t, "a member", changes.Author("ana@home").Email, "ana@home.dodo.test")
}
