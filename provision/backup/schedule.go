package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"filippo.io/age"

	"dodo/provision/appbackup"
	"dodo/provision/audit"
	"dodo/provision/background"
	"dodo/store"
	"dodo/store/util/archive"
	"dodo/store/util/errs"
)

// retryDelay passes before a backup that was missed or has failed. It doubles with each failure.
const retryDelay = 15 * time.Minute

// Schedule says where and how often dodo backs itself up, with the apps' data. With no Dir it does not.
type Schedule struct {
	Dir   string
	Every time.Duration
	Keep  int
	// Recipients, if there are none, are the server admins' keys.
	Recipients []string
}

// Check refuses a schedule that could never work.
func (p Schedule) Check() error {
	if p.Dir == "" {
		return nil
	}
	if p.Every < time.Second || p.Keep < 1 {
		return errs.Invalid.Errorf("--backup-every and --backup-keep must be positive, such as 24h and 7")
	}
	if _, err := parseRecipients(p.Recipients); err != nil {
		return fmt.Errorf("--backup-recipient: %w", err)
	}
	return nil
}

func (p Schedule) folder(now state) archive.Folder {
	return archive.Folder{Dir: p.Dir, Series: now.Series}
}

// next returns when to take a backup: at each multiple of the period, counted from midnight UTC, and sooner if the one
// that is due has not been written. The failures are counted in the store, so that a restart does not begin anew.
func (p Schedule) next(now, latest time.Time, tries state) time.Time {
	due := now.Truncate(p.Every)
	wait := due.Add(p.Every).Sub(now)
	if !latest.Before(due.Truncate(time.Second)) {
		return now.Add(wait)
	}
	pause := retryDelay
	for i := 1; i < tries.Failures && pause < p.Every; i++ {
		pause = min(2*pause, p.Every)
	}
	return now.Add(min(wait, max(retryDelay, tries.Tried.Add(pause).Sub(now))))
}

// KeepSchedule takes the scheduled backups, until ctx ends.
func (s *Service) KeepSchedule(ctx context.Context) {
	for {
		status, err := s.Status()
		background.LogError(ctx, err)
		if !background.Sleep(ctx, time.Until(status.Next)) {
			return
		}
		background.LogError(ctx, s.tryScheduled(ctx))
	}
}

// tryScheduled takes a scheduled backup, and records how that went.
func (s *Service) tryScheduled(ctx context.Context) error {
	// It counts as failed until it is written, as it may be what ends the process.
	var folder archive.Folder
	err := s.editState(func(_ *store.Tx, now *state) {
		now.Series, now.Failures, now.Tried = cmp.Or(now.Series, rand.Text()), now.Failures+1, time.Now()
		folder = s.Schedule.folder(*now)
	})
	if err != nil {
		return err
	}
	path, m, problem := s.takeScheduled(ctx, folder)
	if ctx.Err() != nil {
		return nil
	}
	written := problem == nil
	if written {
		problem = folder.Prune(s.Schedule.Keep)
		slog.Info("wrote a backup", "file", path, "environments", m.Environments, "appsWithData", len(m.Data))
	}
	if written && m.Partial {
		problem = errors.Join(fmt.Errorf("%s lacks %s", path, lacking(m)), problem)
	}
	err = s.editState(func(tx *store.Tx, now *state) {
		now.Tried = time.Now()
		if written {
			now.Failures, now.ManualLacks = 0, ""
		}
		store.Settings.Delete(tx, problemSetting)
		if problem != nil {
			store.Settings.Put(tx, problemSetting, problem.Error())
		}
	})
	if problem != nil {
		slog.Error("the scheduled backup went wrong", "error", problem)
	}
	return err
}

func (s *Service) scheduledRecipients() (list []age.Recipient, err error) {
	if len(s.Schedule.Recipients) > 0 {
		return parseRecipients(s.Schedule.Recipients)
	}
	err = s.Store.View(func(tx *store.Tx) error {
		for _, key := range store.Keys.Scan(tx, "") {
			user, _ := store.Users.Get(tx, key.User)
			if r, unfit := archive.Recipient(key.Public); user.Admin && unfit == nil {
				list = append(list, r)
			}
		}
		if len(list) == 0 {
			return errs.Invalid.Errorf("no server admin has an Ed25519 or RSA key to encrypt to").
				Hint("set --backup-recipient")
		}
		return nil
	})
	return list, err
}

// takeScheduled pauses no app until it has seen that the backup can be written.
func (s *Service) takeScheduled(
	ctx context.Context, folder archive.Folder,
) (path string, m archive.Manifest, err error) {
	recipients, err := s.scheduledRecipients()
	if err != nil {
		return "", m, err
	}
	file, err := folder.Begin()
	if err != nil {
		return "", m, err
	}
	defer func() {
		// Once it is finished, there is nothing left to close or remove.
		_ = file.Close()
		_ = os.Remove(file.Name())
	}()
	if err := checkRoom(folder); err != nil {
		return "", m, err
	}
	opts := Options{
		WithData: true, Wait: min(DefaultWait, s.Schedule.Every), Progress: func(string) {}, series: folder.Series,
	}
	m, err = s.writeArchive(ctx, audit.SystemUser, appbackup.LeavingRoom(ctx, file), recipients, opts)
	if err != nil {
		return "", m, err
	}
	path, err = folder.Finish(file, m)
	return path, m, err
}

// checkRoom expects a backup to be as large as the one before.
func checkRoom(folder archive.Folder) error {
	need := folder.Summary().LatestSize + store.SpareRoom
	if store.HasRoom(folder.Dir, uint64(need)) {
		return nil
	}
	return errs.DiskFull.Errorf("%s lacks the %d MiB of free room that the next backup needs", folder.Dir, need>>20).
		Hint("free some, as by moving old backups away")
}
