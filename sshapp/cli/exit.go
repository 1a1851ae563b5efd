package cli

import (
	"errors"

	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store"
	"dodo/store/util/errs"
)

// Exit codes.
const (
	ExitDone   = 0
	ExitFailed = 1
	ExitUsage  = 2
)

// Report shows the error that ended a command, if there is one, and returns the exit code.
func Report(console *term.Console, err error) int {
	if err == nil {
		return ExitDone
	}
	if status, ok := errors.AsType[command.ExitStatus](err); ok {
		return int(status)
	}
	if store.IsFull(err) {
		err = errs.DiskFull.Errorf("%w", err).Hint("%s", store.FullAdvice)
	}
	console.PrintError(err)
	if errs.CodeOf(err) == errs.Usage {
		return ExitUsage
	}
	return ExitFailed
}
