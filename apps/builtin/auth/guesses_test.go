package auth

import (
	"errors"
	"fmt"
	"testing"

	"dodo/store"
	"dodo/store/util/expect"
)

func TestGuessesAreLimitedInEachEnvironment(t *testing.T) {
	same := func(s string) func(int) string { return func(int) string { return s } }
	numbered := func(format string) func(int) string { return func(i int) string { return fmt.Sprintf(format, i) } }
	for _, limit := range []struct {
		what       string
		name, from func(int) string
		allowed    int
	}{
		{"one name from one address", same("ana"), same("192.0.2.1"), 10},
		{"one name from one IPv6 network", same("ana"), numbered("2001:db8::%x"), 10},
		{"one name from anywhere", same("ana"), numbered("192.0.2.%d"), 50},
		{"any name from one address", numbered("name%d"), same("192.0.2.1"), 100},
	} {
		var g guesses
		// The first environment's guesses must leave the second all of its own.
		for _, env := range []store.Env{home, {ID: "w1", Name: "work"}} {
			for i := range limit.allowed {
				if _, err := g.spend(passwordLimits(env, limit.name(i), limit.from(i))); err != nil {
					t.Fatalf("%s in %s: guess %d: %v", limit.what, env.Name, i+1, err)
				}
			}
			_, err := g.spend(passwordLimits(env, limit.name(limit.allowed), limit.from(limit.allowed)))
			if !errors.Is(err, ErrTooMany) {
				t.Errorf("%s in %s: one guess too many gave %v", limit.what, env.Name, err)
			}
		}
	}
}

func TestARightPasswordCostsNoGuess(t *testing.T) {
	var g guesses
	for range 200 {
		refund, err := g.spend(passwordLimits(home, "ana", "192.0.2.1"))
		expect.Must(t, err)
		refund()
	}
}
