package provision

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"filippo.io/age"

	"dodo/store"
	"dodo/store/util/archive"
)

// Schedule says where and how often dodo backs itself up, with the apps' data. With no Dir it does not.
type Schedule struct {
	Dir   string
	Every time.Duration
	Keep  int
	// Recipients, if there are none, are the server admins' keys.
	Recipients []string
}

// backupDelay passes before a backup that was missed or has failed. It doubles with each failure.
const backupDelay = 15 * time.Minute

// Check refuses a schedule that could never work.
func (p Schedule) Check() error {
	if p.Dir == "" {
		return nil
	}
	if p.Every < time.Second || p.Keep < 1 {
		return errors.New("--backup-every and --backup-keep must be positive, such as 24h and 7")
	}
	if _, err := parseRecipients(p.Recipients); err != nil {
		return fmt.Errorf("--backup-recipient: %w", err)
	}
	return nil
}

func (p Schedule) folder(state backupState) archive.Folder {
	return archive.Folder{Dir: p.Dir, Series: state.Series}
}

// next returns when to take a backup: at each multiple of the period, counted
// from midnight UTC, and sooner if the one that is due has not been written.
func (p Schedule) next(now, latest time.Time, state backupState) time.Time {
	due := now.Truncate(p.Every)
	wait := due.Add(p.Every).Sub(now)
	if !latest.Before(due.Truncate(time.Second)) {
		return now.Add(wait)
	}
	backoff := backupDelay
	for i := 1; i < state.Failures && backoff < p.Every; i++ {
		backoff = min(2*backoff, p.Every)
	}
	return now.Add(min(wait, max(backupDelay, state.Tried.Add(backoff).Sub(now))))
}

func (s *Service) keepBackups() {
	plan := s.config.Backups
	for {
		state, err := readBackupState(s.store)
		s.complain(err)
		select {
		case <-time.After(time.Until(plan.next(time.Now(), plan.folder(state).Summary().Latest, state))):
		case <-s.life.Done():
			return
		}
		s.complain(s.tryBackup(plan))
	}
}

// tryBackup takes a scheduled backup, and records how that went.
func (s *Service) tryBackup(plan Schedule) error {
	// It counts as failed until it is written, as it may be what ends the process.
	var folder archive.Folder
	err := editBackupState(s.store, func(_ *store.Tx, state *backupState) {
		state.Series, state.Failures, state.Tried = cmp.Or(state.Series, rand.Text()), state.Failures+1, time.Now()
		folder = plan.folder(*state)
	})
	if err != nil {
		return err
	}
	path, m, problem := s.takeBackup(plan, folder)
	if s.life.Err() != nil {
		return nil
	}
	written := problem == nil
	if written {
		problem = folder.Prune(plan.Keep)
		slog.Info("wrote a backup", "file", path, "environments", m.Environments, "appsWithData", len(m.Data))
	}
	if written && m.Partial {
		problem = errors.Join(fmt.Errorf("%s lacks %s", path, lacking(m)), problem)
	}
	err = editBackupState(s.store, func(tx *store.Tx, state *backupState) {
		state.Tried = time.Now()
		if written {
			state.Failures, state.ManualLacks = 0, ""
		}
		store.Settings.Delete(tx, backupProblem)
		if problem != nil {
			store.Settings.Put(tx, backupProblem, problem.Error())
		}
	})
	if problem != nil {
		slog.Error("the scheduled backup went wrong", "error", problem)
	}
	return err
}

func (s *Service) backupRecipients(plan Schedule) (list []age.Recipient, err error) {
	if len(plan.Recipients) > 0 {
		return parseRecipients(plan.Recipients)
	}
	err = s.store.View(func(tx *store.Tx) error {
		for _, key := range store.Keys.Scan(tx, "") {
			user, _ := store.Users.Get(tx, key.User)
			if r, unfit := archive.Recipient(key.Public); user.Admin && unfit == nil {
				list = append(list, r)
			}
		}
		return nil
	})
	if len(list) == 0 {
		err = cmp.Or(err, errors.New("no server admin has an Ed25519 or RSA key to encrypt to; set --backup-recipient"))
	}
	return list, err
}

// takeBackup pauses no app until it has seen that the backup can be written.
func (s *Service) takeBackup(plan Schedule, folder archive.Folder) (path string, m Manifest, err error) {
	recipients, err := s.backupRecipients(plan)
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
	if err := checkBackupRoom(folder); err != nil {
		return "", m, err
	}
	opts := BackupOptions{WithData: true, Wait: min(DefaultBackupWait, plan.Every), Progress: func(string) {}}
	opts.series = folder.Series
	m, err = s.writeArchive(s.life, systemUser, sparing{s.life, file, spareRoom}, recipients, opts)
	if err != nil {
		return "", m, err
	}
	path, err = folder.Finish(file, m)
	return path, m, err
}

// checkBackupRoom expects a backup to be as large as the one before.
func checkBackupRoom(folder archive.Folder) error {
	if need := folder.Summary().LatestSize + spareRoom; !hasRoom(folder.Dir, uint64(need)) {
		return fmt.Errorf("%s lacks the %d MiB of free room that the next backup needs; "+
			"free some, as by moving old backups away", folder.Dir, need>>20)
	}
	return nil
}
