package appops_test

import (
	"archive/tar"
	"io"
	"strings"
	"testing"

	"dodo/apps"
	"dodo/apps/backupfile"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/jobs"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// operator is the admin, who works on the app web in home.
type operator struct {
	*pt.Server
	t     *testing.T
	web   appops.Request
	notes string
}

// start has web run a source of the catalogue.
func start(t *testing.T, source string) *operator {
	t.Helper()
	t.Parallel()
	o := &operator{Server: pt.StartHome(t), t: t, web: appops.Request{Target: target.EnvNamed("home"), App: "web"}}
	o.web.Note = func(note string) { o.notes += note + "\n" }
	install := appops.Install{Request: o.web, Settings: appedit.Settings{Source: source}}
	o.Done(o.Apps.Install(t.Context(), o.Admin, install))
	o.MarkRunning("home", "web")
	return o
}

func (o *operator) record() store.App { return o.App("home", "web") }

func (o *operator) file() string { return o.File("home", "apps/web.yaml") }

func (o *operator) update(set ...string) (jobs.Job, error) {
	return o.Apps.Update(o.t.Context(), o.Admin, appops.Update{Request: o.web, Settings: appedit.Settings{Set: set}})
}

func (o *operator) setStopped(stopped bool) (jobs.Job, error) {
	return o.Apps.SetStopped(o.t.Context(), o.Admin, appops.SetStopped{Request: o.web, Stopped: stopped})
}

func (o *operator) remove(purge bool) (jobs.Job, error) {
	return o.Apps.Remove(o.t.Context(), o.Admin, appops.Remove{Request: o.web, Purge: purge})
}

func TestAnUpdateTriesAFailedChangeAgainAndAStopDoesNot(t *testing.T) {
	o := start(t, "hello")
	o.Done(o.update("message=new"))
	o.MarkFailed("home", "web")
	again := o.Done(o.update("message=new"))
	expect.Equal(t, "the job and failure", []string{o.record().JobOfChange(), o.record().Error}, []string{again.ID, ""})
	expect.Contains(t, o.notes, "which failed (other settings)", "ssh dodo app discard home web")

	o.MarkFailed("home", "web")
	o.Done(o.setStopped(true))
	expect.Equal(t, "the job of the change", o.record().JobOfChange(), again.ID)
	expect.Contains(t, o.file(), "stopped: true")
}

func TestOnlyAStartTakesAnAppWithoutItsData(t *testing.T) {
	o := start(t, "hello")
	o.EditApp("home", "web", (*store.App).LoseData)
	_, err := o.Apps.Restart(o.Admin, o.web)
	expect.Refused(t, err, errs.Conflict, "its data is not in this cluster")
	o.Done(o.update("message=new"))
	expect.Equal(t, "after an update", o.record().DataState(), store.DataLost)
	o.Done(o.setStopped(false))
	expect.Equal(t, "after a start", o.record().DataState(), store.DataReady)
}

func TestARemovalKeepsThePasswordAndAPurgeDoesNot(t *testing.T) {
	o := start(t, "postgresql")
	password := o.Secret("home", "web.password")
	o.Done(o.remove(false))
	expect.Equal(t, "the password", o.Secret("home", "web.password"), password)
	_, err := o.remove(false)
	expect.Refused(t, err, errs.NotFound, `home has no app "web"`)

	o.Done(o.remove(true))
	expect.Equal(t, "the password is left", o.Main("home").Has("secrets/web.password.age"), false)
	_, err = o.remove(true)
	expect.Refused(t, err, errs.NotFound, `home has no app "web"`)
}

func TestARemovalGivesUpAFailedPurgeAndTakesThePasswordBack(t *testing.T) {
	o := start(t, "postgresql")
	password, before, record := o.Secret("home", "web.password"), o.Main("home").Commit, o.record()
	purge := o.Done(o.remove(true))
	record.Want(store.Revision{}, purge.ID)
	record.PlanData(store.PurgeData, purge.ID, before)
	record.JobEnded(purge.ID, "it crashed")
	o.Update(func(tx *store.Tx) { store.Apps.Put(tx, store.Key("home", "web"), record) })

	o.Done(o.remove(false))
	expect.Equal(t, "the password", o.Secret("home", "web.password"), password)
	expect.Equal(t, "the record", o.record(), store.App{})
}

func TestAFormIsSavedOnlyOverTheRevisionThatItShows(t *testing.T) {
	o := start(t, "hello")
	before, err := o.Apps.Form(t.Context(), o.Admin, "home", "", "web")
	expect.Must(t, err)
	after := before.Clone()
	after.Fields[0].Value, after.Network = "from the form", apps.Private
	o.Done(o.Apps.SubmitForm(t.Context(), o.Admin, "home", before, after))
	expect.Contains(t, o.file(), "message: from the form", "network: private")

	_, err = o.Apps.SubmitForm(t.Context(), o.Admin, "home", before, after)
	expect.Refused(t, err, errs.Conflict, "somebody else has just changed the app")
}

func TestTheFormOfAnInstallShowsTheSettingsOfKeptData(t *testing.T) {
	o := start(t, "hello")
	o.Done(o.update("message=kept"))
	o.MarkRunning("home", "web")
	o.Done(o.remove(false))
	for name, want := range map[string]string{"web": "kept", "other": "Hello from dodo"} {
		form, err := o.Apps.Form(t.Context(), o.Admin, "home", "hello", name)
		expect.Must(t, err)
		expect.Equal(t, "the message of "+name, form.Fields[0].Value, want)
	}
}

func TestWorkOnPodsNeedsAnAppThatRunsAndWriteAccess(t *testing.T) {
	o := start(t, "hello")
	o.Done(o.Apps.Restart(o.Admin, o.web))
	rita := o.NewUserIn("home", "rita", store.Read)
	expect.Refused(t, o.Apps.Logs(t.Context(), rita, o.web, appops.LogOptions{}, nil),
		errs.Denied, "needs logs access")
	expect.Refused(t, o.Apps.Logs(t.Context(), o.Admin, o.web, appops.LogOptions{}, nil),
		errs.Conflict, "is not running")

	o.EditApp("home", "web", (*store.App).LoseRelease)
	_, _, err := o.Apps.BackUp(t.Context(), o.Admin, o.web, io.Discard)
	expect.Refused(t, err, errs.Conflict, "web is not running", "ssh dodo app status home web")
	o.Done(o.setStopped(true))
	_, err = o.Apps.Restart(o.Admin, o.web)
	expect.Refused(t, err, errs.Conflict, "web is stopped")
}

func TestAnAppOfTheFleetIsChangedOnlyByItsSelector(t *testing.T) {
	t.Parallel()
	s := pt.Start(t)
	s.Update(func(tx *store.Tx) { store.Clusters.Put(tx, "berlin", store.Cluster{Name: "berlin"}) })
	req := appops.Request{Target: target.InfraOf("all"), App: "own"}
	install := appops.Install{Request: req, Settings: appedit.Settings{Archive: pt.Chart("own", "1.0.0").Pack()}}
	s.Done(s.Apps.Install(t.Context(), s.Admin, install))
	expect.Contains(t, s.File("infra", "apps/own.yaml"), "clusters: all")

	_, err := s.Apps.Remove(t.Context(), s.Admin, appops.Remove{Request: req, Purge: true})
	expect.Refused(t, err, errs.Invalid, "data is purged in one cluster at a time")
	req.Target = target.InfraOf("berlin")
	_, err = s.Apps.Remove(t.Context(), s.Admin, appops.Remove{Request: req})
	expect.Refused(t, err, errs.Conflict, "own is an app of all clusters that match all")
	_, err = s.Apps.ListCatalog(s.NewUser("otto"), apps.Infra)
	expect.Refused(t, err, errs.Denied, "only a server admin")
}

func TestARestoreReplacesAnAppOnlyFromASoundBackup(t *testing.T) {
	o := start(t, "hello")
	restore := func(archive string) (jobs.Job, error) {
		return o.Apps.Restore(t.Context(), o.Admin, appops.Restore{Request: o.web, Backup: strings.NewReader(archive)})
	}
	backup := backupfile.Backup{
		App: "old", File: []byte("source: charts/old\n"), Chart: pt.Chart("own", "1.0.0").Pack(),
	}
	archive := archiveOf(t, backup)
	_, err := restore(archive[:len(archive)/2])
	expect.Refused(t, err, errs.Damaged, "the backup is damaged or cut off")
	backup.Volumes = []backupfile.Volume{{Name: "data", Size: "1Gi"}}
	_, err = restore(archiveOf(t, backup))
	expect.Refused(t, err, errs.Conflict, "the backup has volumes, and there is no cluster")
	expect.Contains(t, o.file(), "source: hello")

	o.Done(restore(archive))
	expect.Equal(t, "the file", o.file(), "source: charts/web\n")
	expect.Equal(t, "its data", o.record().DataState(), store.DataReady)
}

func archiveOf(t *testing.T, backup backupfile.Backup) string {
	t.Helper()
	var archive strings.Builder
	w, err := backupfile.NewWriter(&archive, backup)
	expect.Must(t, err)
	for _, volume := range backup.Volumes {
		expect.Must(t, w.Add(volume.Name, &tar.Header{Name: "empty", Typeflag: tar.TypeReg}, strings.NewReader("")))
	}
	expect.Must(t, w.Finish())
	return archive.String()
}
