package provision

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"filippo.io/age"

	"dodo/apps/builtin/dns"
	"dodo/store"
	"dodo/store/util/archive"
)

// restoring is the folder in which a restore is made ready.
const restoring = "restoring"

// Restore makes a data folder from a backup. It writes nothing until it has read all of it.
func Restore(backup io.ReadSeeker, identities []age.Identity, dir string) (m Manifest, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" && entry.Name() != restoring {
			return m, fmt.Errorf("%s is not empty, and a restore replaces nothing; stop dodo and move that folder aside, or choose another with --data", dir)
		}
	}
	if m, err = archive.Check(backup, identities); err != nil {
		return m, fmt.Errorf("the backup cannot be used, and nothing was written: %w", err)
	}
	stage := filepath.Join(dir, restoring)
	defer func() { err = cmp.Or(err, os.RemoveAll(stage)) }()
	if _, err := backup.Seek(0, io.SeekStart); err != nil {
		return m, fmt.Errorf("the backup is read twice, so it must be a file: %w", err)
	}
	if err := errors.Join(os.RemoveAll(stage), os.MkdirAll(stage, 0o700)); err != nil {
		return m, err
	}
	if err := archive.Unpack(backup, identities, stage); err != nil {
		return m, err
	}
	st, err := store.Open(stage, "")
	if err != nil {
		return m, err
	}
	if err := errors.Join(st.Update(func(tx *store.Tx) error { return markRestored(tx, m) }), st.Close()); err != nil {
		return m, err
	}
	return m, moveUp(stage, dir)
}

// markRestored has the next start look at what each cluster still holds.
func markRestored(tx *store.Tx, m Manifest) error {
	for _, name := range store.Clusters.Keys(tx, "") {
		store.Clusters.Edit(tx, name, func(c *store.Cluster) { c.Restored, c.Bootstrap, c.Given = true, 0, "" })
	}
	for key, spool := range m.Data {
		store.Apps.Edit(tx, key, func(app *store.App) { app.StagedBackup = spool })
	}
	dns.ForceResign(tx)
	forgetBackups(tx)
	return nil
}

// moveUp gives dir the files of stage. The store comes last, as it makes dir a data folder.
func moveUp(stage, dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	// Root restores into the folder of the service's user.
	owner := info.Sys().(*syscall.Stat_t)
	err = filepath.WalkDir(stage, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && os.Geteuid() == 0 {
			err = os.Chown(path, int(owner.Uid), int(owner.Gid))
		}
		return cmp.Or(err, store.Sync(path))
	})
	entries, _ := os.ReadDir(stage) // it has just been walked
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := entries[i].Name(); name != store.FileName {
			err = os.Rename(filepath.Join(stage, name), filepath.Join(dir, name))
		}
	}
	if err = cmp.Or(err, store.Sync(dir)); err != nil {
		return err
	}
	return cmp.Or(os.Rename(filepath.Join(stage, store.FileName), filepath.Join(dir, store.FileName)), store.Sync(dir))
}
