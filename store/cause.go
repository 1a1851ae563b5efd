package store

// Cause is a kind of reason for which an app does not run, and which its user can mend.
type Cause string

// The causes.
const (
	NoImage     Cause = "no image"
	OutOfMemory Cause = "out of memory"
	Crashed     Cause = "crashed"
	CannotStart Cause = "cannot start"
	NoRoom      Cause = "no room"
)
