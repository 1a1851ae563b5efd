package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"dodo/store"
)

// The names of scheduled backups, as layouts of their time.
const (
	wholeName   = "dodo-20060102T150405Z.age"
	partialName = "dodo-20060102T150405Z-partial.age"
)

// Folder is where a server's scheduled backups go. Other servers may use it too,
// so a backup is this server's only if it was written with InSeries and this Series.
type Folder struct{ Dir, Series string }

// saved is a file that has the name of a scheduled backup.
type saved struct {
	mark
	path    string
	taken   time.Time
	size    int64
	partial bool
}

// list returns every server's backups, oldest first.
func (f Folder) list() (all []saved) {
	entries, _ := os.ReadDir(f.Dir) // writing to it reports what is wrong
	for _, entry := range entries {
		for _, layout := range []string{wholeName, partialName} {
			taken, other := time.Parse(layout, entry.Name())
			info, gone := entry.Info()
			// An empty one is a name that was claimed, and no backup.
			if other != nil || gone != nil || !info.Mode().IsRegular() || info.Size() == 0 {
				continue
			}
			path := filepath.Join(f.Dir, entry.Name())
			b := saved{path: path, taken: taken, size: info.Size(), partial: layout == partialName}
			if file, err := os.Open(b.path); err == nil {
				b.mark = readMark(file)
				_ = file.Close() // it was only read
			}
			all = append(all, b)
		}
	}
	return all
}

func (f Folder) owns(b saved) bool { return b.series != "" && b.series == f.Series }

// Summary is what a folder holds.
type Summary struct {
	// Whole is when the server's latest backup that lacks nothing was taken, and Latest its latest of any kind.
	Whole, Latest time.Time
	LatestSize    int64
	// Others counts the backups that Prune leaves alone.
	Others int
}

// Summary takes the backups of no series for the server's own, up to the first that is
// known to be. An older dodo wrote them, most likely this one before its upgrade.
func (f Folder) Summary() (s Summary) {
	begun := false
	for _, b := range f.list() {
		if f.owns(b) {
			begun = true
		} else {
			s.Others++
			if begun || b.series != "" {
				continue
			}
		}
		s.Latest, s.LatestSize = b.taken, b.size
		if !b.partial {
			s.Whole = b.taken
		}
	}
	return s
}

// Prune deletes a backup of the series once there are keep newer ones that are whole, or
// keep newer ones of its own kind: whole, lacking some app's data, or of a damaged server.
func (f Folder) Prune(keep int) error {
	type kind struct{ partial, damaged bool }
	newer := map[kind]int{}
	var failures []error
	for _, b := range slices.Backward(f.list()) {
		if !f.owns(b) {
			continue
		}
		own := kind{b.partial, b.damaged}
		if newer[own] >= keep || newer[kind{}] >= keep {
			failures = append(failures, os.Remove(b.path))
		}
		newer[own]++
	}
	return errors.Join(failures...)
}

// Begin opens the file that a backup is written to, until Finish gives it its name.
func (f Folder) Begin() (*os.File, error) {
	if err := store.MakeFolder(f.Dir); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(f.Dir, ".dodo-unfinished-"+f.Series), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
}

// Finish names a backup by its time, and returns its path. If another server
// has taken that name, as at midnight it may, it takes the next second's.
func (f Folder) Finish(file *os.File, m Manifest) (string, error) {
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return "", err
	}
	layout := wholeName
	if m.Partial {
		layout = partialName
	}
	for at := m.Created; ; at = at.Add(time.Second) {
		path := filepath.Join(f.Dir, at.Format(layout))
		err := renameUnlessTaken(file.Name(), path)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		return path, store.Sync(f.Dir)
	}
}

func renameUnlessTaken(from, to string) error {
	if unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE) == nil {
		return nil
	}
	// Not every network file system can do that. There the name is claimed first, which a crash can leave empty.
	claim, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_ = claim.Close() // it is empty
	if err := os.Rename(from, to); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}
