package provision

import (
	"context"
	"fmt"
	"time"

	"dodo/store"
	"dodo/store/util/text"
)

// backupState is what a server remembers of its backups.
type backupState struct {
	// Series tells its scheduled backups from other servers'. A restored server begins
	// a new one, as the server that it came from may still be running.
	Series string `json:"series,omitempty"`
	// Failures counts the scheduled backups that were begun since one was written, the last at Tried.
	Failures int       `json:"failures,omitempty"`
	Tried    time.Time `json:"tried,omitzero"`
	// ManualLacks says what the latest backup lacks, if that was taken by command.
	ManualLacks string `json:"manualLacks,omitempty"`
}

const backupStates store.Table[backupState] = "backups"

const (
	backupStateKey = "state"
	// backupProblem is the setting that says what went wrong with the last scheduled one.
	backupProblem = "backup-problem"
)

func readBackupState(st *store.Store) (backupState, error) {
	state, _, err := backupStates.Read(st, backupStateKey)
	return state, err
}

func editBackupState(st *store.Store, edit func(*store.Tx, *backupState)) error {
	return st.Update(func(tx *store.Tx) error {
		state, _ := backupStates.Get(tx, backupStateKey)
		edit(tx, &state)
		backupStates.Put(tx, backupStateKey, state)
		return nil
	})
}

func forgetBackups(tx *store.Tx) {
	backupStates.Delete(tx, backupStateKey)
	store.Settings.Delete(tx, backupProblem)
}

func (e *exam) checkBackupState(context.Context) string {
	const byHand = "ssh dodo backup --with-data > dodo.age"
	// checkStore reports a failing store.
	state, _ := readBackupState(e.store)
	problem, _, _ := store.Settings.Read(e.store, backupProblem)
	if state.ManualLacks != "" {
		e.note(Problem, "mend that, and take another: "+byHand, "the last one that was taken by command lacks %s", state.ManualLacks)
	}
	plan := e.config.Backups
	held := plan.folder(state).Summary()
	switch {
	case plan.Dir == "":
		e.note(Warning, "set --backup-dir, and copy that folder to another machine", "no backups are scheduled")
	case problem != "":
		next := text.Stamp(plan.next(time.Now(), held.Latest, state))
		e.note(Problem, "mend that before the next, by "+next+"; meanwhile: "+byHand, "the last one went wrong: %s", problem)
	case held.Whole.IsZero():
		e.note(Warning, "wait for the first, or: "+byHand, "%s holds none yet", plan.Dir)
	case time.Since(held.Whole) > 2*plan.Every+backupDelay:
		e.note(Problem, "look in dodo's log; meanwhile: "+byHand, "the last one is of %s", held.Whole.Format(time.DateOnly))
	}
	fine := fmt.Sprintf("the last is of %s, in %s", text.Stamp(held.Whole), plan.Dir)
	if held.Others > 0 {
		fine += fmt.Sprintf("; dodo never deletes the %s there that may be another server's", text.Count(held.Others, "backup"))
	}
	return fine
}
