// Package text reads text as people save it, makes it safe to show, and
// spells counts, times and suggestions for messages.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	utf16 "golang.org/x/text/encoding/unicode"
)

// Decode returns data as UTF-8 with LF line ends. It takes UTF-8 and UTF-16,
// with or without a byte order mark, and any kind of line end.
func Decode(data []byte) (string, error) {
	if order, ok := utf16Order(data); ok {
		decoded, err := utf16.UTF16(order, utf16.UseBOM).NewDecoder().Bytes(data)
		if err != nil {
			return "", errors.New("it is damaged UTF-16; save it as UTF-8")
		}
		data = decoded
	}
	s := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(data))
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		// Files joined with cat have a mark at the start of each, and one converted twice has two.
		lines[i] = strings.TrimLeft(line, "\ufeff")
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", i+1)
		}
	}
	return strings.Join(lines, "\n"), nil
}

func utf16Order(data []byte) (utf16.Endianness, bool) {
	switch {
	case len(data) < 2:
		return utf16.BigEndian, false
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return utf16.LittleEndian, true
	}
	return utf16.BigEndian, bytes.HasPrefix(data, []byte{0xfe, 0xff}) || data[0] == 0 && data[1] != 0
}

// Plain spells out whatever a terminal would obey, except line feeds and tabs.
func Plain(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r == '\n' || r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Line is Plain on a single line.
func Line(s string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(Plain(s))
}

// FirstLine returns s up to its first line feed.
func FirstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}

// Shorten cuts s to at most n characters.
func Shorten(s string, n int) string {
	if utf8.RuneCountInString(s) <= n {
		return s
	}
	return string([]rune(s)[:n-1]) + "…"
}

// Count spells a number of things: "1 app", "2 apps".
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprintf("%d %s", n, thing)
}

// Size spells a round number of bytes.
func Size(n int) string {
	if n >= 1<<20 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d KiB", n>>10)
}

// Head keeps the start of what is written to it, where a program names its trouble.
type Head []byte

func (h *Head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 300-len(*h))]...)
	return len(p), nil
}
