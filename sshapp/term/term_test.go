package term

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"dodo/store/util/errs"
)

// printed returns both streams of a console after use.
func printed(asJSON bool, use func(*Console)) (stdout, stderr string) {
	var out, errOut strings.Builder
	use(&Console{Out: &out, Err: &errOut, JSON: asJSON})
	return out.String(), errOut.String()
}

func TestAList(t *testing.T) {
	columns := Columns[string]{
		Header: "NAME NOTE LAST",
		Row:    func(name string) []string { return []string{name, "", ""} },
		Empty:  "None yet.",
	}
	for _, test := range []struct {
		asJSON         bool
		items          []string
		stdout, stderr string
	}{
		{false, nil, "", "None yet.\n"},
		{true, nil, "[]\n", ""},
		{false, []string{"a\x1b\nb"}, "NAME     NOTE  LAST\na\\x1b b  -\n", ""},
		{true, []string{"<\u009b\u202e"}, `["<\u009b\u202e"]` + "\n", ""},
	} {
		stdout, stderr := printed(test.asJSON, func(c *Console) { columns.Result(c, test.items) })
		if stdout != test.stdout || stderr != test.stderr {
			t.Errorf("%q: got %q and %q", test.items, stdout, stderr)
		}
	}
}

func TestAdviceIsTheHint(t *testing.T) {
	err := fmt.Errorf("web: %w", WithAdvice(errs.JobFailed.Errorf("it\nfailed"), "\n", "Try again"))
	for asJSON, want := range map[bool]string{
		false: "error: web: it\nfailed\nTry again\n",
		true:  `{"error":"web: it\nfailed","hint":"Try again","code":"job_failed"}` + "\n",
	} {
		stdout, stderr := printed(asJSON, func(c *Console) { c.PrintError(err) })
		if stdout != "" || stderr != want {
			t.Errorf("got %q and %q", stdout, stderr)
		}
	}
}

func TestTyping(t *testing.T) {
	typed, err := readTyped(strings.NewReader("aü\x7f\r\n\x7fb\x04rest"), 100)
	if string(typed) != "a\nb" || err != nil {
		t.Errorf("got %q, %v", typed, err)
	}
	if _, err := readTyped(strings.NewReader("a\x03"), 100); !errors.Is(err, ErrInterrupted) {
		t.Errorf("Ctrl-C gave %v", err)
	}
	_, err = readTyped(strings.NewReader("a\x1b[D"), 100)
	if err == nil || !strings.Contains(err.Error(), "only Backspace can edit") {
		t.Errorf("an arrow gave %v", err)
	}
}

func TestWrapKeepsTheIndent(t *testing.T) {
	if got := Wrap([]string{"  one two three"}, 10); !slices.Equal(got, []string{"  one two", "  three"}) {
		t.Errorf("got %q", got)
	}
}
