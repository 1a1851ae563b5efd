package dotenv

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	compose "github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/sirupsen/logrus"
	"golang.org/x/text/encoding/unicode"
)

func TestRead(t *testing.T) {
	const clean = "# settings\n\nexport A = plain text # note\nB=\"two\\nlines \\\"q\\\" # kept\" # note\n" +
		"C='$HOME\\n\nnext'\nD=\nE=#fff\nF=a=b#c\nH='C:\\dir\\'\nI='x'\nJ=a\t# note\nG= # none"
	want := map[string]string{
		"A": "plain text", "B": "two\nlines \"q\" # kept", "C": "$HOME\\n\nnext", "D": "", "E": "#fff", "F": "a=b#c",
		"G": "", "H": `C:\dir\`, "I": "x", "J": "a",
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, saved := range []string{clean, crlf, "\ufeff" + crlf, utf16} {
		if got, err := Read([]byte(saved)); !maps.Equal(got.Variables, want) || got.Notes != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestNotesAndErrorsNameTheLineAndQuoteNothing(t *testing.T) {
	doubling := "A=hunter2\n" + strings.Repeat("A=$A$A\n", 40)
	var many strings.Builder
	for i := range maxVariables + 1 {
		fmt.Fprintf(&many, "V%d=hunter2\n", i)
	}
	for _, c := range []struct {
		file   string
		expand bool
		want   string
	}{
		{"A=1\nB=${hunter2}\nC='$x'\nD=$$2a$$12\nE=5$", false, "lines 2, 4 is kept as typed"},
		{"A=\"1\n2\"\n\nhunter2\n", false, "line 4 has a name with no value"},
		{"A=1\nPASS=\"ab\"hunter2=ef\n", false, "line 2 has text right after a closing quote"},
		{"hunter2[0]=1", false, "line 1 is left out"},
		{"A=1\n\nhunter2 and more\n", false, "line 3: expected NAME=VALUE"},
		{"A=\"hunter2\n", false, "line 1: the quote is never closed"},
		{many.String(), false, "limit of 5000 variables"},
		{"A=x$hunter2", true, "line 1 names a variable that is not set"},
		{"A=${hunter2:?hunter2}", true, "line 1: it requires a variable"},
		{"A=${hunter2", true, "line 1: a ${ starts no"},
		{doubling, true, "expand to more than the limit of 1 MiB"},
		{"A=" + strings.Repeat("${hunter2:-", 99) + strings.Repeat("}", 99), true, "limit of 16 levels"},
	} {
		file, err := Read([]byte(c.file))
		if c.expand {
			file, err = Expand([]byte(c.file), nil)
		}
		if got := fmt.Sprint(file.Notes, err); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%.60q: got %s", c.file, got)
		}
	}
}

// randomFile leaves out the two comments that Compose takes for text: one after a tab, and one in place of a value.
func randomFile(random *rand.Rand) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var file strings.Builder
	for range 1 + random.IntN(4) {
		quote := pick("", "", `"`, `"`, "'")
		file.WriteString(pick("", "", "", " ", "export ", "# it's\n", "\n", "BARE\n"))
		file.WriteString(pick("A", "B", "C", "a.b-c", "2FA", "x[0]", "É") + pick("=", "=", " = ", ": ") + quote)
		for range random.IntN(5) {
			file.WriteString(pick(
				"x", "ü", "x ", "x#", "x #", "=", "\n", `\n`, `\\`, `\"`, `\'`, `\$`, `\a`, `\c`, `\0101`, `\08`,
				`\`, `"`, "'", "$ ", "$$", "$1", "$A", "${B}", "$GIVEN", "${", "${A:-d}", "${B-d}", "${C:+p}",
				"${A+p}", "${A:?no}", "${B?no}", "${C:-${A}}", "${C:-${B:-x}y}"))
		}
		file.WriteString(quote + pick("\n", "\n", "\n", "\n\n", "  \n"))
	}
	return file.String()
}

func TestExpandAgreesWithCompose(t *testing.T) {
	logrus.SetOutput(io.Discard)
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	given := map[string]string{"GIVEN": "g"}
	for range 5000 {
		source := randomFile(random)
		want, err := compose.UnmarshalWithLookup(source, func(name string) (string, bool) {
			value, ok := given[name]
			return value, ok
		})
		if err != nil {
			continue
		}
		compared++
		maps.DeleteFunc(want, func(name, _ string) bool { return CheckName(name) != nil })
		if got, err := Expand([]byte(source), given); err != nil || !maps.Equal(got.Variables, want) {
			t.Fatalf("%q: got %q, %v; Compose has %q", source, got.Variables, err, want)
		}
		// Without expanding it is read too, and either gives the same or says that it does not.
		got, err := Read([]byte(source))
		noted := strings.Contains(strings.Join(got.Notes, "\n"), "--expand-env")
		if err != nil || !noted && !maps.Equal(got.Variables, want) && !strings.Contains(source, `\'`) {
			t.Fatalf("%q: got %q, %v; Compose has %q", source, got, err, want)
		}
	}
	if compared < 1000 {
		t.Errorf("Compose read only %d files", compared)
	}
}

// These are why Compose's parser cannot stand in for Read. An empty theirs is a file that it refuses.
func TestWhereComposeDiffers(t *testing.T) {
	logrus.SetOutput(io.Discard)
	for _, c := range []struct{ file, ours, theirs string }{
		{"A=pa$word", "pa$word", "pa"},
		{"A=$$2a$$12", "$$2a$$12", "$2a$12"},
		{"A=x${", "x${", ""},
		{`A="C:\bin"`, `C:\bin`, "C:\bin"},
		{`A='C:\dir\'`, `C:\dir\`, ""},
		{"A=a\t# note", "a", "a\t# note"},
		{"A= # none", "", "# none"},
	} {
		ours, err := Read([]byte(c.file))
		if err != nil || ours.Variables["A"] != c.ours {
			t.Errorf("%q: got %q, %v", c.file, ours.Variables, err)
		}
		theirs, err := compose.UnmarshalWithLookup(c.file, nil)
		if (err != nil) != (c.theirs == "") || theirs["A"] != c.theirs {
			t.Errorf("%q: Compose has %q, %v", c.file, theirs, err)
		}
	}
}

// strictLine is the grammar of the files that dodo has always read, whose values must stay as they are.
var strictLine = regexp.MustCompile(`^(?:[ \t]*(?:#.*)?|[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=[ \t]*` +
	`(?:(?:"((?:\\(?s:.)|[^"\\])*)"|'([^']*)')[ \t]*(?:#.*)?|([^"'\s].*)?))(?:\n|$)`)

func TestStrictFilesKeepTheirValues(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(3, 4)), 0
	for range 10000 {
		source, want := randomFile(random), map[string]string{}
		rest := source
		for m := strictLine.FindStringSubmatch(rest); m != nil && rest != ""; m = strictLine.FindStringSubmatch(rest) {
			unquoted, _, _ := strings.Cut(m[4], " #")
			want[m[1]], rest = plainEscapes.Replace(m[2])+m[3]+strings.TrimSpace(unquoted), rest[len(m[0]):]
		}
		if rest != "" {
			continue
		}
		compared++
		delete(want, "")
		if got, err := Read([]byte(source)); err != nil || !maps.Equal(got.Variables, want) {
			t.Fatalf("%q: got %q, %v; want %q", source, got.Variables, err, want)
		}
	}
	if compared < 500 {
		t.Errorf("only %d files were strict", compared)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("\ufeff# c\r\nexport A=1 # c\r\nB = \"two\r\nlines\\n\"\r\nC='$x'\r\nD=\r\nE: ${A:-${B}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Read(data)
		if err != nil {
			return
		}
		escape, written := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`, "\n", `\n`), ""
		for name, value := range file.Variables {
			written += name + `="` + escape.Replace(value) + "\"\n"
		}
		if again, err := Read([]byte(written)); err != nil || !maps.Equal(again.Variables, file.Variables) {
			t.Fatalf("%q came back as %q, %v", file.Variables, again.Variables, err)
		}
	})
}
