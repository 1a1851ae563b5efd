package term

import (
	"errors"
	"io"
	"strings"

	"dodo/store/util/errs"
)

// PrintError writes err to standard error: as text, or as one line of JSON with its code and hint.
func (c *Console) PrintError(err error) {
	if !c.JSON {
		c.Notef("error: %v", err)
		return
	}
	report := errs.ReportOf(err)
	if advised, ok := errors.AsType[*advisedError](err); ok {
		report.Error = strings.TrimSuffix(report.Error, advised.separator+report.Hint)
	}
	_, _ = io.WriteString(c.Err, JSONLine(report))
}

// WithAdvice is errs' Hint for a hint that is a sentence of its own. In the error's text it follows
// separator, such as ". " or a line feed, in place of a semicolon.
func WithAdvice(cause error, separator, hint string) error {
	return &advisedError{cause: cause, separator: separator, hint: hint}
}

type advisedError struct {
	cause           error
	separator, hint string
}

func (e *advisedError) Error() string     { return e.cause.Error() + e.separator + e.hint }
func (e *advisedError) Unwrap() error     { return e.cause }
func (e *advisedError) ShellHint() string { return e.hint }
