package store

import "slices"

// AppData says how an app's volumes stand with its release and its secrets. A restore and a purge change the secrets
// in git at once and the volumes later, and a cluster can lose the volumes.
//
// Its fields are the stored form. Only this file reads or writes them; all else asks DataState or DataAllows.
type AppData struct {
	// Unfilled means that Desired came from a backup whose data is not in place yet.
	Unfilled bool `json:"unfilled,omitempty"`
	// Purging is the job that has deleted the app's secrets, and not yet its volumes.
	Purging string `json:"purging,omitempty"`
	// DataCommit has the secrets that open the data, until a restore or purge is through.
	DataCommit string `json:"dataCommit,omitempty"`
	// Refilled means that a restore has replaced the data that Applied ran on.
	Refilled bool `json:"refilled,omitempty"`
	// Held means that the volumes are lost or, with Partial, partly replaced.
	Held    bool `json:"held,omitempty"`
	Partial bool `json:"partial,omitempty"`
}

// DataState is the state of an app's data.
type DataState string

const (
	// DataReady goes with the release that runs, and with the secrets in git.
	DataReady DataState = "ready"
	// DataPurging is still there, but its secrets have been deleted.
	DataPurging DataState = "purging"
	// DataPartial has been replaced in part, by a restore that is under way or has failed.
	DataPartial DataState = "partial"
	// DataLost is not in the app's cluster.
	DataLost DataState = "lost"
	// DataRestoring is the old data, while git has the settings of a backup.
	DataRestoring DataState = "restoring"
	// DataRestored is a backup's, and the release that goes with it has not started.
	DataRestored DataState = "restored"
)

// DataAction is something that is safe only in some states of an app's data.
type DataAction string

const (
	// DataRun is to start, repair or restart the app's pods.
	DataRun DataAction = "run"
	// DataChange is to commit a change that neither finishes a restore or purge, nor gives it up.
	DataChange DataAction = "change"
	// DataKeep is to remove the app and keep its data.
	DataKeep DataAction = "keep"
	// DataBackUp is to copy the data together with the applied revision.
	DataBackUp DataAction = "back up"
	// DataGoBack is to count on the applied revision as the one that fits the data.
	DataGoBack DataAction = "go back"
)

// dataRules has what each state allows. A purge lets the jobs that are ahead of it finish their work.
var dataRules = map[DataState][]DataAction{
	DataReady:     {DataRun, DataChange, DataKeep, DataBackUp, DataGoBack},
	DataPurging:   {DataRun, DataKeep, DataBackUp, DataGoBack},
	DataPartial:   {DataChange, DataGoBack},
	DataLost:      {DataChange, DataKeep, DataGoBack},
	DataRestoring: {DataRun, DataKeep, DataBackUp, DataGoBack},
	DataRestored:  {DataRun, DataChange, DataKeep},
}

// states has the present state first, and then any that it has covered up, as a purge does with data that was lost.
func (d AppData) states() (states []DataState) {
	if d.Purging != "" {
		states = append(states, DataPurging)
	}
	switch {
	case d.Partial:
		states = append(states, DataPartial)
	case d.Held:
		states = append(states, DataLost)
	case d.Unfilled:
		states = append(states, DataRestoring)
	}
	if d.Refilled {
		states = append(states, DataRestored)
	}
	return append(states, DataReady)
}

// DataState returns the state of the app's data.
func (d AppData) DataState() DataState { return d.states()[0] }

// DataAllows reports whether an action is safe now.
func (d AppData) DataAllows(action DataAction) bool {
	for _, state := range d.states() {
		if !slices.Contains(dataRules[state], action) {
			return false
		}
	}
	return true
}

// AwaitsRestore reports whether git has the settings of a backup whose data is not in place yet.
func (d AppData) AwaitsRestore() bool { return d.Unfilled }

// PurgeJob is the job that has deleted the app's secrets and not yet its volumes, if there is one.
func (d AppData) PurgeJob() string { return d.Purging }

// SecretsCommit has the secrets that open the data, while a restore or purge has taken them from main.
func (d AppData) SecretsCommit() string { return d.DataCommit }

// DataPlan is what an accepted change is about to do to an app's data.
type DataPlan int

const (
	// LeaveData is the plan of an ordinary change.
	LeaveData DataPlan = iota
	// PurgeData deletes the volumes.
	PurgeData
	// RestoreData fills them from a backup.
	RestoreData
	// GiveUpDataChange drops a restore or purge that has failed.
	GiveUpDataChange
	// AcceptData lets the app start on whatever it has, though that is empty or partial.
	AcceptData
)

// PlanData follows Want or Amend. job carries the plan out, and before is the commit that the change follows.
func (a *App) PlanData(plan DataPlan, job, before string) {
	if (plan == PurgeData || plan == RestoreData) && a.DataAllows(DataChange) {
		a.DataCommit = before
	}
	switch plan {
	case PurgeData:
		a.Purging = job
	case GiveUpDataChange:
		a.Purging = ""
	}
	a.Unfilled = plan == RestoreData
	if plan == AcceptData || a.Desired.Hash == "" {
		a.Held, a.Partial = false, false
	}
}

// BeginSwap records that a restore is about to replace the content of the volumes.
func (a *App) BeginSwap() { a.Held, a.Partial = true, true }

// FinishRestore records that a job has put a backup in place, which goes with a revision.
func (a *App) FinishRestore(job string, revision Revision, hadVolumes bool) {
	a.Held, a.Partial, a.DataCommit = false, false, revision.Commit
	if a.Job == job {
		a.Unfilled = false
	}
	// If the install fails, the release before must not come back up on data that is not its own.
	if hadVolumes && a.Applied.Hash != "" && a.Applied.Hash != revision.Hash {
		a.Refilled, a.Applied.Stopped, a.Applied.Data = true, true, revision.Data
	}
}

// FinishPurge records that a job has deleted the volumes.
func (a *App) FinishPurge(job string) {
	if a.Purging == job {
		a.Purging = ""
	}
}

// Released records that a revision now runs on the data, as these objects.
func (a *App) Released(revision Revision, objects []Object) {
	if a.Applied.SpecHash != revision.SpecHash {
		a.Previous = a.Applied
	}
	a.Applied, a.Release, a.Lost, a.Refilled = revision, objects, Revision{}, false
	a.Asleep, a.Diverted = false, false
	if revision.KeptImage != "" {
		a.Images = Remember(a.Images, revision.KeptImage, KeptImages)
	}
}

// KeptImages is how many of the images that an app has run stay for a rollback.
const KeptImages = 5

// Remember returns a list with an item at its end, once, and with no more than the last few.
func Remember(list []string, item string, few int) []string {
	list = append(slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other == item }), item)
	return list[max(len(list)-few, 0):]
}

// LoseRelease records that the cluster no longer has the app. A change that has failed goes on waiting.
func (a *App) LoseRelease() {
	if a.Error != "" && a.HasRelease() && a.Applied.Hash != a.Desired.Hash {
		a.Lost = a.Applied
	}
	if a.Lost.Hash == "" {
		a.Failed, a.Error, a.ChangeJob = "", "", ""
	}
	a.Applied, a.Release, a.Routes, a.Partial, a.Refilled = Revision{}, nil, nil, false, false
	a.Asleep, a.Diverted = false, false
}

// LoseData records that the app's volumes went with its release.
func (a *App) LoseData() { a.Held = true }

// Uninstalled returns what stays of an app whose release is gone, while later jobs are still to work on it.
func (a App) Uninstalled() App {
	return App{
		Name: a.Name, Desired: a.Desired, Address: a.Address, Job: a.Job,
		AppData: AppData{Unfilled: a.Unfilled, Purging: a.Purging, DataCommit: a.DataCommit},
	}
}
