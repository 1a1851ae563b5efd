package plan

import "dodo/store"

// Intent is what a command wants beyond the files that it changes. Each kind of operation has a type of its own.
// A push, and a command that only changes files, has none.
type Intent interface {
	// app is the one that gets a task even if its file does not change, if there is one.
	app() string
}

type (
	// Redo gives an app its task whether or not its file changes, as after a change that failed.
	Redo struct{ App string }
	// Amend stops or starts the release that runs, and retries no change that has failed.
	Amend struct{ App string }
	// StartAsIs starts an app without the data that it has lost.
	StartAsIs struct{ App string }
	// ReuseData gives a new app the volumes that are kept under its name, whatever wrote them.
	ReuseData struct{ App string }
	// Purge deletes the data of an app that is removed.
	Purge struct{ App string }
	// Restore fills an app's volumes from a staged backup before it is installed.
	Restore struct{ App, Staged string }
	// GiveUp drops an app's restore or purge that has failed.
	GiveUp struct{ App string }

	// SetSecret sets one, perhaps to the value that git has and a running release has not.
	SetSecret struct{ Name string }
	// RollBack brings back the files of an earlier commit.
	RollBack struct{}

	// CatchUp tries again the infrastructure apps that a cluster lacks.
	CatchUp struct{ Cluster string }
	// ChangeCluster plans for a cluster as it is about to be.
	ChangeCluster struct{ Record store.Cluster }
	// AddCluster is both of those.
	AddCluster struct{ Record store.Cluster }
)

func (i Redo) app() string        { return i.App }
func (i Amend) app() string       { return i.App }
func (i StartAsIs) app() string   { return i.App }
func (i ReuseData) app() string   { return i.App }
func (i Purge) app() string       { return i.App }
func (i Restore) app() string     { return i.App }
func (i GiveUp) app() string      { return i.App }
func (SetSecret) app() string     { return "" }
func (RollBack) app() string      { return "" }
func (CatchUp) app() string       { return "" }
func (ChangeCluster) app() string { return "" }
func (AddCluster) app() string    { return "" }

// forApp returns an intent if it is about an app, and otherwise nil.
func forApp(intent Intent, app string) Intent {
	if intent == nil || intent.app() != app {
		return nil
	}
	return intent
}

func is[T Intent](intent Intent) bool {
	_, ok := intent.(T)
	return ok
}

// dataPlan is what an intent does to an app's data.
func dataPlan(intent Intent, app string) store.DataPlan {
	switch forApp(intent, app).(type) {
	case Purge:
		return store.PurgeData
	case Restore:
		return store.RestoreData
	case GiveUp:
		return store.GiveUpDataChange
	case StartAsIs:
		return store.AcceptData
	}
	return store.LeaveData
}

// PendingOf returns the stored form of an intent that a commit must not lose, if it is one.
func PendingOf(intent Intent) (store.Pending, bool) {
	switch i := intent.(type) {
	case Purge:
		return store.Pending{App: i.App, Purge: true}, true
	case Restore:
		return store.Pending{App: i.App, StagedBackup: i.Staged}, true
	case GiveUp:
		return store.Pending{App: i.App, GivesUp: true}, true
	}
	return store.Pending{}, false
}

// IntentOf reverses PendingOf.
func IntentOf(p store.Pending) Intent {
	switch {
	case p.Purge:
		return Purge{p.App}
	case p.StagedBackup != "":
		return Restore{p.App, p.StagedBackup}
	case p.GivesUp:
		return GiveUp{p.App}
	}
	return nil
}
