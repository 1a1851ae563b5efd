package plan_test

import (
	"testing"

	"dodo/provision/plan"
	pt "dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/expect"
)

const (
	good    = "source: image\nvalues: {image: 'example.test/web:1'}\nsecrets: {env.A: a}\n"
	next    = "source: image\nvalues: {image: 'example.test/web:2'}\nsecrets: {env.B: b}\n"
	stopped = "stopped: true\n"
)

func web(file string) pt.Files { return pt.Files{"apps/web.yaml": file} }

// startWeb has the app web run as good.
func startWeb(t *testing.T) planner {
	t.Helper()
	p := startHome(t)
	p.SetSecret("home", "a", "first")
	p.SetSecret("home", "b", "second")
	p.Commit("home", web(good))
	p.MarkRunning("home", "web")
	return p
}

func TestAnAppThatRunsAsGitSaysGetsANewReleaseForAStopOrASecret(t *testing.T) {
	p := startWeb(t)
	p.expect(nil, web(good+stopped), "install web")
	p.expect(nil, pt.Files{"secrets/a.age": p.File("home", "secrets/b.age")}, "install web")
	p.expect(nil, pt.Files{"secrets/b.age": p.File("home", "secrets/a.age")}, "")
	p.expect(plan.SetSecret{Name: "a"}, nil, "")
}

func TestAStopOrASecretDoesNotBringBackAFailedChange(t *testing.T) {
	p := startWeb(t)
	p.Commit("home", web(next))
	p.MarkFailed("home", "web")

	p.expect(nil, web(next+stopped), "amend web")
	p.expect(plan.Amend{App: "web"}, nil, "amend web")
	// Only the release that runs has the secret a.
	p.expect(nil, pt.Files{"secrets/a.age": p.File("home", "secrets/b.age")}, "amend web a")
	p.expect(plan.SetSecret{Name: "b"}, nil, "amend web b")

	p.expect(nil, web("# a comment\n"+next), "")
	p.expect(plan.Redo{App: "web"}, nil, "install web")
	p.expect(nil, web(good), "install web")
}

func TestAnAmendmentLeavesTheFailedChangeWaiting(t *testing.T) {
	p := startWeb(t)
	failed := p.Commit("home", web(next))
	p.MarkFailed("home", "web")
	stop := p.Commit("home", web(next+stopped))

	app := p.App("home", "web")
	expect.Equal(t, "the jobs", []string{app.Job, app.JobOfChange()}, []string{stop.ID, failed.ID})
	expect.Equal(t, "the failure", app.Error, "it crashed")
	expect.Equal(t, "stopped under the change", app.StoppedUnderChange(), true)
}

func TestAChangeThatHasNotRunIsNotAppliedStopped(t *testing.T) {
	p := startWeb(t)
	p.Commit("home", web(next))
	p.expect(nil, web(next+stopped), "amend web")
}

func TestAnAmendmentTakesOverTheSecretsOfTheOneBefore(t *testing.T) {
	p := startWeb(t)
	p.Commit("home", web(next))
	p.MarkFailed("home", "web")
	p.EditApp("home", "web", func(app *store.App) { app.Amending = []string{"a"} })
	p.expect(nil, web(next+stopped), "amend web a")
}

func TestALostAppStartsAsItLastRan(t *testing.T) {
	p := startWeb(t)
	ran := p.App("home", "web").Applied
	p.Commit("home", web(next))
	p.MarkFailed("home", "web")
	p.EditApp("home", "web", func(app *store.App) {
		app.LoseRelease()
		app.LoseData()
	})
	planned := p.expect(plan.StartAsIs{App: "web"}, nil, "rebuild web")
	expect.Equal(t, "the revision", planned.Rebuild[0].Revision, ran)
}
