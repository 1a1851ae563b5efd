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
			if store.Ranges.Has(tx, next.String()) {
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
		Error: "this server has reached its limit of 16384 environments", Hint: "delete one first", Code: errs.Limit,
	}
	if got := errs.ReportOf(err); got != want {
		t.Errorf("got %+v", got)
	}
	if len(given) != 16385 || given[0] != "10.160.0.0/24" || given[16383] != "10.223.255.0/24" ||
		given[16384] != given[0] {
		t.Errorf("it gave out %d, from %s to %s", len(given), given[0], given[len(given)-1])
	}
}
