package command

import (
	"errors"

	"dodo/store/util/errs"
)

// An error's code decides how its command exits: with 2 for errs.Usage, and otherwise with 1.

// Mistyped makes err the error of a command that was typed wrong, as against one that was refused.
func Mistyped(err error) error { return errs.Usage.Errorf("%w", err) }

// Outcome marks err as how some work ended, as against a refusal to start it, which goes into the audit log.
func Outcome(err error) error { return outcomeError{err} }

// IsOutcome reports whether err was marked by Outcome.
func IsOutcome(err error) bool { return errors.As(err, new(outcomeError)) }

type outcomeError struct{ error }

func (e outcomeError) Unwrap() error { return e.error }

// ExitStatus is that of a user's own program, which dodo passes on in silence.
type ExitStatus int

func (ExitStatus) Error() string { return "the command failed" }
