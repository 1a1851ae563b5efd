package snapshots

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"
	"time"

	"dodo/store/restic"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var day = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func snapshotAt(id string, days int, tags ...string) restic.Snapshot {
	return restic.Snapshot{ID: id, Time: day.AddDate(0, 0, days), Tags: append(tags, "owner=us")}
}

func TestWhatExpires(t *testing.T) {
	all := []restic.Snapshot{
		snapshotAt("old-data", 0, "app=a", "backup=0000000a"),
		snapshotAt("old", 0, "app=a", "backup=0000000a", "parts=1", "image=one"),
		snapshotAt("old-image", 0, "app=a", "image=one"),
		snapshotAt("new-data", 1, "app=a", "backup=0000000b"),
		snapshotAt("new", 1, "app=a", "backup=0000000b", "parts=1", "image=two"),
		snapshotAt("new-image", 1, "app=a", "image=two"),
		snapshotAt("cut-off", 2, "app=a", "backup=0000000c"),
		snapshotAt("removed-app", -400, "app=b", "backup=0000000d", "parts=0"),
		snapshotAt("whole", 0, "backup=0000000e", "parts=0"),
		snapshotAt("partial", 1, "backup=0000000f", "parts=0", "partial=yes"),
		snapshotAt("another-server's", 9, "owner=them", "app=a", "backup=00000010", "parts=0"),
		{ID: "by-hand", Time: day.AddDate(-1, 0, 0)},
	}
	expired := func(ofServer ...Backup) string {
		var ids []string
		for _, s := range (Keep{"last": 1}).expired(all, "us", ofServer) {
			ids = append(ids, s.ID)
		}
		return fmt.Sprint(ids)
	}
	expect.Equal(t, "what expires", expired(), "[old old-data old-image cut-off]")
	expect.Equal(t, "with a server's backup that names the old", expired(Backup{Time: day.Add(time.Hour)}), "[cut-off]")
}

// Users know these rules from restic, so restic itself is the judge.
func TestKeepAgreesWithRestic(t *testing.T) {
	expect.Program(t, "restic")
	dir, random := t.TempDir(), rand.New(rand.NewPCG(20, 20))
	run := func(args ...string) []byte {
		cmd := exec.Command("restic", append([]string{"--no-cache", "--repo", dir, "--json"}, args...)...)
		cmd.Env = []string{"RESTIC_PASSWORD=key", "TZ=UTC"}
		out, err := cmd.Output()
		expect.Must(t, err)
		return out
	}
	run("init")
	var backups []Backup
	for at := day; len(backups) < 8; {
		at = at.Add(time.Duration(1+random.IntN(5<<(len(backups)%4*2))) * time.Hour)
		backups = append(backups, Backup{ID: at.Format(time.DateTime), Time: at})
		run("backup", "--time", at.Format(time.DateTime), dir+"/config")
	}
	for _, keep := range []Keep{{"last": 1, "weekly": 2}, {"daily": 4, "monthly": 1}} {
		args := []string{"forget", "--dry-run", "--no-lock"}
		for rule, count := range keep {
			args = append(args, fmt.Sprintf("--keep-%s=%d", rule, count))
		}
		var groups []struct{ Keep []restic.Snapshot }
		expect.Must(t, json.Unmarshal(run(args...), &groups))
		var want []string
		for _, s := range slices.Backward(groups[0].Keep) {
			want = append(want, s.Time.UTC().Format(time.DateTime))
		}
		expect.Equal(t, keep.String(), fmt.Sprint(slices.Sorted(maps.Keys(keep.kept(backups)))), fmt.Sprint(want))
	}
}

func TestParseKeep(t *testing.T) {
	keep, err := ParseKeep("weekly=4, daily=7")
	expect.Must(t, err)
	expect.Equal(t, "the rules", keep.String(), "daily=7,weekly=4")
	for _, typed := range []string{"", "7", "daily=0", "dayly=7", "daily=7,daily=8", "daily=1001"} {
		_, err := ParseKeep(typed)
		expect.Refused(t, err, errs.Invalid, "does not say what to keep")
	}
}
