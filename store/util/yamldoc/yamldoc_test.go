package yamldoc

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"dodo/store/util/errs"
)

type sample struct {
	Source string `yaml:"source"`
	Ports  []struct {
		Port int `yaml:"port"`
	} `yaml:"ports"`
	Values Values `yaml:"values"`
}

func decode(source string) (s sample, err error) {
	doc, err := Parse("a.yaml", []byte(source))
	if err != nil {
		return s, err
	}
	err = doc.Decode(&s)
	return s, err
}

func TestErrorsNameFileLineAndCause(t *testing.T) {
	bomb := "a: &a [1,1,1,1,1,1,1,1,1,1]\n"
	for c := 'b'; c < 'j'; c++ {
		bomb += string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+",", 10) + "]\n"
	}
	for source, want := range map[string]string{
		"source: a\nvaules: {}\n":                   `a.yaml:2: unknown key "vaules" (did you mean "values"?)`,
		"source: a\n\nsource: b\n":                  `a.yaml:3: duplicate key "source", first on line 1`,
		"source: a\nvalues:\n\tx: 1\n":              "a.yaml:3: a tab indents this line",
		"source: a\nvalues:\n  x: 1\n\ty: 1\n":      "a.yaml:4: a tab indents this line",
		"source: a\nvalues:\n  x: 1\n  y: 1\n z: 1": "a.yaml:5: not valid YAML",
		"source: a\nvalues:\n  x: a: b\n":           "a.yaml:3: not valid YAML",
		"ports:\n  - port: eighty\n":                "a.yaml:2: port must be a whole number",
		"ports: 80\n":                               "a.yaml:1: ports must be a list",
		"source: a\n---\nsource: b\n":               "a.yaml:2: a second YAML document",
		"values: &a {x: *a}\n":                      "nested deeper than the limit",
		bomb:                                        "expands to more than",
	} {
		if _, err := decode(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestAnErrorKeepsItsHintApart(t *testing.T) {
	_, duplicate := decode("source: a\nsource: b\n")
	placed := New("a.yaml").Wrap(nil, errs.NotFound.Errorf("there is no such app").Hint("choose another"))
	for err, want := range map[error]errs.Report{
		duplicate: {Error: `a.yaml:2: duplicate key "source", first on line 1`, Hint: "keep one", Code: errs.Invalid},
		placed:    {Error: "a.yaml: there is no such app", Hint: "choose another", Code: errs.NotFound},
	} {
		if got := errs.ReportOf(err); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestValuesAreTypedAsHelmDoes(t *testing.T) {
	s, err := decode("---\nvalues:\n  a: &a {x: yes, 1: '2'}\n  b: {<<: *a, x: 'yes', day: 2026-01-02}\n---\n")
	want := Values{
		"a": map[string]any{"x": true, "1": "2"},
		"b": map[string]any{"x": "yes", "1": "2", "day": "2026-01-02"},
	}
	if err != nil || !reflect.DeepEqual(s.Values, want) {
		t.Errorf("got %v, %v", s.Values, err)
	}
}

func edited(t *testing.T, source string, edit func(*Doc) error) string {
	t.Helper()
	doc, err := Parse("a.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	if err := edit(doc); err != nil {
		t.Fatal(err)
	}
	out, err := doc.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestEditKeepsTheRest(t *testing.T) {
	const before = "# mine\nvalues:\n    zebra: 1 # why\n\n    # about apple\n    apple: 'x'\n\nsource: a\n# the end\n"
	const after = "# mine\nvalues:\n    zebra: 2 # why\n\n    # about apple\n    apple: 'x'\n" +
		"    new:\n        - z\n\nsource: a\n# the end\n"
	for _, eol := range []string{"\n", "\r\n"} {
		got := edited(t, strings.ReplaceAll(before, "\n", eol), func(d *Doc) error {
			if err := d.Set([]string{"values", "zebra"}, 2); err != nil {
				return err
			}
			return d.Set([]string{"values", "new", "[0]"}, "z")
		})
		if got != strings.ReplaceAll(after, "\n", eol) {
			t.Errorf("got:\n%s", got)
		}
	}
}

func TestAnyTextSurvives(t *testing.T) {
	pieces := []string{
		"a", " ", "\n", "\t", "\r", ":", "#", "'", `"`, "-", "{", "*", "no", "1", "ü", "\x1b", "\ufeff", "---", "null",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var want string
		for range random.IntN(6) {
			want += pieces[random.IntN(len(pieces))]
		}
		set := func(d *Doc) error { return d.Set([]string{"values", "x"}, want) }
		out := edited(t, "values:\n  x: old # note\n\nsource: a\n", set)
		if s, err := decode(out); err != nil || s.Values["x"] != want {
			t.Fatalf("%q came back as %q, %v, from:\n%s", want, s.Values["x"], err, out)
		}
	}
}
