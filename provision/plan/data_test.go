package plan_test

import (
	"context"
	"encoding/json"
	"testing"

	"dodo/provision/plan"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// setData gives the app web the data that it would have had, had it been ready before these steps.
func (p planner) setData(steps ...func(*store.App)) {
	p.EditApp("home", "web", func(app *store.App) {
		app.AppData = store.AppData{}
		for _, step := range steps {
			step(app)
		}
	})
}

func beginPurge(app *store.App)   { app.PlanData(store.PurgeData, app.Job, "") }
func beginRestore(app *store.App) { app.PlanData(store.RestoreData, app.Job, "") }

var (
	restore = plan.Restore{App: "web", Staged: "backup"}
	purge   = plan.Purge{App: "web"}
	giveUp  = plan.GiveUp{App: "web"}
)

func TestAFailedPurgeCanOnlyBeFinishedOrGivenUp(t *testing.T) {
	p := startWeb(t)
	p.setData(beginPurge)
	const unfinished = "the purge of web did not finish"
	p.refuses(nil, web(next), errs.Conflict, unfinished)
	p.refuses(nil, web(""), errs.Conflict, unfinished)
	p.refuses(restore, web(next), errs.Conflict, unfinished)
	p.refuses(plan.Purge{App: "other"}, web(""), errs.Conflict, unfinished)
	p.expect(purge, web(""), "remove web")
	p.expect(giveUp, web(""), "remove web")
	p.expect(nil, pt.Files{"apps/other.yaml": hello}, "install other")
}

func TestAFailedRestoreCanOnlyBeReplacedOrGivenUp(t *testing.T) {
	p := startWeb(t)
	p.setData(beginRestore)
	const unfinished = "the restore of web did not finish"
	p.refuses(nil, web(next), errs.Conflict, unfinished)
	p.refuses(nil, web(good+stopped), errs.Conflict, unfinished)
	p.refuses(nil, web(""), errs.Conflict, unfinished)
	p.expect(restore, web(next), "install web")
	p.expect(giveUp, nil, "install web")
	p.expect(purge, web(""), "remove web")
}

func TestPartialDataIsNotKeptAndLostDataHoldsUpNothing(t *testing.T) {
	p := startWeb(t)
	p.setData(beginRestore, (*store.App).BeginSwap)
	p.refuses(nil, web(""), errs.Conflict, "web cannot be removed with its data kept", "only part of its data")
	p.expect(purge, web(""), "remove web")
	p.expect(nil, web(next), "install web")

	p.setData((*store.App).LoseData)
	p.expect(nil, web(""), "remove web")
	p.expect(nil, web(next), "install web")
	p.expect(plan.StartAsIs{App: "web"}, nil, "install web")
}

func TestAChangeMayQueueBehindAPurgeButNotBehindARestore(t *testing.T) {
	p := startWeb(t)
	const hold task.Kind[string] = "test.hold"
	hold.Handle(p.Jobs.Engine, func(ctx context.Context, _ *task.Run, _ string) error {
		<-ctx.Done()
		return context.Cause(ctx)
	})
	home := target.OfEnv(p.Env("home"))
	p.Update(func(tx *store.Tx) {
		p.Jobs.SubmitOwn(tx, home, hold.Step("Hold", "").Claiming(target.RefToApp(home, "web").Claim()))
	})

	p.setData(beginPurge)
	p.expect(nil, web(next), "install web")
	p.setData(beginRestore)
	p.refuses(nil, web(next), errs.Conflict, "web is being restored", "ssh dodo job cancel")
}

func TestOnlyAskingForItPutsAnotherProgramOnKeptData(t *testing.T) {
	p := startWeb(t)
	p.Commit("home", web(""))
	p.refuses(nil, web(hello), errs.Conflict, "web has kept the data of the image example.test/web")
	p.expect(plan.ReuseData{App: "web"}, web(hello), "install web")
	p.expect(restore, web(hello), "install web")
}

func TestAnIntentThatChangesDataSurvivesInItsStoredForm(t *testing.T) {
	for intent, stored := range map[plan.Intent]string{
		purge:   `{"app":"web","purge":true}`,
		restore: `{"app":"web","spool":"backup"}`,
		giveUp:  `{"app":"web","givesUp":true}`,
	} {
		pending, isStored := plan.PendingOf(intent)
		data, err := json.Marshal(pending)
		expect.Must(t, err)
		if !isStored || string(data) != stored {
			t.Errorf("%#v is stored as %s, want %s", intent, data, stored)
		}
		var read store.Pending
		expect.Must(t, json.Unmarshal([]byte(stored), &read))
		expect.Equal(t, stored, plan.IntentOf(read), intent)
	}
	for _, intent := range []plan.Intent{nil, plan.Redo{App: "web"}, plan.ReuseData{App: "web"}, plan.RollBack{}} {
		if pending, isStored := plan.PendingOf(intent); isStored || plan.IntentOf(pending) != nil {
			t.Errorf("%#v is stored as %+v", intent, pending)
		}
	}
}
