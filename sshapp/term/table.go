package term

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"dodo/store/util/text"
)

// Table prints rows in columns. An empty cell shows as a dash, except the last.
func (c *Console) Table(rows [][]string) {
	for _, row := range rows {
		for i := range row {
			row[i] = text.Line(row[i])
			if row[i] == "" && i < len(row)-1 {
				row[i] = "-"
			}
		}
	}
	c.Printf("%s", strings.Join(Align(rows), "\n"))
}

// Fields prints pairs of label and value, leaving out those with no value.
func (c *Console) Fields(pairs ...string) {
	var rows [][]string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			rows = append(rows, []string{pairs[i] + ":", pairs[i+1]})
		}
	}
	c.Table(rows)
}

// Align makes a line of each row, with the cells padded to their columns.
func Align(rows [][]string) (lines []string) {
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

// Columns describes how a list is shown.
type Columns[T any] struct {
	// Header has one word for each column.
	Header string
	Row    func(T) []string
	// Empty says how to fill the list.
	Empty string
}

// Print prints items as a table.
func (cols Columns[T]) Print(c *Console, items []T) {
	if len(items) == 0 {
		c.Notef("%s", cols.Empty)
		return
	}
	rows := [][]string{strings.Fields(cols.Header)}
	for _, item := range items {
		rows = append(rows, cols.Row(item))
	}
	c.Table(rows)
}

// Result prints the result of a command that lists things. In JSON that is an array, and never null.
func (cols Columns[T]) Result(c *Console, items []T) {
	c.Result(append([]T{}, items...), func() { cols.Print(c, items) })
}

// YesNo is b as a table shows it.
func YesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
