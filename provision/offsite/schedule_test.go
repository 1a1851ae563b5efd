package offsite

import (
	"testing"
	"time"

	"dodo/provision/snapshots"
	"dodo/store/util/expect"
)

func TestNextBackup(t *testing.T) {
	at := func(hour, minute int) time.Time { return time.Date(2026, 3, 2, hour, minute, 0, 0, time.UTC) }
	target := snapshots.Target{Every: 6 * time.Hour, Created: at(1, 0)}
	for name, c := range map[string]struct {
		record    snapshots.Record
		now, want time.Time
	}{
		"a new target":        {snapshots.Record{}, at(2, 0), at(6, 0)},
		"one that was missed": {snapshots.Record{Good: at(6, 0)}, at(15, 0), at(12, 0)},
		"one that was taken":  {snapshots.Record{Good: at(12, 0)}, at(15, 0), at(18, 0)},
		"after a failure":     {snapshots.Record{Failures: 1, Tried: at(6, 5)}, at(6, 6), at(6, 20)},
		"after three":         {snapshots.Record{Failures: 3, Tried: at(7, 0)}, at(7, 1), at(8, 0)},
		"after many":          {snapshots.Record{Failures: 99, Tried: at(7, 0)}, at(7, 1), at(12, 0)},
		"in the next period":  {snapshots.Record{Failures: 99, Tried: at(7, 0)}, at(12, 1), at(12, 0)},
	} {
		expect.Equal(t, name, nextBackup(target, c.record, c.now), c.want)
	}
	expect.Equal(t, "with no schedule", nextBackup(snapshots.Target{}, snapshots.Record{}, at(1, 0)), time.Time{})
}
