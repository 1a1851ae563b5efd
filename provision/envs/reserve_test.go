package envs

import (
	"testing"

	"dodo/store"
	"dodo/store/util/errs"
)

func TestAFreedRangeRestsUntilAllOthersAreGivenOut(t *testing.T) {
	t.Parallel()
	st, err := store.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = st.Close() }()
	var given []string
	err = st.Update(func(tx *store.Tx) error {
		for {
			next, err := freeRange(tx)
			if err != nil {
				return err
			}
			if !privateSpace.Contains(next.Addr()) || store.Ranges.Has(tx, next.String()) {
				t.Fatalf("it gave out %s", next)
			}
			// The first is freed at once.
			if len(given) > 0 {
				store.Ranges.Put(tx, next.String(), "home")
			}
			given = append(given, next.String())
		}
	})
	want := errs.Report{
		Error: "all private address ranges are in use", Hint: "delete an environment first", Code: errs.Limit,
	}
	if got := errs.ReportOf(err); got != want {
		t.Errorf("got %+v", got)
	}
	if len(given) != 8193 || given[0] != "10.160.0.0/24" || given[8192] != given[0] {
		t.Errorf("it gave out %d, from %s to %s", len(given), given[0], given[len(given)-1])
	}
}
