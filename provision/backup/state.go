package backup

import (
	"time"

	"dodo/store"
)

// state is what a server remembers of its backups.
type state struct {
	// Series tells its scheduled backups from other servers'. A restored server begins a new one, as the server that
	// it came from may still be running.
	Series string `json:"series,omitempty"`
	// Failures counts the scheduled backups that were begun since one was written, the last at Tried.
	Failures int       `json:"failures,omitempty"`
	Tried    time.Time `json:"tried,omitzero"`
	// ManualLacks says what the latest backup lacks, if that was taken by command.
	ManualLacks string `json:"manualLacks,omitempty"`
}

const states store.Table[state] = "backups"

const (
	stateKey = "state"
	// problemSetting says what went wrong with the last scheduled one.
	problemSetting = "backup-problem"
)

func (s *Service) editState(edit func(*store.Tx, *state)) error {
	return s.Store.Update(func(tx *store.Tx) error {
		now, _ := states.Get(tx, stateKey)
		edit(tx, &now)
		states.Put(tx, stateKey, now)
		return nil
	})
}

// Status is how a server's backups are doing.
type Status struct {
	// Last is the time of the last scheduled one that is whole, and Next that of the one to come.
	Last, Next time.Time
	IsOverdue  bool
	// Problem is that of the last scheduled one. ManualLacks is what the latest lacks, if it was taken by command.
	Problem, ManualLacks string
	// Others counts those in the folder that may be another server's.
	Others int
}

// Status reads the store and the folder. If the store fails, it still says when to try next.
func (s *Service) Status() (Status, error) {
	var now state
	var problem string
	err := s.Store.View(func(tx *store.Tx) error {
		now, _ = states.Get(tx, stateKey)
		problem, _ = store.Settings.Get(tx, problemSetting)
		return nil
	})
	held := s.Schedule.folder(now).Summary()
	return Status{
		Last:        held.Whole,
		Next:        s.Schedule.next(time.Now(), held.Latest, now),
		IsOverdue:   time.Since(held.Whole) > 2*s.Schedule.Every+retryDelay,
		Problem:     problem,
		ManualLacks: now.ManualLacks,
		Others:      held.Others,
	}, err
}
