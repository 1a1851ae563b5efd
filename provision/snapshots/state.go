package snapshots

import (
	"time"

	"dodo/store"
)

// states are by Key(scope, target's ID). The server's state in one of its targets is that of the target as a whole.
const states store.Table[State] = "backup-states"

// State is how the jobs on an environment's repository have gone, or on all of a target.
type State struct {
	Backups Record `json:"backups,omitzero"`
	Checks  Record `json:"checks,omitzero"`
}

// Record is that of one kind of job.
type Record struct {
	// Good is when the last one was asked for that did all of its work.
	Good time.Time `json:"good,omitzero"`
	// Failures counts those since, the last of which ended at Tried.
	Failures int       `json:"failures,omitempty"`
	Tried    time.Time `json:"tried,omitzero"`
	// Problems say what has failed, by app or by environment. That of the repository itself has no name.
	Problems map[string]string `json:"problems,omitempty"`
}

// StateOf returns that of a scope in a target.
func StateOf(tx *store.Tx, t Target, scope string) State {
	state, _ := states.Get(tx, store.Key(scope, t.ID))
	return state
}

// EditState changes it, unless the target is gone.
func EditState(tx *store.Tx, t Target, scope string, edit func(*State)) {
	if now, _ := Targets.Get(tx, t.Key()); now.ID == t.ID {
		state := StateOf(tx, t, scope)
		edit(&state)
		states.Put(tx, store.Key(scope, t.ID), state)
	}
}

// Note records how one part of a job has gone.
func (r *Record) Note(part, problem string) {
	delete(r.Problems, part)
	if problem == "" {
		return
	}
	if r.Problems == nil {
		r.Problems = map[string]string{}
	}
	r.Problems[part] = problem
}

// End records that a job which was asked for at some time has tried all of its work.
func (r *Record) End(asked time.Time) {
	r.Tried, r.Failures = time.Now().UTC(), r.Failures+1
	if len(r.Problems) == 0 {
		r.Good, r.Failures = asked, 0
	}
}
