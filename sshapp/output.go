package sshapp

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"dodo/store/util/text"
)

// Whatever is printed may hold a stranger's words, so it all goes through
// text.Plain. A failed write means that the client has left, which ends ctx.

// printf writes a line of the result.
func (s *session) printf(format string, args ...any) { writeLine(s.out, format, args...) }

// notef writes a line that is no part of the result.
func (s *session) notef(format string, args ...any) { writeLine(s.errOut, format, args...) }

func writeLine(w io.Writer, format string, args ...any) {
	_, _ = io.WriteString(w, text.Plain(fmt.Sprintf(format, args...))+"\n")
}

// unescaped are the characters that terminals obey and JSON lets pass.
var unescaped = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func jsonLine(v any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // every result is plain data
	}
	return unescaped.ReplaceAllStringFunc(b.String(), func(c string) string { return fmt.Sprintf(`\u%04x`, []rune(c)[0]) })
}

func (s *session) printJSON(v any) { _, _ = io.WriteString(s.out, jsonLine(v)) }

// result prints v as JSON if that was asked for, and otherwise calls show.
func (s *session) result(v any, err error, show func()) error {
	switch {
	case err != nil:
	case s.json:
		s.printJSON(v)
	default:
		show()
	}
	return err
}

// table prints rows in columns. An empty cell shows as a dash, except the last.
func (s *session) table(rows [][]string) {
	for _, row := range rows {
		for i := range row {
			if row[i] = text.Line(row[i]); row[i] == "" && i < len(row)-1 {
				row[i] = "-"
			}
		}
	}
	s.printf("%s", strings.Join(align(rows), "\n"))
}

func align(rows [][]string) (lines []string) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	for _, row := range rows {
		var line string
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2)
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return lines
}

// plainLines splits text that may hold a stranger's words.
func plainLines(s string) []string {
	return strings.Split(strings.ReplaceAll(text.Plain(strings.TrimSuffix(s, "\n")), "\t", "    "), "\n")
}

// columns describes how a list is shown.
type columns[T any] struct {
	header string
	row    func(T) []string
	// empty says how to fill the list.
	empty string
}

func (c columns[T]) show(s *session, items []T) {
	if len(items) == 0 {
		s.notef("%s", c.empty)
		return
	}
	rows := [][]string{strings.Fields(c.header)}
	for _, item := range items {
		rows = append(rows, c.row(item))
	}
	s.table(rows)
}

// list prints the result of a command that lists things.
func (c columns[T]) list(s *session, items []T, err error) error {
	return s.result(append([]T{}, items...), err, func() { c.show(s, items) })
}

// fields prints pairs of label and value, leaving out those with no value.
func (s *session) fields(pairs ...string) {
	var rows [][]string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			rows = append(rows, []string{pairs[i] + ":", pairs[i+1]})
		}
	}
	s.table(rows)
}

// span spells a duration to the precision that a person cares about.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
