package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"filippo.io/age"

	"dodo/apps/builtin/dns"
	"dodo/provision/snapshots"
	"dodo/store"
	"dodo/store/util/archive"
	"dodo/store/util/errs"
)

// Restore makes a data folder from a backup. It writes nothing until it has read all of it.
func Restore(from io.ReadSeeker, identities []age.Identity, dir string) (m archive.Manifest, err error) {
	if err := checkEmpty(dir); err != nil {
		return m, err
	}
	m, err = archive.Check(from, identities)
	if err != nil {
		return m, fmt.Errorf("the backup cannot be used, and nothing was written: %w", err)
	}
	if _, err := from.Seek(0, io.SeekStart); err != nil {
		return m, errs.Invalid.Errorf("the backup is read twice, so it must be a file: %w", err)
	}
	return fill(dir, func(stage string) (archive.Manifest, error) { return m, archive.Unpack(from, identities, stage) })
}

// fill makes a data folder from what unpack writes. A failure leaves it empty.
func fill(dir string, unpack func(stage string) (archive.Manifest, error)) (m archive.Manifest, err error) {
	stage := filepath.Join(dir, store.RestoringFolder)
	if err := os.RemoveAll(stage); err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	if err := store.MakeFolder(stage); err != nil {
		return m, err
	}
	m, err = unpack(stage)
	if err != nil {
		return m, err
	}
	if err := markRestored(stage, m); err != nil {
		return m, err
	}
	return m, moveUp(stage, dir)
}

func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" && entry.Name() != store.RestoringFolder {
			return errs.Conflict.Errorf("%s is not empty, and a restore replaces nothing", dir).
				Hint("stop dodo and move that folder aside, or choose another with --data")
		}
	}
	return nil
}

// markRestored has the next start look at what each cluster still holds.
func markRestored(dir string, m archive.Manifest) error {
	st, err := store.Open(dir, "")
	if err != nil {
		return err
	}
	err = st.Update(func(tx *store.Tx) error {
		for _, name := range store.Clusters.Keys(tx, "") {
			store.Clusters.Edit(tx, name, func(c *store.Cluster) { c.Restored, c.Bootstrap, c.Given = true, 0, "" })
		}
		for key, staged := range m.Data {
			store.Apps.Edit(tx, key, func(app *store.App) { app.StagedBackup = staged })
		}
		dns.ForceResign(tx)
		snapshots.MarkRestored(tx)
		states.Delete(tx, stateKey)
		store.Settings.Delete(tx, problemSetting)
		store.Settings.Delete(tx, store.RunningSetting)
		return nil
	})
	return errors.Join(err, st.Close())
}

// moveUp gives dir the files of stage. The store comes last, as it makes dir a data folder.
func moveUp(stage, dir string) error {
	if err := handOver(stage, dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(stage)
	if err != nil {
		return err
	}
	move := func(name string) error { return os.Rename(filepath.Join(stage, name), filepath.Join(dir, name)) }
	for _, entry := range entries {
		if entry.Name() == store.FileName {
			continue
		}
		if err := move(entry.Name()); err != nil {
			return err
		}
	}
	if err := store.Sync(dir); err != nil {
		return err
	}
	if err := move(store.FileName); err != nil {
		return err
	}
	return store.Sync(dir)
}

// handOver syncs the files of stage, and gives them dir's owner, as root restores into the folder of the service's
// user.
func handOver(stage, dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return filepath.WalkDir(stage, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if os.Geteuid() == 0 {
			if err := os.Chown(path, int(owner.Uid), int(owner.Gid)); err != nil {
				return err
			}
		}
		return store.Sync(path)
	})
}
