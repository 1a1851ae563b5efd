package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"dodo/store"
	"dodo/store/util/errs"
)

// disk is a folder of dodo's own machine.
type disk string

func (d disk) path(name string) string { return filepath.Join(string(d), name) }

func (d disk) save(_ context.Context, name string, data []byte) error {
	// The disk may be dodo's own. Locks and indexes pass, as a prune needs them to make room.
	if isPack(name) && !store.HasRoom(string(d), store.SpareRoom) {
		return errFull
	}
	unfinished := d.path(unfinishedFor(name))
	for _, folder := range []string{unfinished, filepath.Dir(d.path(name))} {
		if err := store.MakeFolder(folder); err != nil {
			return diskError(err)
		}
	}
	return diskError(store.WriteFileThrough(unfinished, d.path(name), data, 0o400))
}

// A pack's path ends in data/XX/ID, that of the configuration in config, and any other in KIND/ID.
func isPack(name string) bool { return path.Base(path.Dir(path.Dir(name))) == "data" }

// unfinishedFor returns the folder for the unfinished files of the repository that has a file.
func unfinishedFor(name string) string {
	switch {
	case isPack(name):
		return path.Join(name, "../../..", Unfinished)
	case path.Base(name) == "config":
		return path.Join(name, "..", Unfinished)
	}
	return path.Join(name, "../..", Unfinished)
}

func (d disk) open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	size, err := d.size(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, 0, diskError(err)
	}
	length = within(size, offset, length)
	return section{io.NewSectionReader(file, offset, length), file}, length, nil
}

func (d disk) size(_ context.Context, name string) (int64, error) {
	info, err := os.Stat(d.path(name))
	if err != nil {
		return 0, diskError(err)
	}
	return info.Size(), nil
}

func (d disk) list(_ context.Context, folder string) (files []File, err error) {
	err = filepath.WalkDir(d.path(folder), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			info, err = entry.Info()
			if err == nil {
				files = append(files, File{entry.Name(), info.Size()})
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return files, diskError(err)
}

func (d disk) remove(_ context.Context, name string) error { return diskError(os.Remove(d.path(name))) }

func (disk) close() {}

// diskError does not wrap a full disk, which the job engine would take for dodo's own and wait out.
func diskError(err error) error {
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return err
	case store.IsFull(err) || errors.Is(err, syscall.EDQUOT):
		return errFull
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		return errs.Denied.Errorf("dodo may not use the folder (%v)", err).
			Hint("give it to dodo's user; " +
				"as a service, dodo writes only where ReadWritePaths in `systemctl edit dodo` allows")
	}
	return errs.Failed.Errorf("%v", err)
}
