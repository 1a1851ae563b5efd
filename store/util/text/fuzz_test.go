package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	utf16 "golang.org/x/text/encoding/unicode"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a: grüße\r\nb\rc\n", "\ufeffa", "\xff\xfea\x00", "\x00a\x00\n", "\xfc"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Decode(data)
		if err != nil {
			return
		}
		if !utf8.ValidString(s) || strings.ContainsAny(s, "\r\x00") {
			t.Fatalf("got %q", s)
		}
		windows := strings.ReplaceAll(s, "\n", "\r\n")
		wide, _ := utf16.UTF16(utf16.LittleEndian, utf16.UseBOM).NewEncoder().String(windows)
		for _, saved := range []string{s, "\ufeff" + windows, wide} {
			if again, err := Decode([]byte(saved)); err != nil || again != s {
				t.Fatalf("%q, saved as %q, came back as %q, %v", s, saved, again, err)
			}
		}
	})
}

func FuzzLine(f *testing.F) {
	f.Add("a\x1b[2J\u202e\x9b\r\n\t")
	f.Fuzz(func(t *testing.T, s string) {
		line := Line(s)
		if !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || Line(line) != line {
			t.Fatalf("got %q", line)
		}
		if short := Shorten(s, 5); utf8.RuneCountInString(short) > 5 {
			t.Fatalf("shortened to %q", short)
		}
	})
}
