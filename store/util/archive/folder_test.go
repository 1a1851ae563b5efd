package archive

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"filippo.io/age"
)

var (
	whole   = Manifest{}
	partial = Manifest{Partial: true}
	harmed  = Manifest{Partial: true, Damaged: map[string]string{"the repository of home": "it is gone"}}
)

// save writes a backup of a day in January, and returns its name. A folder with no series writes as older dodos do.
func save(t *testing.T, f Folder, day int, m Manifest) string {
	t.Helper()
	identity, err := age.GenerateHybridIdentity()
	if err != nil {
		t.Fatal(err)
	}
	recipients := []age.Recipient{identity.Recipient(), identity.Recipient()}
	if f.Series != "" {
		recipients = InSeries(recipients, f.Series, m)
	}
	file, err := f.Begin()
	if err != nil {
		t.Fatal(err)
	}
	m.Created = time.Date(2026, time.January, day, 0, 0, 0, 0, time.UTC)
	if err := Write(file, recipients, m, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	path, err := f.Finish(file, m)
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Base(path)
}

func pruneLeaves(t *testing.T, f Folder, keep int, want ...string) {
	t.Helper()
	if err := f.Prune(keep); err != nil {
		t.Fatal(err)
	}
	entries, err := os.ReadDir(f.Dir)
	if err != nil {
		t.Fatal(err)
	}
	var left []string
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	slices.Sort(want)
	if !slices.Equal(left, want) {
		t.Errorf("left %v, want %v", left, want)
	}
}

func TestWorseBackupsPushOutNoBetterOne(t *testing.T) {
	f := Folder{t.TempDir(), "A"}
	var names []string
	manifests := []Manifest{whole, partial, harmed, whole, whole, partial, partial, partial, harmed, harmed, harmed}
	for i, m := range manifests {
		names = append(names, save(t, f, i+1, m))
	}
	pruneLeaves(t, f, 2, names[3], names[4], names[6], names[7], names[9], names[10])
	if s := f.Summary(); s.Whole.Day() != 5 || s.Latest.Day() != 11 || s.LatestSize == 0 || s.Others != 0 {
		t.Errorf("got %+v", s)
	}
}

func TestOnlyAServersOwnBackupsArePruned(t *testing.T) {
	dir := t.TempDir()
	ours, theirs, older := Folder{dir, "A"}, Folder{dir, "B"}, Folder{Dir: dir}
	kept := []string{save(t, older, 1, whole), save(t, theirs, 2, whole), "dodo-20250101T000000Z.age", "notes.txt"}
	for _, name := range kept[2:] {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("no archive"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	pruneLeaves(t, older, 1, kept...)
	if s := ours.Summary(); s.Whole.Day() != 1 {
		t.Errorf("before its first own backup, got %+v", s)
	}

	save(t, ours, 3, whole)
	kept = append(kept, save(t, theirs, 4, whole), save(t, ours, 4, whole), save(t, older, 5, whole))
	if kept[4] != "dodo-20260104T000000Z.age" || kept[5] != "dodo-20260104T000001Z.age" {
		t.Errorf("two backups of one second are named %v", kept[4:6])
	}
	pruneLeaves(t, ours, 1, kept...)
	if s := ours.Summary(); s.Latest.Day() != 4 || s.Others != 5 {
		t.Errorf("got %+v", s)
	}
}

func TestANameThatWasOnlyClaimedIsNoBackup(t *testing.T) {
	f := Folder{Dir: t.TempDir(), Series: "ours"}
	if err := os.WriteFile(filepath.Join(f.Dir, "dodo-20260101T000000Z.age"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if held := f.Summary(); held != (Summary{}) {
		t.Errorf("the folder holds %+v", held)
	}
}
