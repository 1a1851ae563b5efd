package store

import (
	"encoding/json"
	"slices"
	"testing"

	"dodo/store/util/expect"
)

var allDataActions = []DataAction{DataRun, DataChange, DataKeep, DataBackUp, DataGoBack}

// expectData checks a state, and that it refuses exactly these actions.
func expectData(t *testing.T, app App, state DataState, refuses ...DataAction) {
	t.Helper()
	if got := app.DataState(); got != state {
		t.Errorf("%+v is %s, want %s", app.AppData, got, state)
	}
	for _, action := range allDataActions {
		if got, want := app.DataAllows(action), !slices.Contains(refuses, action); got != want {
			t.Errorf("%+v allows %q: got %t, want %t", app.AppData, action, got, want)
		}
	}
}

// The fields are spelled as released versions of dodo have stored them.
func TestAStoredRecordOpensToItsDataState(t *testing.T) {
	for _, c := range []struct {
		fields  string
		state   DataState
		refuses []DataAction
	}{
		{`"job":"1"`, DataReady, nil},
		{`"dataCommit":"c0"`, DataReady, nil},
		{`"purging":"7","dataCommit":"c0"`, DataPurging, []DataAction{DataChange}},
		{`"unfilled":true,"dataCommit":"c0"`, DataRestoring, []DataAction{DataChange}},
		{`"held":true,"spool":"staged"`, DataLost, []DataAction{DataRun, DataBackUp}},
		{`"held":true,"partial":true`, DataPartial, []DataAction{DataRun, DataKeep, DataBackUp}},
		{`"refilled":true`, DataRestored, []DataAction{DataBackUp, DataGoBack}},

		// With the old data gone, the settings of a backup have nothing to disagree with.
		{`"unfilled":true,"held":true`, DataLost, []DataAction{DataRun, DataBackUp}},
		{`"unfilled":true,"held":true,"partial":true`, DataPartial, []DataAction{DataRun, DataKeep, DataBackUp}},

		// A state that another covers up goes on refusing.
		{`"purging":"7","held":true`, DataPurging, []DataAction{DataRun, DataChange, DataBackUp}},
		{
			`"purging":"7","held":true,"partial":true`, DataPurging,
			[]DataAction{DataRun, DataChange, DataKeep, DataBackUp},
		},
		{`"purging":"7","refilled":true`, DataPurging, []DataAction{DataChange, DataBackUp, DataGoBack}},
		{`"unfilled":true,"refilled":true`, DataRestoring, []DataAction{DataChange, DataBackUp, DataGoBack}},
		{`"refilled":true,"held":true`, DataLost, []DataAction{DataRun, DataBackUp, DataGoBack}},
		{
			`"refilled":true,"held":true,"partial":true`, DataPartial,
			[]DataAction{DataRun, DataKeep, DataBackUp, DataGoBack},
		},
	} {
		var app App
		expect.Must(t, json.Unmarshal([]byte(`{"name":"db",`+c.fields+`}`), &app))
		expectData(t, app, c.state, c.refuses...)
	}
}

func TestTheDataOfAnAppIsStoredAsReleasedVersionsReadIt(t *testing.T) {
	const stored = `{"name":"db","unfilled":true,"purging":"7","dataCommit":"c0","refilled":true,` +
		`"held":true,"partial":true,"spool":"staged"}`
	var app App
	expect.Must(t, json.Unmarshal([]byte(stored), &app))
	if !app.AwaitsRestore() || app.PurgeJob() != "7" || app.SecretsCommit() != "c0" || app.StagedBackup != "staged" {
		t.Errorf("got %+v", app)
	}
	again, err := json.Marshal(app)
	expect.Must(t, err)
	if string(again) != stored {
		t.Errorf("got %s, want %s", again, stored)
	}
}

var (
	oldRevision    = Revision{Hash: "old", SpecHash: "old", Commit: "c0", Data: "format-1"}
	backupRevision = Revision{Hash: "backup", SpecHash: "backup", Commit: "c1", Data: "format-2"}
)

func runningApp() App { return App{Name: "db", Desired: oldRevision, Applied: oldRevision} }

// accept is what a commit that follows before does to a record.
func (a *App) accept(revision Revision, plan DataPlan, job, before string) {
	a.Want(revision, job)
	a.PlanData(plan, job, before)
}

func TestARestoreGoesThroughItsStatesInOrder(t *testing.T) {
	app := runningApp()
	app.accept(backupRevision, RestoreData, "1", "c0")
	expectData(t, app, DataRestoring, DataChange)
	if app.HasRelease() || app.SecretsCommit() != "c0" {
		t.Errorf("got %+v", app)
	}

	app.BeginSwap()
	expectData(t, app, DataPartial, DataRun, DataKeep, DataBackUp)

	app.FinishRestore("1", backupRevision, true)
	expectData(t, app, DataRestored, DataBackUp, DataGoBack)
	if !app.Applied.Stopped || app.Applied.Data != "format-2" || app.SecretsCommit() != "c1" {
		t.Errorf("the old release could start on the backup's data: %+v", app)
	}

	app.Released(backupRevision, nil)
	expectData(t, app, DataReady)
	if !app.HasRelease() || app.Previous.Hash != "old" {
		t.Errorf("got %+v", app)
	}
}

func TestARestoreThatLeavesNoOtherReleaseOnItsDataIsReadyAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		applied    Revision
		hadVolumes bool
	}{
		"no volumes":        {oldRevision, false},
		"a new app":         {Revision{}, true},
		"the same revision": {backupRevision, true},
	} {
		t.Run(name, func(t *testing.T) {
			app := App{Applied: c.applied}
			app.accept(backupRevision, RestoreData, "1", "c0")
			app.FinishRestore("1", backupRevision, c.hadVolumes)
			expectData(t, app, DataReady)
		})
	}
}

func TestOnlyTheLatestJobEndsARestoreOrPurge(t *testing.T) {
	app := runningApp()
	app.accept(backupRevision, RestoreData, "1", "c0")
	app.accept(backupRevision, RestoreData, "2", "c1")
	app.FinishRestore("1", backupRevision, false)
	expectData(t, app, DataRestoring, DataChange)

	app.accept(Revision{}, PurgeData, "3", "c2")
	app.accept(Revision{}, PurgeData, "4", "c3")
	app.FinishPurge("3")
	expectData(t, app, DataPurging, DataChange)
	app.FinishPurge("4")
	expectData(t, app, DataReady)
}

func TestASecondRestoreOrPurgeRemembersTheSecretsFromBeforeTheFirst(t *testing.T) {
	for _, first := range []DataPlan{RestoreData, PurgeData} {
		for _, second := range []DataPlan{RestoreData, PurgeData} {
			app := runningApp()
			app.accept(backupRevision, first, "1", "c0")
			app.accept(backupRevision, second, "2", "c1")
			if app.SecretsCommit() != "c0" {
				t.Errorf("plan %d, then %d: the secrets are at %s", first, second, app.SecretsCommit())
			}
		}
	}
}

func TestWhatAChangeDoesToEachDataState(t *testing.T) {
	lost, partial := AppData{Held: true}, AppData{Held: true, Partial: true, Unfilled: true}
	for name, c := range map[string]struct {
		data     AppData
		revision Revision
		plan     DataPlan
		want     DataState
	}{
		"an update leaves it lost":       {lost, backupRevision, LeaveData, DataLost},
		"an update leaves it partial":    {partial, backupRevision, LeaveData, DataPartial},
		"a restore leaves it lost":       {lost, backupRevision, RestoreData, DataLost},
		"a start takes it empty":         {lost, oldRevision, AcceptData, DataReady},
		"a start takes it partial":       {partial, oldRevision, AcceptData, DataReady},
		"a removal forgets the loss":     {lost, Revision{}, LeaveData, DataReady},
		"an install follows a purge":     {AppData{Purging: "1"}, oldRevision, LeaveData, DataPurging},
		"a purge is given up":            {AppData{Purging: "1"}, Revision{}, GiveUpDataChange, DataReady},
		"a restore is given up":          {AppData{Unfilled: true}, oldRevision, GiveUpDataChange, DataReady},
		"giving up does not undo a swap": {partial, oldRevision, GiveUpDataChange, DataPartial},
		"an update leaves it restored":   {AppData{Refilled: true}, backupRevision, LeaveData, DataRestored},
	} {
		app := runningApp()
		app.AppData = c.data
		app.accept(c.revision, c.plan, "2", "c1")
		if got := app.DataState(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestDataThatGoesWithItsClusterIsLostAndNoLongerPartial(t *testing.T) {
	app := runningApp()
	app.Refilled = true
	app.BeginSwap()
	app.LoseRelease()
	expectData(t, app, DataLost, DataRun, DataBackUp)

	app = runningApp()
	app.LoseRelease()
	expectData(t, app, DataReady)
	app.LoseData()
	expectData(t, app, DataLost, DataRun, DataBackUp)
}

func TestAnUninstalledAppKeepsOnlyWhatLaterJobsNeed(t *testing.T) {
	app := runningApp()
	app.Job, app.Error, app.Ports = "2", "crashed", map[string]int{"http": 30000}
	app.AppData = AppData{Unfilled: true, Purging: "1", DataCommit: "c0", Refilled: true, Held: true, Partial: true}
	left := app.Uninstalled()
	if left.AppData != (AppData{Unfilled: true, Purging: "1", DataCommit: "c0"}) {
		t.Errorf("got %+v", left.AppData)
	}
	if left.Desired.Hash != "old" || left.Job != "2" || left.Applied.Hash+left.Error != "" || left.Ports != nil {
		t.Errorf("got %+v", left)
	}
}
