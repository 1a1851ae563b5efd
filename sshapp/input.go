package sshapp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"dodo/store/util/text"
)

// What a terminal sends for Ctrl-C, Ctrl-D and Backspace.
const (
	interruptKey = 3
	endKey       = 4
	deleteKey    = 0x7f
)

var errInterrupted = errors.New("interrupted")

// watchForInterrupt lets Ctrl-C end the command. With a terminal it reaches
// dodo as input; without one it ends ssh itself.
func (s *session) watchForInterrupt() {
	if s.terminal == nil {
		return
	}
	go func() {
		for buf := make([]byte, 256); ; {
			n, err := s.raw.Read(buf)
			if slices.Contains(buf[:n], interruptKey) {
				s.cancel(errInterrupted)
			}
			if err != nil {
				return
			}
		}
	}()
}

// input reads text from standard input, up to a limit. what says what is expected there.
func (s *session) input(what string, limit int) (data []byte, err error) {
	if s.terminal != nil && s.terminal.keyboard {
		s.notef("Paste %s, then press Ctrl-D. It is not shown.", what)
		data, err = readTyped(s.raw, limit)
	} else {
		data, err = io.ReadAll(io.LimitReader(s.raw, int64(limit)+1))
	}
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("standard input is larger than the limit of %s for %s", text.Size(limit), what)
	}
	if s.terminal != nil && !s.terminal.keyboard {
		if escapeAtLineStart.Match(data) {
			return nil, damagedByTerminal(what)
		}
		data = bytes.TrimSuffix(data, []byte{endKey})
	}
	// A lost connection looks like the end of the input.
	return data, s.awaitClient()
}

var escapeAtLineStart = regexp.MustCompile(`(^|[\r\n])~`)

// binaryInput is input for what cannot be typed, and may hold any bytes.
func (s *session) binaryInput(what string, limit int) ([]byte, error) {
	if s.terminal != nil {
		return nil, damagedByTerminal(what)
	}
	return s.input(what, limit)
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
			return nil, errInterrupted
		case key == '\n' && last == '\r':
		case key == '\n' || key == '\r':
			typed = append(typed, '\n')
		case key == deleteKey || key == '\b':
			if r, size := utf8.DecodeLastRune(typed); r != '\n' {
				typed = typed[:len(typed)-size]
			}
		case key < ' ' && key != '\t':
			return nil, errors.New("an arrow or control key was pressed, and only Backspace can edit here; start again")
		default:
			typed = append(typed, key)
		}
		last = key
	}
	return typed, nil
}
