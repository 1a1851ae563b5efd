package yamldoc

import (
	"errors"
	"fmt"
	"testing"

	"dodo/store/util/errs"
)

func TestAnErrorKeepsItsCodeAndHintInAndOutOfItsPlace(t *testing.T) {
	taken := errs.Exists.Errorf("it is taken").Hint("choose another")
	for _, c := range []struct {
		placed error
		place  string
		want   errs.Report
	}{
		{InFile("a.yaml", taken), "a.yaml:1: ", errs.ReportOf(taken)},
		{fmt.Errorf("push: %w", InFile("a.yaml", taken)), "push: a.yaml:1: ", errs.ReportOf(taken)},
		{InFile("a.yaml", errors.New("odd")), "a.yaml:1: ", errs.Report{Error: "odd", Code: errs.Invalid}},
		{
			&Error{File: "dns.zone", Cause: "odd; even it", Hint: "even it"}, "dns.zone: ",
			errs.Report{Error: "odd", Hint: "even it", Code: errs.Invalid},
		},
	} {
		if got := errs.ReportOf(WithoutPlaces(c.placed)); got != c.want {
			t.Errorf("without its place, %q is %+v, want %+v", c.placed, got, c.want)
		}
		c.want.Error = c.place + c.want.Error
		if got := errs.ReportOf(c.placed); got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}

func TestEachOfSeveralErrorsLosesItsPlace(t *testing.T) {
	first, unplaced := errs.Limit.Errorf("one"), errors.New("three")
	bare := WithoutPlaces(errors.Join(InFile("a", first), errors.Join(InFile("b", errors.New("two")), unplaced)))
	if bare.Error() != "one\ntwo\nthree" || !errors.Is(bare, first) || !errors.Is(bare, unplaced) {
		t.Errorf("got %q", bare)
	}
	if err := WithoutPlaces(nil); err != nil {
		t.Errorf("no error became %q", err)
	}
}
