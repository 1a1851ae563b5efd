package auth

import (
	"errors"
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestPasswords(t *testing.T) {
	f := newFixture(t)
	for _, password := range []string{"ääääää7", strings.Repeat("x", maxPassword+1)} {
		_, err := f.service.HashPassword(t.Context(), password)
		wantCode(t, err, errs.Invalid, "from 8 to 1024 characters")
	}
	hash, err := f.service.HashPassword(t.Context(), "grüne Wiese")
	expect.Must(t, err)
	f.update(func(tx *store.Tx) { SetPassword(tx, home, f.ana, hash, "") })

	for _, c := range []struct {
		name, password string
		want           error
	}{
		{"ana", "grüne Wiese", nil},
		{" Ana@Example.org ", "gru\u0308ne Wiese", nil},
		{"ana", "grüne wiese", ErrWrongPassword},
		{"ben", "", ErrWrongPassword},
		{"", "", ErrWrongPassword},
		{"nobody", "grüne Wiese", ErrWrongPassword},
	} {
		member, err := f.service.CheckPassword(t.Context(), home, c.name, c.password, "192.0.2.1")
		if !errors.Is(err, c.want) || err == nil && member.ID != f.ana.ID {
			t.Errorf("%q with %q: got %q, %v", c.name, c.password, member.Name, err)
		}
	}
}

func TestTheRightPasswordIsRefusedAfterTooManyWrongOnes(t *testing.T) {
	f := newFixture(t)
	// A stored hash names its own cost, and this one is cheap.
	hash, err := f.service.hasher.hash(t.Context(), "right", []byte("some salt"), 8, 1)
	expect.Must(t, err)
	f.update(func(tx *store.Tx) { SetPassword(tx, home, f.ana, hash, "") })
	check := func(password, from string) error {
		_, err := f.service.CheckPassword(t.Context(), home, "ana", password, from)
		return err
	}
	for range 10 {
		wantCode(t, check("wrong", "192.0.2.1"), errs.Denied, "do not match")
	}
	wantCode(t, check("right", "192.0.2.1"), errs.Limit, "too many attempts")
	expect.Must(t, check("right", "192.0.2.2"))
}
