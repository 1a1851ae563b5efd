package term

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"github.com/charmbracelet/ssh"
	gossh "golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
)

// The size of a terminal that does not tell its own.
const defaultWidth, defaultHeight = 80, 24

// Terminal is one that ssh has asked for. It is emulated, so standard error stays a stream of its own.
type Terminal struct {
	// Name is its kind, as in $TERM.
	Name string
	// Keyboard is false if ssh's own input is a file or a pipe, as with ssh -tt in a script.
	Keyboard bool

	window atomic.Pointer[ssh.Window]
	// resized holds a value when window has changed.
	resized chan struct{}
}

func newTerminal(pty ssh.Pty, windows <-chan ssh.Window) *Terminal {
	// ssh copies size and modes from its input. A serial line has no size, and some clients send no modes.
	keyboard := pty.Window.Width > 0 || pty.Modes[gossh.ISIG] == 1
	t := &Terminal{Name: pty.Term, Keyboard: keyboard, resized: make(chan struct{}, 1)}
	t.window.Store(&pty.Window)
	// The library stalls the channel unless these are read.
	go func() {
		for window := range windows {
			t.window.Store(&window)
			select {
			case t.resized <- struct{}{}:
			default:
			}
		}
	}()
	return t
}

// Size returns the window's size in characters.
func (t *Terminal) Size() (width, height int) {
	window := t.window.Load()
	return cmp.Or(window.Width, defaultWidth), cmp.Or(window.Height, defaultHeight)
}

// NextSize waits for the window to change. ok is false once ctx has ended.
func (t *Terminal) NextSize(ctx context.Context) (width, height int, ok bool) {
	select {
	case <-t.resized:
		width, height = t.Size()
		return width, height, true
	case <-ctx.Done():
		return 0, 0, false
	}
}

// DamagedByTerminal refuses input that ssh may have changed: with a terminal,
// it takes a ~ at the start of a line for a command of its own, and drops it.
func DamagedByTerminal(what string) error {
	return errs.Invalid.Errorf("ssh has given this command a terminal, which can damage %s on its way in", what).
		Hint("leave out -t and -tt, and any RequestTTY force in ~/.ssh/config")
}

// pacedLines is more than a screen holds. Each costs a round trip.
const pacedLines = 100

// terminalOutput is standard output where there is a terminal.
//
// With a keyboard, ssh has put the screen in raw mode, where a line needs a
// carriage return. But dodo cannot see whether the output goes to that screen
// or to a file. So what may be meant for a file is sent as it is, and its
// carriage returns go to standard error, which reaches only the screen.
type terminalOutput struct {
	console *Console
	// screen puts a carriage return before each line feed.
	screen io.Writer
	lines  int
}

func (o *terminalOutput) Write(p []byte) (written int, err error) {
	if !o.console.Terminal.Keyboard {
		return o.console.Raw.Write(p)
	}
	if !o.console.JSON && !o.console.ForFile {
		return o.screen.Write(p)
	}
	for line := range bytes.Lines(p) {
		if err := o.writeLine(line); err != nil {
			return written, err
		}
		written += len(line)
	}
	return written, nil
}

func (o *terminalOutput) writeLine(line []byte) error {
	if _, err := o.console.Raw.Write(line); err != nil {
		return err
	}
	if line[len(line)-1] != '\n' {
		return nil
	}
	if _, err := o.console.Raw.Stderr().Write([]byte{'\r'}); err != nil {
		return err
	}
	o.lines++
	if o.lines > pacedLines {
		return nil
	}
	// ssh keeps no order between the two streams, so the next line must wait.
	return o.console.awaitClient()
}
