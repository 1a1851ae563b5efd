package provision

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"
	"golang.org/x/sys/unix"

	"dodo/apps"
	"dodo/deploy/tenancy"
	"dodo/provision/task"
	"dodo/store"
)

// A spool is a backup on its way in. It waits in the data folder, encrypted,
// so that it can be checked whole and its job can outlive the connection.

const spoolFolder = "incoming"

// spoolLife leaves time to retry a restore that failed.
const spoolLife = 3 * 24 * time.Hour

// spareRoom is what spools leave free for the database and the repositories.
const spareRoom = 512 << 20

// sparing writes to a file for as long as its disk has room to spare, and ctx lasts.
type sparing struct {
	ctx   context.Context
	file  *os.File
	spare uint64
}

func (w sparing) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	if !hasRoom(w.file.Name(), w.spare) {
		return 0, errNoRoom
	}
	return w.file.Write(p)
}

// hasRoom reports whether the disk of a path has that many bytes free. If it cannot be asked, a write will tell.
func hasRoom(path string, need uint64) bool {
	var disk unix.Statfs_t
	return unix.Statfs(path, &disk) != nil || disk.Bavail*uint64(disk.Bsize) >= need
}

var errNoRoom = errors.New("the server's disk has no room for this backup; ask a server admin to free some")

func (s *Service) spoolPath(name string) string {
	return filepath.Join(s.store.Dir(), spoolFolder, name)
}

func (s *Service) spool(env store.Env, from io.Reader) (name string, backup apps.Backup, err error) {
	v, err := s.vault(env)
	if err != nil {
		return "", backup, err
	}
	quota, err := tenancy.QuotaOf(env.Quota)
	name = rand.Text()
	if err = errors.Join(err, os.MkdirAll(s.spoolPath(""), 0o700)); err != nil {
		return "", backup, err
	}
	file, err := os.OpenFile(s.spoolPath(name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return "", backup, err
	}
	sealed, err := age.Encrypt(sparing{s.life, file, spareRoom}, v.identity.Recipient())
	if err == nil {
		limited := &io.LimitedReader{R: from, N: tenancy.Bytes(quota.Storage) + 2*apps.MaxChartSize}
		if backup, err = checkBackup(io.TeeReader(limited, sealed)); limited.N == 0 {
			err = fmt.Errorf("the backup is larger than the %s of storage that %s may have", quota.Storage, env.Name)
		}
		// A write that failed looks like a damaged backup to its reader.
		err = cmp.Or(sealed.Close(), err, file.Sync(), store.Sync(s.spoolPath("")))
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		s.dropSpool(name)
	}
	return name, backup, err
}

func checkBackup(from io.Reader) (apps.Backup, error) {
	r, err := apps.NewBackupReader(from)
	if err != nil {
		return apps.Backup{}, err
	}
	for _, v := range r.Volumes {
		if err := r.CopyVolume(v.Name, tar.NewWriter(io.Discard)); err != nil {
			return r.Backup, err
		}
	}
	return r.Backup, r.Finish()
}

func (s *Service) openSpool(env store.Env, name string) (backup *apps.BackupReader, done func(), err error) {
	v, err := s.vault(env)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(s.spoolPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errors.New("dodo no longer has this backup; run `app restore` again")
	} else if err != nil {
		return nil, nil, err
	}
	done = func() { _ = file.Close() }
	plain, err := age.Decrypt(file, v.identity)
	if err == nil {
		backup, err = apps.NewBackupReader(plain)
	}
	if err != nil {
		done()
	}
	return backup, done, err
}

// dropSpool leaves a file that it cannot remove to pruneSpools.
func (s *Service) dropSpool(name string) {
	if name != "" {
		_ = os.Remove(s.spoolPath(name))
	}
}

func (s *Service) dropSpoolsOf(job task.Job) {
	for t := range job.All() {
		if args, ok := restoreStep.Args(t); ok && t.State == task.Done {
			s.dropSpool(args.Spool)
		}
	}
}

func (s *Service) pruneSpools() (err error) {
	entries, _ := os.ReadDir(s.spoolPath("")) // there may never have been one
	// A restore of all of dodo leaves each app's data here until its cluster is back.
	awaited := map[string]bool{}
	if len(entries) > 0 {
		if err := s.store.View(func(tx *store.Tx) error {
			for _, record := range store.Apps.Scan(tx, "") {
				awaited[record.StagedBackup] = true
			}
			return nil
		}); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if info, gone := entry.Info(); gone == nil && !awaited[entry.Name()] && time.Since(info.ModTime()) > spoolLife {
			err = errors.Join(err, os.Remove(s.spoolPath(entry.Name())))
		}
	}
	return err
}
