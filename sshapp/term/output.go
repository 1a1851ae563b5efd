package term

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"dodo/store/util/text"
)

// Whatever is printed may hold another user's words, so it all goes through text.Plain.
// A failed write means that the client has left, which ends the command's context.

// Printf writes a line of the result.
func (c *Console) Printf(format string, args ...any) { WriteLine(c.Out, format, args...) }

// Notef writes a line that is no part of the result.
func (c *Console) Notef(format string, args ...any) { WriteLine(c.Err, format, args...) }

// Status says what a command is busy with. On a terminal it replaces the one before, and an empty one erases that.
func (c *Console) Status(line string) {
	if c.CanDraw() {
		_, _ = io.WriteString(c.Err, "\r"+ansi.EraseLineRight+text.Plain(line))
	} else if line != "" {
		c.Notef("%s", line)
	}
}

// Result prints v as JSON if that was asked for, and otherwise calls show.
func (c *Console) Result(v any, show func()) {
	if c.JSON {
		_, _ = io.WriteString(c.Out, JSONLine(v))
		return
	}
	show()
}

// Resultf is Result for a result whose text is one line.
func (c *Console) Resultf(v any, format string, args ...any) {
	c.Result(v, func() { c.Printf(format, args...) })
}

// WriteLine writes a line in which there is nothing that a terminal would obey.
func WriteLine(w io.Writer, format string, args ...any) {
	_, _ = io.WriteString(w, text.Plain(fmt.Sprintf(format, args...))+"\n")
}

// unescaped are the characters that terminals obey and JSON lets pass.
var unescaped = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// JSONLine is v as one line of JSON, with its line feed.
func JSONLine(v any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // every result is plain data
	}
	escape := func(c string) string { return fmt.Sprintf(`\u%04x`, []rune(c)[0]) }
	return unescaped.ReplaceAllStringFunc(b.String(), escape)
}

// PlainLines splits text that may hold another user's words.
func PlainLines(s string) []string {
	return strings.Split(strings.ReplaceAll(text.Plain(strings.TrimSuffix(s, "\n")), "\t", "    "), "\n")
}
