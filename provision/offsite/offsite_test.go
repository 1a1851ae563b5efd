package offsite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"dodo/provision/backup"
	"dodo/provision/offsite"
	"dodo/provision/provisiontest"
	"dodo/provision/snapshots"
	"dodo/store"
	"dodo/store/restic/storage"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestTheServerIsBackedUpOnItsScheduleAndComesBack(t *testing.T) {
	t.Parallel()
	expect.Program(t, "restic")
	s, place := provisiontest.StartHome(t), t.TempDir()
	often := offsite.Settings{Every: new(time.Second), VerifyEvery: new(time.Second), Keep: "last=1"}
	_, err := s.Offsite.Add(t.Context(), s.As("admin"), offsite.Add{Name: "disk", Location: place, Settings: often})
	expect.Must(t, err)
	expect.Eventually(t, "it is backed up and verified", func() bool {
		list, err := s.Offsite.Targets(s.As("admin"), "")
		return err == nil && !list[0].Last.IsZero() && !list[0].Verified.IsZero()
	})
	off := offsite.Settings{Every: new(time.Duration), VerifyEvery: new(time.Duration)}
	_, err = s.Offsite.Set(s.As("admin"), "", "disk", off)
	expect.Must(t, err)
	s.Done(s.Offsite.Run(s.As("admin"), offsite.Request{}))
	kept, err := s.Offsite.List(s.As("admin"), offsite.Request{})
	expect.Must(t, err)
	expect.Equal(t, "the backups that are kept", len(kept), 1)

	keys, err := s.Offsite.Keys(s.As("admin"), "", "")
	expect.Must(t, err)
	moved, data := filepath.Join(t.TempDir(), "moved"), t.TempDir()
	expect.Must(t, os.Rename(place, moved))
	from := backup.From{Location: moved, ID: snapshots.Latest, Credentials: storage.Credentials{BackupKey: "other"}}
	_, err = backup.RestoreFrom(t.Context(), from, data)
	expect.Refused(t, err, errs.Denied, "the key does not open the backups")
	from.Credentials.BackupKey = keys[0].Key
	manifest, err := backup.RestoreFrom(t.Context(), from, data)
	expect.Must(t, err)
	expect.Equal(t, "the environments", manifest.Environments, 1)
	restored, err := store.Open(data, "")
	expect.Must(t, err)
	defer func() { _ = restored.Close() }()
	target, _, err := snapshots.Targets.Read(restored, store.Key(snapshots.Server, "disk"))
	expect.Must(t, err)
	expect.Equal(t, "where the restored server looks", target.Location, moved)

	// The old server must not take an empty folder, as of a disk that is not mounted, for a new beginning.
	failed := s.Wait(s.Offsite.Run(s.As("admin"), offsite.Request{}))
	expect.Contains(t, failed.Error, "the backups that it had are gone")
	_, err = s.Offsite.Add(t.Context(), s.As("admin"), offsite.Add{Name: "disk", Location: place})
	expect.Refused(t, err, errs.Damaged, "the backups that it had are gone")
	s.View(func(tx *store.Tx) {
		expect.Equal(t, "the troubles", len(offsite.Troubles(tx, store.Env{}, time.Now())), 1)
	})
}

func TestTargetsThatAreRefused(t *testing.T) {
	t.Parallel()
	expect.Program(t, "restic")
	s, place := provisiontest.StartHome(t), t.TempDir()
	s.NewUserIn("home", "ana", store.Admin)
	add := func(user, env, name, location string, every time.Duration) error {
		_, err := s.Offsite.Add(t.Context(), s.As(user), offsite.Add{
			Env: env, Name: name, Location: location, Settings: offsite.Settings{Every: &every},
			ReadCredentials: func() ([]byte, error) {
				return []byte("AWS_ACCESS_KEY_ID=a\nAWS_SECRET_ACCESS_KEY=b"), nil
			},
		})
		return err
	}
	const closed = "s3:http://127.0.0.1:1/bucket"
	expect.Must(t, add("admin", "", "disk", place, 24*time.Hour))
	expect.Refused(t, add("ana", "home", "a", t.TempDir(), 0), errs.Denied, "only a server admin may add a folder")
	expect.Refused(t, add("ana", "home", "a", closed, 0), errs.Denied, "private address")
	expect.Refused(t, add("ana", "home", "disk", closed, 0), errs.Exists, "the server has a target disk")
	expect.Refused(t, add("ana", "home", "a", closed, time.Minute), errs.Invalid, "1m is too short")
	expect.Refused(t, add("admin", "", "a", place+"/below", 0), errs.Exists, "at that place already")
	expect.Refused(t, add("admin", "", "disk", t.TempDir(), 0), errs.Exists, "the target disk is at")
	expect.Refused(t, add("admin", "", "a", s.Store.Dir()+"/b", 0), errs.Invalid, "within one another")
	expect.Refused(t, add("admin", "home", "a", place+"/server", 0), errs.Denied, "made with another key")
	home := s.Env("home")
	s.View(func(tx *store.Tx) {
		expect.Equal(t, "the targets", len(snapshots.Targets.Keys(tx, "")), 1)
		expect.Equal(t, "the troubles", len(offsite.Troubles(tx, home, time.Now())), 0)
		later := offsite.Troubles(tx, home, time.Now().Add(49*time.Hour))
		expect.Contains(t, fmt.Sprint(later), "The backup of home to disk is overdue")
	})
}
