package provision

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/archive"
)

// Manifest says what a backup of all of dodo holds, and what it leaves out.
type Manifest = archive.Manifest

// BackupOptions say who can read a backup, and whether it has the apps' volumes.
type BackupOptions struct {
	Recipients []string
	WithData   bool
	// Wait is how long, in all, to wait for apps that are busy with other jobs.
	Wait time.Duration
	// Progress is told of each app that is waited for or paused.
	Progress func(note string)
	// series is that of a scheduled backup.
	series string
}

// DefaultBackupWait outlasts a usual update, and does not wait out one that is stuck.
const DefaultBackupWait = 2 * time.Minute

// Backup writes all of dodo's state to w, while it goes on working.
func (a *Actor) Backup(ctx context.Context, w io.Writer, opts BackupOptions) (m Manifest, err error) {
	if err := a.store.View(a.needAdmin); err != nil {
		return m, err
	}
	recipients, err := parseRecipients(opts.Recipients)
	if len(opts.Recipients) == 0 {
		if recipients, err = parseRecipients([]string{a.key.Public}); err != nil {
			return m, errors.New("a backup can be encrypted only to an Ed25519 or RSA key, and yours is neither; name another with --recipient, such as one from age-keygen")
		}
	}
	if err == nil {
		err = a.auditOnly()
	}
	if err != nil {
		return m, err
	}
	m, err = a.writeArchive(ctx, a.user.Name, impatientWriter{ctx, w}, recipients, opts)
	if err != nil {
		return m, err
	}
	// The backup is good even if a full disk keeps the doctor from hearing of it.
	a.complain(editBackupState(a.store, func(_ *store.Tx, state *backupState) { state.ManualLacks = lacking(m) }))
	return m, nil
}

func parseRecipients(typed []string) (list []age.Recipient, err error) {
	for _, one := range typed {
		r, err := archive.Recipient(one)
		if list = append(list, r); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// outgoing holds the backups that are being written. A start empties it.
func (s *Service) outgoing() string { return filepath.Join(s.store.Dir(), "outgoing") }

func (s *Service) writeArchive(ctx context.Context, author string, w io.Writer, to []age.Recipient, opts BackupOptions) (m Manifest, err error) {
	if err := os.MkdirAll(s.outgoing(), 0o700); err != nil {
		return m, err
	}
	dir, err := os.MkdirTemp(s.outgoing(), "")
	if err != nil {
		return m, err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(dir)) }()
	var copies map[string]volumeCopy
	if opts.WithData {
		c := copier{Service: s, author: author, progress: opts.Progress, patience: opts.Wait}
		copies = c.copyAll(ctx)
		defer func() {
			for _, c := range copies {
				s.dropSpool(c.spool)
			}
		}()
	}
	if m, err = s.snapshot(ctx, dir, copies); err != nil {
		return m, fmt.Errorf("take a snapshot of the data folder: %w", err)
	}
	if opts.series != "" {
		to = archive.InSeries(to, opts.series, m)
	}
	out := bufio.NewWriterSize(w, 256<<10)
	if err := archive.Write(out, to, m, dir); err != nil {
		return m, err
	}
	return m, out.Flush()
}

// snapshot fills dir with the store at one moment, and all that it then referred to.
func (s *Service) snapshot(ctx context.Context, dir string, copies map[string]volumeCopy) (Manifest, error) {
	s.removingRepo.RLock()
	defer s.removingRepo.RUnlock()
	m := Manifest{
		Format: s.store.Format(), Created: time.Now().UTC(),
		Data: map[string]string{}, LeftOut: map[string]string{}, Damaged: map[string]string{},
	}
	var envs []store.Env
	var charts map[string][]string
	err := s.store.View(func(tx *store.Tx) error {
		appKeys := []string{infraApps}
		for _, env := range store.Envs.Scan(tx, "") {
			if env.State != store.EnvDeleting {
				envs, appKeys = append(envs, env), append(appKeys, store.Key(env.Name, ""))
				accountFor(tx, env, copies, m)
			}
		}
		m.Environments, envs = len(envs), append(envs, s.infraEnv(tx, ""))
		charts = keptCharts(tx, appKeys)
		return tx.CopyTo(filepath.Join(dir, store.FileName))
	})
	if err != nil {
		return m, err
	}
	for _, env := range envs {
		err := s.repos.Get(env.Name).Snapshot(ctx, dir, env.Revision)
		// One damaged repository must not leave the others with no backup.
		if damage, ok := errors.AsType[repo.DamageError](err); ok {
			m.Damaged["the repository of "+env.Name] = damage.Cause
		} else if err != nil {
			return m, err
		}
	}
	noteDamagedCharts(s.store, charts, m)
	m.Partial = lacking(m) != ""
	paths := []string{"charts"}
	for _, spool := range m.Data {
		paths = append(paths, filepath.Join(spoolFolder, spool))
	}
	isLock := func(name string) bool { return strings.HasSuffix(name, ".lock") }
	for _, path := range paths {
		if err := archive.Link(dir, s.store.Dir(), path, isLock); err != nil {
			return m, err
		}
	}
	_, key := s.store.MasterKey()
	return m, os.WriteFile(filepath.Join(dir, store.MasterKeyName), key, 0o600)
}

// accountFor enters each of an environment's stateful apps in a manifest, as there or left out.
func accountFor(tx *store.Tx, env store.Env, copies map[string]volumeCopy, m Manifest) {
	for key, left := range store.Kept.Scan(tx, store.Key(env.Name, "")) {
		if record, _ := store.Apps.Get(tx, key); left.Volumes && !record.IsStateful() && !record.Held {
			m.LeftOut[key] = reasonRemoved
		}
	}
	for key, record := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		switch c := copies[key]; {
		case record.Held && record.StagedBackup != "":
			m.Data[key] = record.StagedBackup
		case !record.IsStateful() && !record.Held:
		case c.envID == env.ID && c.err == nil:
			m.Data[key] = c.spool
		case c.envID == env.ID:
			m.LeftOut[key] = c.err.Error()
		case copies == nil:
			m.LeftOut[key] = reasonNotAsked
		default:
			m.LeftOut[key] = "it was installed after the backup began"
		}
	}
}

// A backup that leaves out an app's data for one of these reasons is still whole.
const (
	reasonRemoved  = "it was removed, and its volumes were kept"
	reasonNotAsked = "it was not asked for; add --with-data"
)
