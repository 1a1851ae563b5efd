package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const notes Table[string] = "notes"

// filled returns an open store with branch, leaf and overflow pages. The caller closes it.
func filled(t *testing.T) (s *Store, path string) {
	t.Helper()
	s, err := Open(t.TempDir(), "")
	expect.Must(t, err)
	expect.Must(t, s.Update(func(tx *Tx) error {
		for i := range 100 {
			notes.Put(tx, Serial(uint64(i)), strings.Repeat("n", 100))
		}
		notes.Put(tx, "long", strings.Repeat("n", 3*os.Getpagesize()))
		return nil
	}))
	return s, filepath.Join(s.Dir(), FileName)
}

func readNotes(s *Store) (n int, err error) {
	err = s.View(func(tx *Tx) error {
		n = len(notes.List(tx, ""))
		return nil
	})
	return n, err
}

func wantDamage(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "dodo restore") {
		t.Errorf("%s: got %v, want damage and the way to restore", what, err)
	}
	if report := errs.ReportOf(err); report.Code != errs.Damaged || !strings.Contains(report.Hint, "dodo restore") {
		t.Errorf("%s: reported as %+v", what, report)
	}
}

func zeroPage(t *testing.T, path string, page int) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	expect.Must(t, err)
	_, err = f.WriteAt(make([]byte, os.Getpagesize()), int64(page*os.Getpagesize()))
	expect.Must(t, errors.Join(err, f.Close()))
}

func TestALostStoreIsNotMadeAnew(t *testing.T) {
	for name, lose := range map[string]func(path string) error{
		"deleted": os.Remove,
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"blank": func(path string) error {
			expect.Must(t, os.Remove(path))
			db, err := bolt.Open(path, 0o600, nil)
			expect.Must(t, err)
			return db.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, path := filled(t)
			expect.Must(t, s.Close())
			expect.Must(t, os.MkdirAll(filepath.Join(s.Dir(), ReposFolder, "infra.git"), 0o700))
			expect.Must(t, lose(path))
			// The refusal must leave nothing that lets the next start through.
			for range 2 {
				refused(t, s.Dir(), "", "is missing or empty, but the repositories of a server are beside it")
			}
		})
	}
}

func TestHalfARestoreIsNoNewServer(t *testing.T) {
	dir := t.TempDir()
	expect.Must(t, MakeFolder(filepath.Join(dir, RestoringFolder, ReposFolder)))
	_, err := Open(dir, "")
	expect.Refused(t, err, errs.Damaged, "was cut off", "run `dodo restore` again")
	expect.Equal(t, "a store was made", Exists(dir), false)
}

func TestAFirstStartThatWasCutOffStartsAgain(t *testing.T) {
	for name, content := range map[string]string{
		FileName:          "",
		FileName + ".new": "half a page",
		MasterKeyName:     strings.Repeat("ab", 32),
	} {
		dir := t.TempDir()
		expect.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		expect.Must(t, open(t, dir, "").Check())
	}
}

// Whichever page is hit, the store is refused or has all its records.
func TestDamageIsFoundAtTheStart(t *testing.T) {
	s, path := filled(t)
	var pages int
	expect.Must(t, s.View(func(tx *Tx) error {
		pages = int(tx.bolt.Size()) / os.Getpagesize()
		return nil
	}))
	expect.Must(t, s.Close())
	whole, err := os.ReadFile(path)
	expect.Must(t, err)
	whole = whole[:pages*os.Getpagesize()]

	for length := 100; length < len(whole); length += os.Getpagesize() {
		expect.Must(t, os.WriteFile(path, whole[:length], 0o600))
		_, err := Open(s.Dir(), "")
		wantDamage(t, fmt.Sprint("cut at ", length), err)
	}
	found := 0
	// The first two pages stand in for each other.
	for page := 2; page < pages; page++ {
		expect.Must(t, os.WriteFile(path, whole, 0o600))
		zeroPage(t, path, page)
		again, err := Open(s.Dir(), "")
		if err != nil {
			wantDamage(t, fmt.Sprint("page ", page), err)
			found++
			continue
		}
		if n, err := readNotes(again); n != 101 || err != nil {
			t.Errorf("without page %d the store opens, with %d records: %v", page, n, err)
		}
		expect.Must(t, again.Close())
	}
	if found < pages/2 {
		t.Errorf("only %d of %d pages were missed", found, pages)
	}
}

func TestDamageToAnOpenStoreIsAnError(t *testing.T) {
	for name, damage := range map[string]func(s *Store, path string){
		"cut short": func(_ *Store, path string) { expect.Must(t, os.Truncate(path, int64(4*os.Getpagesize()))) },
		"emptied":   func(_ *Store, path string) { expect.Must(t, os.Truncate(path, 0)) },
		"zeroed page": func(s *Store, path string) {
			expect.Must(t, s.View(func(tx *Tx) error {
				zeroPage(t, path, int(tx.bolt.Bucket([]byte(notes)).Root()))
				return nil
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, path := filled(t)
			damage(s, path)
			// A lock that the first round leaves held would stop the second.
			for range 2 {
				_, viewErr := readNotes(s)
				wantDamage(t, "View", viewErr)
				wantDamage(t, "Update", s.Update(func(tx *Tx) error {
					notes.Put(tx, "new", "n")
					return nil
				}))
				wantDamage(t, "Check", s.Check())
				err := s.View(func(tx *Tx) error { return tx.CopyTo(filepath.Join(t.TempDir(), "copy")) })
				wantDamage(t, "CopyTo", err)
			}
			if err := s.Close(); err != nil {
				wantDamage(t, "Close", err)
			}
		})
	}
}

func TestACallersPanicIsNoDamage(t *testing.T) {
	s := open(t, t.TempDir(), "")
	defer func() {
		if p := recover(); p != "a bug" {
			t.Errorf("recovered %v", p)
		}
		expect.Must(t, s.Update(func(*Tx) error { return nil }))
	}()
	t.Errorf("Update returned %v", s.Update(func(*Tx) error { panic("a bug") }))
}
