// Package errs gives an error a stable code, for programs, and a hint, for people.
//
//	errs.NotFound.Errorf("there is no app %q", name).Hint("list the apps with: ssh dodo app list %s", env)
//
// Both survive wrapping with %w. A hint is worded for a shell; where that
// would not do on a web page, the error carries a second wording.
package errs

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Code is the kind of an error. Codes are printed under --json, so their spelling never changes.
type Code string

const (
	// Usage is a command that was typed wrong.
	Usage Code = "usage"
	// Invalid is a name, value or file that dodo cannot accept.
	Invalid Code = "invalid"
	// NotFound is a thing that does not exist, or that the caller may not know of.
	NotFound Code = "not_found"
	// Exists is a name that is taken.
	Exists Code = "already_exists"
	// Conflict is a request that the present state of a thing rules out.
	Conflict Code = "conflict"
	// Denied is a request that the caller has no right to make.
	Denied Code = "permission_denied"
	// Limit is a request that would pass a limit or a quota.
	Limit Code = "limit_exceeded"
	// Unavailable is a cluster, or another server, that cannot be reached or used now.
	Unavailable Code = "unavailable"
	// JobFailed is a job that ran and failed.
	JobFailed Code = "job_failed"
	// Canceled is a job or a command that was stopped before its end.
	Canceled Code = "canceled"
	// DiskFull is a write for which the server's disk has no room.
	DiskFull Code = "disk_full"
	// Damaged is stored data that cannot be read.
	Damaged Code = "damaged"
	// Internal is a fault in dodo.
	Internal Code = "internal"
	// Failed is any error that has no other code.
	Failed Code = "failed"
)

// Coder is an error that knows its code. Error is one, and any type of error can be.
type Coder interface {
	error
	Code() Code
}

// Hinter is an error that knows its hint. Its text holds that hint, as a rule at its end, after "; ".
type Hinter interface {
	error
	ShellHint() string
}

// Error is a cause with a code and, perhaps, a hint.
type Error struct {
	code  Code
	cause error
	shell string
	step  string
	page  string
}

// Errorf is fmt.Errorf, with a code.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{code: c, cause: fmt.Errorf(format, args...)}
}

// Default gives err this code, unless it is nil or has one.
func (c Code) Default(err error) error {
	if err == nil || CodeOf(err) != Failed {
		return err
	}
	return &Error{code: c, cause: err}
}

// Hint returns the error with the next step to take.
func (e *Error) Hint(format string, args ...any) *Error {
	hinted := *e
	hinted.shell = fmt.Sprintf(format, args...)
	return &hinted
}

// Step is Hint for an error whose cause names the next step in its own words. The text stays as it is.
func (e *Error) Step(next string) *Error {
	hinted := *e
	hinted.step = next
	return &hinted
}

// PageHint returns the error with the words that a web page shows in place of the hint.
func (e *Error) PageHint(format string, args ...any) *Error {
	hinted := *e
	hinted.page = fmt.Sprintf(format, args...)
	return &hinted
}

func (e *Error) Error() string {
	if e.shell == "" {
		return e.cause.Error()
	}
	return e.cause.Error() + "; " + e.shell
}

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) Code() Code { return e.code }

// ShellHint returns the error's hint, or else that of its cause.
func (e *Error) ShellHint() string {
	return cmp.Or(e.shell, e.step, HintOf(e.cause))
}

// CodeOf returns the outermost code in err, or Failed.
func CodeOf(err error) Code {
	if coder, ok := errors.AsType[Coder](err); ok {
		return coder.Code()
	}
	return Failed
}

// HintOf returns the outermost hint in err, if there is one.
func HintOf(err error) string {
	if hinter, ok := errors.AsType[Hinter](err); ok {
		return hinter.ShellHint()
	}
	return ""
}

// Report is an error as --json prints it.
type Report struct {
	Error string `json:"error"`
	Hint  string `json:"hint"`
	Code  Code   `json:"code"`
}

// ReportOf takes err apart.
func ReportOf(err error) Report {
	report := Report{Error: err.Error(), Hint: HintOf(err), Code: CodeOf(err)}
	if report.Hint != "" {
		report.Error = strings.TrimSuffix(report.Error, "; "+report.Hint)
	}
	return report
}

// ForPage returns err's text, with each hint worded for a web page.
func ForPage(err error) string {
	message := err.Error()
	for e, ok := errors.AsType[*Error](err); ok; e, ok = errors.AsType[*Error](e.cause) {
		if e.page != "" {
			message = strings.Replace(message, e.Error(), e.cause.Error()+"; "+e.page, 1)
		}
	}
	return message
}
