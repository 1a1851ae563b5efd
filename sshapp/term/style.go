package term

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// These are the terminal's own colours, which suit its background.
const (
	Bold   = "1"
	Dim    = "2"
	Red    = "31"
	Green  = "32"
	Yellow = "33"
	Cyan   = "36"
)

// Style colours text. Its zero value leaves text as it is.
type Style struct{ colour bool }

// Style returns the style that the client wants on its terminal.
func (c *Console) Style() Style { return Style{colour: c.Getenv("NO_COLOR") == ""} }

// Paint gives s one colour, or several that are joined by semicolons.
func (st Style) Paint(colour, s string) string {
	if !st.colour || s == "" {
		return s
	}
	return "\x1b[" + colour + "m" + s + "\x1b[0m"
}

// Wrap breaks long lines, keeping their indent.
func Wrap(lines []string, width int) (wrapped []string) {
	for _, line := range lines {
		body := strings.TrimLeft(line, " ")
		indent := line[:len(line)-len(body)]
		if len(indent) > width/2 {
			indent = ""
		}
		for part := range strings.SplitSeq(ansi.Wrap(body, max(width-len(indent), 1), ""), "\n") {
			wrapped = append(wrapped, indent+part)
		}
	}
	return wrapped
}
