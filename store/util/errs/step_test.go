package errs

import (
	"fmt"
	"testing"
)

func TestAStepIsAHintThatLeavesTheTextAlone(t *testing.T) {
	const cause = "run `git fetch` first, as main has moved"
	plain := Conflict.Errorf("%s", cause)
	stepped := plain.Step("git fetch")
	for _, c := range []struct {
		err  error
		want Report
	}{
		{plain, Report{cause, "", Conflict}},
		{stepped, Report{cause, "git fetch", Conflict}},
		{fmt.Errorf("push: %w", stepped), Report{"push: " + cause, "git fetch", Conflict}},
		{Invalid.Errorf("%w", stepped), Report{cause, "git fetch", Invalid}},
		{stepped.Hint("try again"), Report{cause, "try again", Conflict}},
		{Denied.Errorf("no; ask 100%% of them").Step("ask 100% of them"), Report{"no", "ask 100% of them", Denied}},
	} {
		if got := ReportOf(c.err); got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
	if stepped.Error() != cause || ForPage(stepped) != cause {
		t.Errorf("the text became %q, and %q on a page", stepped, ForPage(stepped))
	}
}
