package text

import (
	"regexp"
	"strings"
)

// logMark starts each line of a pod's log that a message quotes. Stored jobs have it too, so it never changes.
const logMark = "\n  | "

var logLines = regexp.MustCompile(regexp.QuoteMeta(logMark) + ".*")

// QuoteLog returns lines of a pod's log as the end of a message, marked so that WithoutLogs finds them.
func QuoteLog(lines string) string { return logMark + strings.ReplaceAll(lines, "\n", logMark) }

// WithoutLogs takes out of a message what QuoteLog has put in.
func WithoutLogs(message string) string { return logLines.ReplaceAllString(message, "") }
