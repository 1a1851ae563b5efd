package text

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestDecode(t *testing.T) {
	const clean = "a: grüße\nb: 2\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		s, err := unicode.UTF16(order, bom).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	for name, saved := range map[string]string{
		"clean":           clean,
		"crlf":            crlf,
		"cr":              strings.ReplaceAll(clean, "\n", "\r"),
		"bom":             "\ufeff" + crlf,
		"joined files":    "\ufeffa: grüße\n\ufeffb: 2\n",
		"utf-16le":        utf16(unicode.LittleEndian, unicode.UseBOM),
		"utf-16be":        utf16(unicode.BigEndian, unicode.UseBOM),
		"utf-16, no mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		if got, err := Decode([]byte(saved)); got != clean || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	if _, err := Decode([]byte("a: 1\nb: gr\xfc\xdfe\n")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("Latin-1: got %v, want an error for line 2", err)
	}
}

func TestPlain(t *testing.T) {
	got := Plain("ok\x1b[2J\r\u009b\u202e\tü\n")
	if want := `ok\x1b[2J\r\u009b\u202e` + "\tü\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSuggest(t *testing.T) {
	choices := []string{"values", "version", "source"}
	for word, want := range map[string]string{"vaules": "values", "Source": "source", "verison": "version", "ports": ""} {
		if got := Suggest(word, choices); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
