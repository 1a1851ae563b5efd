package backup_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"

	"dodo/provision"
	"dodo/provision/backup"
	"dodo/provision/provisiontest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAScheduledBackupCanBeRestored(t *testing.T) {
	t.Parallel()
	identity, dir := newIdentity(t), t.TempDir()
	s := provisiontest.Start(t, func(config *provision.Config) {
		config.Backups = backup.Schedule{
			Dir: dir, Every: time.Second, Keep: 100, Recipients: []string{identity.Recipient().String()},
		}
	})
	expect.Eventually(t, "a backup", func() bool {
		status, err := s.Backups.Status()
		if err != nil || status.Problem != "" {
			t.Fatalf("got %+v, %v", status, err)
		}
		return !status.Last.IsZero()
	})
	paths, err := filepath.Glob(filepath.Join(dir, "dodo-*.age"))
	expect.Must(t, err)
	file, err := os.ReadFile(paths[0])
	expect.Must(t, err)
	restore(t, file, []age.Identity{identity})
}

func TestAScheduleThatCouldNeverWorkIsRefused(t *testing.T) {
	expect.Must(t, backup.Schedule{}.Check())
	expect.Must(t, backup.Schedule{Dir: "backups", Every: time.Hour, Keep: 1}.Check())
	for _, schedule := range []backup.Schedule{{Dir: "backups", Keep: 1}, {Dir: "backups", Every: time.Hour}} {
		expect.Refused(t, schedule.Check(), errs.Invalid, "must be positive")
	}
	err := backup.Schedule{Dir: "backups", Every: time.Hour, Keep: 1, Recipients: []string{"ana"}}.Check()
	expect.Refused(t, err, errs.Invalid, "--backup-recipient: ")
}
