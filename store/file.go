package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// WriteFile replaces a file durably: after a crash it is whole, old or new.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	return WriteFileThrough(filepath.Dir(path), path, data, mode)
}

// WriteFileThrough is WriteFile with the unfinished file in another folder of the same disk.
func WriteFileThrough(dir, path string, data []byte, mode fs.FileMode) error {
	// git ignores names that end in .lock, so this is safe among its refs too.
	f, err := os.CreateTemp(dir, "tmp-*.lock")
	if err != nil {
		return err
	}
	if err := moveInto(path, f, data, mode); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return Sync(filepath.Dir(path))
}

// MakeFolder is os.MkdirAll for dodo's user alone, and returns once the new folders are on the disk.
func MakeFolder(path string) error {
	parent := filepath.Dir(filepath.Clean(path))
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return os.MkdirAll(path, 0o700) // which says what is wrong, if anything
	}
	if err := MakeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	// A folder that dodo may write to and not read cannot be synced.
	if err := Sync(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// moveInto fills and closes a temporary file, and renames it to path.
func moveInto(path string, f *os.File, data []byte, mode fs.FileMode) error {
	_, writeErr := f.Write(data)
	if err := errors.Join(writeErr, f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// FullAdvice follows an error for which IsFull holds.
const FullAdvice = "the disk of dodo's data folder is full, and its operator must free some room"

// IsFull reports whether err means that the disk is full.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) }

// Sync forces a file, or a folder's entries, to disk.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// FolderSize is how many bytes the files in a folder hold.
func FolderSize(dir string) (size int64) {
	// Files come and go meanwhile, and one that has gone takes no room.
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// SpareRoom is what backups leave free for the store and the repositories.
const SpareRoom = 512 << 20

// HasRoom reports whether the disk of a path has that many bytes free. If it cannot be asked, a write will tell.
func HasRoom(path string, need uint64) bool {
	free, _, err := Room(path)
	return err != nil || uint64(free) >= need
}

// Room returns how many bytes are free and in use on the disk of a path.
func Room(path string) (free, used int64, err error) {
	var disk syscall.Statfs_t
	err = syscall.Statfs(path, &disk)
	return int64(disk.Bavail) * disk.Bsize, int64(disk.Blocks-disk.Bfree) * disk.Bsize, err
}
