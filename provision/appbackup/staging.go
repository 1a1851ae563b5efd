package appbackup

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"dodo/apps"
	"dodo/apps/backupfile"
	"dodo/deploy/tenancy"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// StagingFolder holds the staged backups, in the data folder.
const StagingFolder = "incoming"

// stagedLife leaves time to retry a restore that failed.
const stagedLife = 3 * 24 * time.Hour

// Staging keeps backups on their way in. Each waits in the data folder, encrypted, so that it can be checked whole
// and its job can outlive the connection.
type Staging struct{ Store *store.Store }

// OutgoingDir holds the backups that are being written. A start empties it.
func (s *Staging) OutgoingDir() string { return filepath.Join(s.Store.Dir(), "outgoing") }

func (s *Staging) path(name string) string { return filepath.Join(s.Store.Dir(), StagingFolder, name) }

// Add reads and checks a backup for an environment, and returns the name under which it is staged.
func (s *Staging) Add(ctx context.Context, env store.Env, from io.Reader) (string, backupfile.Backup, error) {
	if err := store.MakeFolder(s.path("")); err != nil {
		return "", backupfile.Backup{}, err
	}
	name := rand.Text()
	file, err := os.OpenFile(s.path(name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return "", backupfile.Backup{}, err
	}
	defer func() { _ = file.Close() }() // it has been synced, or is dropped
	backup, err := s.write(ctx, file, env, from)
	if err != nil {
		s.Drop(name)
		return "", backup, err
	}
	return name, backup, nil
}

func (s *Staging) write(
	ctx context.Context, file *os.File, env store.Env, from io.Reader,
) (b backupfile.Backup, err error) {
	quota, err := tenancy.QuotaOf(env.Quota)
	if err != nil {
		return b, err
	}
	v, err := secretfile.Open(s.Store, target.OfEnv(env))
	if err != nil {
		return b, err
	}
	sealed, err := v.Encrypt(LeavingRoom(ctx, file))
	if err != nil {
		return b, err
	}
	limited := &io.LimitedReader{R: from, N: tenancy.Bytes(quota.Storage) + 2*apps.MaxChartSize}
	b, damage := readThrough(io.TeeReader(limited, sealed))
	// A write that failed looks like a damaged backup to its reader, so it comes first.
	if err := sealed.Close(); err != nil {
		return b, err
	}
	if limited.N == 0 {
		return b, errs.Limit.
			Errorf("the backup is larger than the %s of storage that %s may have", quota.Storage, env.Name)
	}
	if damage != nil {
		return b, errs.Invalid.Default(damage)
	}
	if err := file.Sync(); err != nil {
		return b, err
	}
	return b, store.Sync(s.path(""))
}

// readThrough checks all of a backup.
func readThrough(from io.Reader) (backupfile.Backup, error) {
	r, err := backupfile.NewReader(from)
	if err != nil {
		return backupfile.Backup{}, err
	}
	for _, v := range r.Volumes {
		if err := r.CopyVolume(v.Name, tar.NewWriter(io.Discard)); err != nil {
			return r.Backup, err
		}
	}
	return r.Backup, r.Finish()
}

// Open reads a staged backup of a target's.
func (s *Staging) Open(at target.Target, name string) (backup *backupfile.Reader, done func(), err error) {
	v, err := secretfile.Open(s.Store, at)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errs.NotFound.Errorf("dodo no longer has this backup").Hint("run `app restore` again")
	}
	if err != nil {
		return nil, nil, err
	}
	done = func() { _ = file.Close() }
	plain, err := v.Decrypt(file)
	if err != nil {
		done()
		return nil, nil, err
	}
	backup, err = backupfile.NewReader(plain)
	if err != nil {
		done()
		return nil, nil, err
	}
	return backup, done, nil
}

// Renew has a staged backup's life start now.
func (s *Staging) Renew(name string) {
	_ = os.Chtimes(s.path(name), time.Time{}, time.Now()) // if it is gone, its restore says so
}

// Drop leaves a file that it cannot remove to Prune.
func (s *Staging) Drop(name string) {
	if name != "" {
		_ = os.Remove(s.path(name))
	}
}

// Prune deletes the staged backups that are too old to be wanted.
func (s *Staging) Prune() error {
	entries, _ := os.ReadDir(s.path("")) // there may never have been one
	if len(entries) == 0 {
		return nil
	}
	// A restore of all of dodo leaves each app's data here until its cluster is back.
	awaited := map[string]bool{}
	err := s.Store.View(func(tx *store.Tx) error {
		for _, record := range store.Apps.Scan(tx, "") {
			awaited[record.StagedBackup] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	var failures []error
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && !awaited[entry.Name()] && time.Since(info.ModTime()) > stagedLife {
			failures = append(failures, os.Remove(s.path(entry.Name())))
		}
	}
	return errors.Join(failures...)
}
