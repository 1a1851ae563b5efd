package drift

import (
	"slices"
	"testing"
	"time"
)

// fightOver repairs one claim some times, each as soon as it may, and returns the seconds that each has waited.
func fightOver(t *testing.T, l limiter, now *time.Time, times int) (waits []int) {
	t.Helper()
	for range times {
		wait := l.take("web", *now)
		waits = append(waits, int(wait/time.Second))
		if wait == 0 {
			continue
		}
		// Asking while it waits neither counts nor adds to the wait.
		if left := l.take("web", now.Add(wait-1)); left != 1 {
			t.Fatalf("just before the end of %v, %v are left", wait, left)
		}
		*now = now.Add(wait)
		l.forgetCalm(*now)
		if again := l.take("web", *now); again != 0 {
			t.Fatalf("after %v, it must wait %v more", wait, again)
		}
	}
	return waits
}

func TestFiveRepairsAreFreeAndThenThePausesDouble(t *testing.T) {
	l, now := limiter{}, time.Now()
	want := []int{0, 0, 0, 0, 0, 5, 10, 20, 40, 80, 160, 320, 640, 640, 640}
	if got := fightOver(t, l, &now, len(want)); !slices.Equal(got, want) {
		t.Errorf("the repairs waited %v seconds, want %v", got, want)
	}
	if wait := l.take("db", now); wait != 0 {
		t.Errorf("another app waits %v", wait)
	}
}

func TestAFightIsForgottenAMinuteAfterItsPause(t *testing.T) {
	l, now := limiter{}, time.Now()
	fightOver(t, l, &now, freeRepairs)
	now = now.Add(firstPause + calmAfter)
	l.forgetCalm(now)
	if len(l) != 1 {
		t.Error("it is forgotten too soon")
	}
	now = now.Add(time.Second)
	l.forgetCalm(now)
	if got := fightOver(t, l, &now, 6); !slices.Equal(got, []int{0, 0, 0, 0, 0, 5}) {
		t.Errorf("after a calm, the repairs waited %v seconds", got)
	}
}
