package errs

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestAReportTakesAnErrorApart(t *testing.T) {
	taken := Exists.Errorf("the name %s is taken", "web").Hint("give another with --name")
	for _, tc := range []struct {
		err  error
		text string
		want Report
	}{
		{errors.New("a; b"), "a; b", Report{Error: "a; b", Code: Failed}},
		{
			taken, "the name web is taken; give another with --name",
			Report{Error: "the name web is taken", Hint: "give another with --name", Code: Exists},
		},
		{
			fmt.Errorf("apps/web.yaml: %w", taken), "apps/web.yaml: the name web is taken; give another with --name",
			Report{Error: "apps/web.yaml: the name web is taken", Hint: "give another with --name", Code: Exists},
		},
		{
			Invalid.Errorf("line 3: %w", taken), "line 3: the name web is taken; give another with --name",
			Report{Error: "line 3: the name web is taken", Hint: "give another with --name", Code: Invalid},
		},
		{
			Invalid.Default(taken), "the name web is taken; give another with --name",
			Report{Error: "the name web is taken", Hint: "give another with --name", Code: Exists},
		},
		{Invalid.Default(fs.ErrClosed), "file already closed", Report{Error: "file already closed", Code: Invalid}},
	} {
		if got := ReportOf(tc.err); got != tc.want || tc.err.Error() != tc.text {
			t.Errorf("%q is reported as %+v, want %q and %+v", tc.err, got, tc.text, tc.want)
		}
	}
}

func TestAPageGetsItsOwnHint(t *testing.T) {
	taken := Exists.Errorf("the name is taken").Hint("give another with --name")
	if got := ForPage(taken); got != taken.Error() {
		t.Errorf("with no wording for a page, got %q", got)
	}
	wrapped := Invalid.Errorf("web: %w", taken.PageHint("choose another"))
	if got := ForPage(wrapped); got != "web: the name is taken; choose another" {
		t.Errorf("got %q", got)
	}
}

func TestTheCauseIsKept(t *testing.T) {
	if !errors.Is(Damaged.Errorf("reading: %w", fs.ErrNotExist).Hint("restore it"), fs.ErrNotExist) {
		t.Error("the cause is lost")
	}
	if Invalid.Default(nil) != nil {
		t.Error("no error became one")
	}
}
