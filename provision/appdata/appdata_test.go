package appdata_test

import (
	"testing"

	"dodo/provision/appdata"
	pt "dodo/provision/provisiontest"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const database = "source: postgresql\n"

func db(file string) pt.Files { return pt.Files{"apps/db.yaml": file} }

// start has the app db run from these files.
func start(t *testing.T, files pt.Files) *pt.Server {
	t.Helper()
	t.Parallel()
	s := pt.StartHome(t)
	s.Commit("home", files)
	s.MarkRunning("home", "db")
	return s
}

func TestDataIsNotGivenToAVersionThatCannotReadIt(t *testing.T) {
	files := pt.Chart("own", "1.0.0").Under("charts/own")
	files["charts/own/dodo.yaml"], files["apps/db.yaml"] = "data: {format: one}\n", "source: charts/own\n"
	s := start(t, files)
	files["charts/own/dodo.yaml"] = "data: {format: two, upgrade: Dump $APP of $ENV first.}\n"
	const reason = "the data of db is in the format one, and version 1.0.0 would need two"

	_, err := s.Change(s.Admin, "home", files)
	expect.Refused(t, err, errs.Conflict, reason)
	expect.Equal(t, "the hint", errs.HintOf(err), "Dump db of home first.")

	s.Commit("home", db(""))
	_, err = s.Change(s.Admin, "home", files)
	expect.Refused(t, err, errs.Conflict, reason)
}

func TestAValueThatTheDataDependsOnIsFixedOnceTheAppHasRun(t *testing.T) {
	s := start(t, db(database))
	const otherUser = database + "values: {user: other}\n"
	_, err := s.Change(s.Admin, "home", db(otherUser))
	expect.Refused(t, err,
		errs.Conflict, `user was set to "app" when db first started`, "app exec home db -- createuser")
	s.Commit("home", db(database+"values: {user: app, memory: 512Mi}\n"))

	s.Commit("home", db(""))
	_, err = s.Change(s.Admin, "home", db(otherUser))
	expect.Refused(t, err, errs.Conflict, `user was set to "app"`, "app remove home db --purge")

	s.Commit("home", pt.Files{"apps/new.yaml": database})
	s.Commit("home", pt.Files{"apps/new.yaml": otherUser})
}

func TestKeptDataIsForTheProgramThatWroteIt(t *testing.T) {
	image := func(name string) pt.Files { return db("source: image\nvalues: {image: '" + name + "'}\n") }
	s := start(t, image("example.test/one:1"))
	s.Commit("home", db(""))
	const reason = "db has kept the data of the image example.test/one, which the image example.test/two would take"
	_, err := s.Change(s.Admin, "home", image("example.test/two:1"))
	expect.Refused(t, err, errs.Conflict, reason, "--reuse-data")

	// An earlier dodo has recorded no revision, which the history then gives.
	s.Update(func(tx *store.Tx) { store.Kept.Put(tx, store.Key("home", "db"), store.KeptData{Volumes: true}) })
	_, err = s.Change(s.Admin, "home", image("example.test/two:1"))
	expect.Refused(t, err, errs.Conflict, reason)
	s.Commit("home", image("example.test/one:2"))
}

func TestARemovedAppLeavesTheRevisionThatFitsItsData(t *testing.T) {
	t.Parallel()
	s := pt.Start(t)
	old, next := store.Revision{Hash: "old", Data: "one"}, store.Revision{Hash: "next", Data: "two"}
	claim := []store.Object{{Kind: "PersistentVolumeClaim"}}
	restored := store.App{Applied: old, Desired: next, Release: claim}
	restored.FinishRestore("1", next, true)
	for name, c := range map[string]struct {
		record store.App
		want   store.KeptData
	}{
		"stateless": {store.App{Applied: old, Desired: old}, store.KeptData{Data: "one", Revision: old}},
		"failed update": {
			store.App{Applied: old, Desired: next, Release: claim},
			store.KeptData{Volumes: true, Data: "one", Revision: old},
		},
		"never recorded": {store.App{Desired: next}, store.KeptData{Volumes: true, NeverRan: true}},
		"restored":       {restored, store.KeptData{Volumes: true, Data: "two", Revision: next}},
	} {
		s.Update(func(tx *store.Tx) {
			store.Apps.Put(tx, name, c.record)
			appdata.RecordKept(tx, name)
			kept, _ := store.Kept.Get(tx, name)
			expect.Equal(t, name, kept, c.want)
		})
	}
}

func TestAPurgeSparesTheSecretsThatOthersUse(t *testing.T) {
	s := start(t, db(database))
	s.SetSecret("home", "db.shared", "value")
	s.SetSecret("home", "dbx.password", "value")
	s.Commit("home", pt.Files{"apps/web.yaml": "source: hello\nsecrets: {message: db.shared}\n"})
	tree := s.Main("home")
	expect.Must(t, s.Apps.Data.DeletePasswords(target.OfEnv(s.Env("home")), tree, "db"))
	expect.Equal(t, "the secrets", secretfile.Names(tree), []string{"db.shared", "dbx.password"})

	// In the infra repository, they also open the data that the app has left in another cluster.
	s.Update(func(tx *store.Tx) {
		store.Kept.Put(tx, target.Ref{Cluster: "boston"}.AppKey("db"), store.KeptData{Volumes: true})
	})
	for cluster, stays := range map[string]bool{"berlin": true, "boston": false} {
		tree = s.Main("home")
		expect.Must(t, s.Apps.Data.DeletePasswords(target.Infra{ClusterName: cluster}, tree, "db"))
		expect.Equal(t, "the password, after a purge in "+cluster, secretfile.Has(tree, "db.password"), stays)
	}
}

func TestGoingBackKeepsTodaysGeneratedPasswordAndNoOtherSecret(t *testing.T) {
	s := start(t, db(database))
	s.SetSecret("home", "db.note", "old")
	earlier := s.Main("home")
	s.SetSecret("home", "db.note", "new")
	s.SetSecret("home", "db.password", "a rotated one")
	ws, err := s.Git.Changes.Open(t.Context(), target.OfEnv(s.Env("home")))
	expect.Must(t, err)
	defer ws.Unlock()
	expect.Must(t, s.Apps.Data.KeepPasswords(t.Context(), ws.Snapshot, earlier))
	expect.Equal(t, "what goes back", earlier.Changed(ws.Head), []string{secretfile.Path("db.note")})
}

func TestEachStateOfDataNamesItsWayOut(t *testing.T) {
	home := target.OfEnv(store.Env{Name: "home"})
	app := store.App{Name: "db", Job: "10", Desired: store.Revision{Hash: "backup"}}
	app.PlanData(store.RestoreData, "10", "")
	expect.Refused(t, appdata.UnfinishedError(home, app), errs.Conflict, "job retry 10", "app remove home db`")
	app.Applied.Hash = "old"
	expect.Refused(t, appdata.UnfinishedError(home, app), errs.Conflict, "job retry 10", "app rollback home db`")

	app.LoseData()
	expect.Refused(t, appdata.MissingError(home, app), errs.Conflict, "is not in this cluster", "start it empty")
	app.BeginSwap()
	expect.Refused(t, appdata.MissingError(home, app), errs.Conflict, "only part of its data", "start it as it is")

	app.PlanData(store.PurgeData, "9", "")
	expect.Must(t, appdata.CheckNoFailedPurge(home, app, "8"))
	expect.Must(t, appdata.CheckNoFailedPurge(home, app, "9"))
	expect.Refused(t, appdata.CheckNoFailedPurge(home, app, "10"), errs.Conflict, "the purge of db did not finish")
}
