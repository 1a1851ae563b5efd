// Package term owns the client's end of a command: its input, its output as text, tables or JSON,
// and the terminal that ssh may have asked for. It knows nothing of what the commands do.
package term

import (
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/ssh"
	gossh "golang.org/x/crypto/ssh"
)

// Console is the input and output of one command.
type Console struct {
	// Raw bypasses the emulated terminal, which would damage binary data.
	Raw gossh.Channel
	// Out takes the result, and Err all that is no part of it.
	Out, Err io.Writer
	// Terminal is nil without one.
	Terminal *Terminal
	// JSON means that results and errors are printed as JSON.
	JSON bool
	// ForFile means that standard output is meant for a file or a program, as JSON always is.
	ForFile bool

	environ []string
}

// NewConsole returns the console of an SSH session, whose channel is raw.
func NewConsole(client ssh.Session, raw gossh.Channel) *Console {
	c := &Console{Raw: raw, Out: client, Err: client.Stderr(), environ: client.Environ()}
	if pty, windows, ok := client.Pty(); ok {
		c.Terminal = newTerminal(pty, windows)
		c.Out = &terminalOutput{console: c, screen: client}
	}
	return c
}

// Redirected returns a console for one more command of the same client, with no terminal.
func (c *Console) Redirected(out, errOut io.Writer) *Console {
	return &Console{Raw: c.Raw, Out: out, Err: errOut}
}

// Getenv returns a variable that the client has sent.
func (c *Console) Getenv(name string) string {
	for _, pair := range slices.Backward(c.environ) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// CanDraw reports whether there is a terminal that can move its cursor.
func (c *Console) CanDraw() bool {
	return c.Terminal != nil && c.Terminal.Name != "dumb" && c.Getenv("TERM") != "dumb"
}

// awaitClient returns once the client has dealt with all that was sent to it.
func (c *Console) awaitClient() error {
	_, err := c.Raw.SendRequest("keepalive@openssh.com", true, nil)
	return err
}
