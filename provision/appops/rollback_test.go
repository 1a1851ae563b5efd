package appops_test

import (
	"testing"

	"dodo/provision/appops"
	"dodo/provision/jobs"
	pt "dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func (o *operator) rollback(revision string) (jobs.Job, error) {
	return o.Apps.Rollback(o.t.Context(), o.Admin, appops.Rollback{Request: o.web, Revision: revision})
}

func (o *operator) discard() (jobs.Job, error) { return o.Apps.Discard(o.t.Context(), o.Admin, o.web) }

func TestARollbackGoesToTheLastRevisionThatRan(t *testing.T) {
	o := start(t, "hello")
	first := o.file()
	_, err := o.rollback("")
	expect.Refused(t, err, errs.NotFound, "web has run no earlier version")
	_, err = o.rollback("HEAD~1")
	expect.Refused(t, err, errs.NotFound, "home had no app web at")

	o.Done(o.update("message=second"))
	o.MarkRunning("home", "web")
	second := o.file()
	o.Done(o.update("message=third"))
	o.MarkFailed("home", "web")
	o.Done(o.rollback(""))
	expect.Equal(t, "after a failed change", o.file(), second)

	o.Done(o.setStopped(true))
	o.Done(o.rollback(""))
	expect.Equal(t, "after a good one, and still stopped", o.file(), first+"stopped: true\n")
}

func TestADiscardTakesBackTheFileAndTheSecretsThatAreTheAppsAlone(t *testing.T) {
	o := start(t, "hello")
	const image = "source: image\nvalues: {image: 'example.test/web:1'}\n"
	const running = image + "secrets: {env.A: own, env.B: shared}\n"
	o.SetSecret("home", "own", "old")
	o.SetSecret("home", "shared", "old")
	o.Commit("home", pt.Files{"apps/web.yaml": running, "apps/other.yaml": image + "secrets: {env.B: shared}\n"})
	o.MarkRunning("home", "web")
	o.SetSecret("home", "own", "new")
	o.SetSecret("home", "shared", "new")
	o.Done(o.update("replicas=2"))
	o.MarkFailed("home", "web")

	o.Done(o.discard())
	expect.Equal(t, "the file", o.file(), running)
	expect.Equal(t, "the secrets", []string{o.Secret("home", "own"), o.Secret("home", "shared")},
		[]string{"old", "new"})
	expect.Contains(t, o.notes, "the secret shared keeps its new value, as other uses it too")
}

func TestADiscardNeedsAFailedChangeAndAReleaseThatFitsTheData(t *testing.T) {
	o := start(t, "hello")
	_, err := o.discard()
	expect.Refused(t, err, errs.Conflict, "web has no failed change")

	o.Done(o.update("message=new"))
	o.MarkFailed("home", "web")
	o.EditApp("home", "web", func(app *store.App) { app.FinishRestore(app.Job, app.Desired, true) })
	_, err = o.discard()
	expect.Refused(t, err, errs.Conflict, "web has restored data")

	o.EditApp("home", "web", func(app *store.App) { app.Applied = store.Revision{} })
	_, err = o.discard()
	expect.Refused(t, err, errs.Conflict, "web has never run")
}
