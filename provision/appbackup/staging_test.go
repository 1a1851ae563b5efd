package appbackup

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"dodo/apps"
	"dodo/apps/backupfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAStagedBackupLeavesRoom(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "staged"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for spare, want := range map[uint64]error{1: nil, math.MaxUint64: ErrNoRoom} {
		if _, err := io.WriteString(sparingWriter{t.Context(), file, spare}, "data"); !errors.Is(err, want) {
			t.Errorf("with %d to spare: got %v, want %v", spare, err, want)
		}
	}
}

var home = store.Env{ID: "id-home", Name: "home"}

func newStaging(t *testing.T) *Staging {
	t.Helper()
	t.Parallel()
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, st.Close()) })
	return &Staging{Store: st}
}

// archiveOf returns a backup whose one volume has one file.
func archiveOf(t *testing.T, content []byte) []byte {
	t.Helper()
	var archive bytes.Buffer
	w, err := backupfile.NewWriter(&archive, backupfile.Backup{
		App: "db", File: []byte("source: hello\n"), Chart: []byte("chart"),
		Volumes: []backupfile.Volume{{Name: "data", Size: "1Gi"}},
	})
	expect.Must(t, err)
	header := &tar.Header{Name: "file", Typeflag: tar.TypeReg, Mode: 0o600, Size: int64(len(content))}
	expect.Must(t, w.Add("data", header, bytes.NewReader(content)))
	expect.Must(t, w.Finish())
	return archive.Bytes()
}

func (s *Staging) stage(t *testing.T) string {
	t.Helper()
	name, _, err := s.Add(t.Context(), home, bytes.NewReader(archiveOf(t, []byte("the data"))))
	expect.Must(t, err)
	return name
}

func (s *Staging) has(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

func TestAStagedBackupOpensOnlyInItsEnvironment(t *testing.T) {
	s := newStaging(t)
	name := s.stage(t)
	backup, done, err := s.Open(target.OfEnv(home), name)
	expect.Must(t, err)
	defer done()
	var volume bytes.Buffer
	expect.Must(t, backup.CopyVolume("data", tar.NewWriter(&volume)))
	if backup.App != "db" || !strings.Contains(volume.String(), "the data") {
		t.Errorf("got %+v", backup.Backup)
	}

	_, _, err = s.Open(target.OfEnv(store.Env{ID: "a later home", Name: "home"}), name)
	if !errors.As(err, new(*age.NoIdentityMatchError)) {
		t.Errorf("in another environment: got %v", err)
	}
	s.Drop(name)
	_, _, err = s.Open(target.OfEnv(home), name)
	expect.Refused(t, err, errs.NotFound, "dodo no longer has this backup")
}

func TestABackupThatIsCutOffOrTooLargeIsNotStaged(t *testing.T) {
	s := newStaging(t)
	archive := archiveOf(t, []byte("the data"))
	_, _, err := s.Add(t.Context(), home, bytes.NewReader(archive[:len(archive)/2]))
	expect.Refused(t, err, errs.Damaged, "the backup is damaged or cut off")

	small := home
	small.Quota.Storage = "1Ki"
	large := make([]byte, 2*apps.MaxChartSize+2<<10)
	_, _ = rand.Read(large)
	_, _, err = s.Add(t.Context(), small, bytes.NewReader(archiveOf(t, large)))
	expect.Refused(t, err, errs.Limit, "the backup is larger than the 1Ki of storage that home may have")

	if left, _ := os.ReadDir(s.path("")); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestOnlyAnOldBackupThatNoAppAwaitsIsPruned(t *testing.T) {
	s := newStaging(t)
	fresh, old, awaited, renewed := s.stage(t), s.stage(t), s.stage(t), s.stage(t)
	for _, name := range []string{old, awaited, renewed} {
		expect.Must(t, os.Chtimes(s.path(name), time.Time{}, time.Now().Add(-stagedLife-time.Minute)))
	}
	s.Renew(renewed)
	expect.Must(t, s.Store.Update(func(tx *store.Tx) error {
		store.Apps.Put(tx, store.Key("home", "db"), store.App{StagedBackup: awaited})
		return nil
	}))
	expect.Must(t, s.Prune())
	if !s.has(fresh) || s.has(old) || !s.has(awaited) || !s.has(renewed) {
		t.Errorf("fresh %t, old %t, awaited %t, renewed %t", s.has(fresh), s.has(old), s.has(awaited), s.has(renewed))
	}
}
