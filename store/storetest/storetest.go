// Package storetest gives a test a real store. It links no Kubernetes library, so a package that uses it stays quick
// to build and can be tested with the race detector.
package storetest

import (
	"testing"

	"dodo/store"
	"dodo/store/util/expect"
)

// Open returns an empty store that is closed when the test ends.
func Open(t testing.TB) *store.Store {
	t.Helper()
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, st.Close()) })
	return st
}

// Update writes to a store.
func Update(t testing.TB, st *store.Store, change func(*store.Tx)) {
	t.Helper()
	expect.Must(t, st.Update(func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}
