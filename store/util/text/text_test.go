package text

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"dodo/store/util/errs"
)

const clean = "a: 1\nb: grüße\n"

var crlf = strings.ReplaceAll(clean, "\n", "\r\n")

func savedAs(t *testing.T, e encoding.Encoding) string {
	s, err := e.NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestDecode(t *testing.T) {
	for name, saved := range map[string]string{
		"clean":           clean,
		"crlf":            crlf,
		"cr":              strings.ReplaceAll(clean, "\n", "\r"),
		"converted twice": strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"bom":             "\ufeff" + crlf,
		"joined files":    "\ufeffa: 1\n\ufeffb: grüße\n",
		"utf-16le":        savedAs(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"utf-16be":        savedAs(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
	} {
		if got, err := Decode([]byte(saved)); got != clean || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOtherEncodingsAreRefusedWithTheCause(t *testing.T) {
	const zeros = "line 1 is not UTF-8 text: it has zero bytes, as UTF-16 with no byte order mark and UTF-32 do"
	for _, c := range []struct {
		encoding encoding.Encoding
		cause    string
	}{
		{charmap.ISO8859_1, "line 2 is not UTF-8 text"},
		{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), zeros},
		{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), zeros},
		{utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), zeros},
		{utf32.UTF32(utf32.BigEndian, utf32.UseBOM), zeros},
		{utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), zeros},
	} {
		_, err := Decode([]byte(savedAs(t, c.encoding)))
		want := errs.Report{Error: c.cause, Hint: "save the file as UTF-8", Code: errs.Invalid}
		if err == nil || errs.ReportOf(err) != want {
			t.Errorf("%v: got %v, want %+v", c.encoding, err, want)
		}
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
	meant := map[string]string{"vaules": "values", "Source": "source", "verison": "version", "ports": ""}
	for word, want := range meant {
		if got := Suggest(word, choices); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
