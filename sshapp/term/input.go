package term

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// What a terminal sends for Ctrl-C, Ctrl-D and Backspace.
const (
	interruptKey = 3
	endKey       = 4
	deleteKey    = 0x7f
)

// ErrInterrupted is the end of a command by Ctrl-C.
var ErrInterrupted error = errs.Canceled.Errorf("interrupted")

// OnInterrupt takes over standard input, and calls interrupted for Ctrl-C. With a terminal
// that reaches dodo as input; without one it ends ssh itself.
func (c *Console) OnInterrupt(interrupted func()) {
	if c.Terminal == nil {
		return
	}
	go func() {
		buf := make([]byte, 256)
		for {
			n, err := c.Raw.Read(buf)
			if slices.Contains(buf[:n], interruptKey) {
				interrupted()
			}
			if err != nil {
				return
			}
		}
	}()
}

var escapeAtLineStart = regexp.MustCompile(`(^|[\r\n])~`)

// ReadText reads standard input, up to a limit. what says what is expected there.
func (c *Console) ReadText(what string, limit int) ([]byte, error) {
	data, err := c.read(what, limit)
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, errs.Limit.Errorf("standard input is larger than the limit of %s for %s", text.Size(limit), what)
	}
	if c.Terminal != nil && !c.Terminal.Keyboard {
		if escapeAtLineStart.Match(data) {
			return nil, DamagedByTerminal(what)
		}
		data = bytes.TrimSuffix(data, []byte{endKey})
	}
	// A lost connection looks like the end of the input.
	return data, c.awaitClient()
}

// ReadBinary is ReadText for what cannot be typed, and may hold any bytes.
func (c *Console) ReadBinary(what string, limit int) ([]byte, error) {
	if c.Terminal != nil {
		return nil, DamagedByTerminal(what)
	}
	return c.ReadText(what, limit)
}

// OpenBinary is ReadBinary for what is too large to be held. Its reader must find out itself if that is cut off.
func (c *Console) OpenBinary(what string) (io.Reader, error) {
	if c.Terminal != nil {
		return nil, DamagedByTerminal(what)
	}
	return c.Raw, nil
}

// read returns at most one byte more than limit.
func (c *Console) read(what string, limit int) ([]byte, error) {
	if c.Terminal != nil && c.Terminal.Keyboard {
		c.Notef("Paste %s, then press Ctrl-D. It is not shown.", what)
		return readTyped(c.Raw, limit)
	}
	return io.ReadAll(io.LimitReader(c.Raw, int64(limit)+1))
}

// readTyped does for input what a terminal's driver would.
func readTyped(from io.Reader, limit int) ([]byte, error) {
	var typed []byte
	keys := bufio.NewReader(from)
	for last := byte(0); len(typed) <= limit; {
		key, err := keys.ReadByte()
		switch {
		case errors.Is(err, io.EOF) || key == endKey:
			return typed, nil
		case err != nil:
			return nil, err
		case key == interruptKey:
			return nil, ErrInterrupted
		case key == '\n' && last == '\r':
		case key == '\n' || key == '\r':
			typed = append(typed, '\n')
		case key == deleteKey || key == '\b':
			if r, size := utf8.DecodeLastRune(typed); r != '\n' {
				typed = typed[:len(typed)-size]
			}
		case key < ' ' && key != '\t':
			return nil, errs.Invalid.Errorf("an arrow or control key was pressed, and only Backspace can edit here").
				Hint("start again")
		default:
			typed = append(typed, key)
		}
		last = key
	}
	return typed, nil
}
