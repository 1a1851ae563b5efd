// Package expect has the checks that the tests of many packages share.
package expect

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"dodo/store/util/errs"
)

// Patience bounds each wait, on a busy machine.
const Patience = time.Minute

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused checks that an error has a code, and a text that holds each of the reasons. With no code, it wants no
// error, which suits a table of cases.
func Refused(t testing.TB, err error, code errs.Code, reasons ...string) {
	t.Helper()
	if code == "" && err == nil {
		return
	}
	if err == nil {
		t.Errorf("want the refusal %q, got none", reasons)
		return
	}
	if got := errs.CodeOf(err); got != code {
		t.Errorf("want the code %s, got %s: %v", code, got, err)
	}
	Contains(t, err.Error(), reasons...)
}

// Contains checks that a text holds each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in: %s", part, text)
		}
	}
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	poll, deadline := time.Tick(10*time.Millisecond), time.After(Patience)
	for !done() {
		select {
		case <-poll:
		case <-deadline:
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// Equal checks that two values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
