package backup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/store/util/archive"
)

func TestFailingBackupsBackOff(t *testing.T) {
	plan := Schedule{Every: 24 * time.Hour}
	start := time.Date(2027, time.January, 5, 0, 0, 0, 0, time.UTC)
	latest, tries := start.Add(-plan.Every), state{Failures: 1, Tried: start}
	var hours []float64
	for range 9 {
		next := plan.next(tries.Tried, latest, tries)
		// A restart in between changes nothing, as long as it leaves the usual delay.
		if restarted := plan.next(next.Add(-retryDelay), latest, tries); !restarted.Equal(next) {
			t.Errorf("after a restart, the backup of %v is taken at %v", next, restarted)
		}
		hours, tries = append(hours, next.Sub(start).Hours()), state{Failures: tries.Failures + 1, Tried: next}
	}
	if want := []float64{0.25, 0.75, 1.75, 3.75, 7.75, 15.75, 24, 48, 72}; !slices.Equal(hours, want) {
		t.Errorf("tried after %v hours, want %v", hours, want)
	}

	// A server that is off at midnight still tries once a day, and one whose backup is written waits for the next.
	morning := tries.Tried.Add(32 * time.Hour)
	if got := plan.next(morning, latest, tries); got.Sub(morning) != retryDelay {
		t.Errorf("a missed backup is taken after %v", got.Sub(morning))
	}
	if got := plan.next(start.Add(time.Hour), start, state{}); got.Sub(start) != plan.Every {
		t.Errorf("the backup after a good one is taken after %v", got.Sub(start))
	}
}

func TestATargetNeedsRoomForAnotherBackupLikeTheLast(t *testing.T) {
	folder := archive.Folder{Dir: t.TempDir()}
	last := filepath.Join(folder.Dir, "dodo-20270105T000000Z.age")
	if err := os.WriteFile(last, []byte("small\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := checkRoom(folder); err != nil {
		t.Errorf("after a small one: %v", err)
	}
	if err := os.Truncate(last, 8<<40); err != nil {
		t.Fatal(err)
	}
	if err := checkRoom(folder); err == nil || !strings.Contains(err.Error(), "lacks the 8389120 MiB of free room") {
		t.Errorf("after one of 8 TiB: %v", err)
	}
}
