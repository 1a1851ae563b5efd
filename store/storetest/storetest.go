// Package storetest gives a test a real store, and the checks that most tests need. It links no Kubernetes library, so
// a package that uses it stays quick to build and can be tested with the race detector.
package storetest

import (
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/util/errs"
)

// Open returns an empty store that is closed when the test ends.
func Open(t testing.TB) *store.Store {
	t.Helper()
	st, err := store.Open(t.TempDir(), "")
	Must(t, err)
	t.Cleanup(func() { Must(t, st.Close()) })
	return st
}

// Update writes to a store.
func Update(t testing.TB, st *store.Store, change func(*store.Tx)) {
	t.Helper()
	Must(t, st.Update(func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantRefusal checks an error's code and reason. With no code, it wants no error.
func WantRefusal(t testing.TB, err error, code errs.Code, reason string) {
	t.Helper()
	if code == "" && err == nil {
		return
	}
	if err == nil || errs.CodeOf(err) != code || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v (%s), want %q (%s)", err, errs.CodeOf(err), reason, code)
	}
}
