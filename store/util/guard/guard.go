// Package guard keeps a panic in one user's work from ending the server.
package guard

import (
	"log/slog"
	"runtime/debug"

	"dodo/store/util/errs"
)

// Catch, when deferred, turns a panic into an error. attrs go to the log.
func Catch(err *error, attrs ...any) {
	if p := recover(); p != nil {
		Log(p, attrs...)
		*err = errs.Internal.Errorf("internal error").Hint("the server's log has the details")
	}
}

// Log records a panic that has just been recovered.
func Log(p any, attrs ...any) {
	slog.With(attrs...).Error("panic", "value", p, "stack", string(debug.Stack()))
}
