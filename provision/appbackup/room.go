package appbackup

import (
	"context"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"dodo/store/util/errs"
)

// SpareRoom is what backups leave free for the store and the repositories.
const SpareRoom = 512 << 20

// ErrNoRoom ends a backup that would take the disk's spare room.
var ErrNoRoom error = errs.DiskFull.Errorf("the server's disk has no room for this backup").
	Hint("ask a server admin to free some")

// HasRoom reports whether the disk of a path has that many bytes free. If it cannot be asked, a write will tell.
func HasRoom(path string, need uint64) bool {
	var disk unix.Statfs_t
	return unix.Statfs(path, &disk) != nil || disk.Bavail*uint64(disk.Bsize) >= need
}

// LeavingRoom returns a writer to a file that works for as long as its disk has room to spare, and ctx lasts.
func LeavingRoom(ctx context.Context, file *os.File) io.Writer {
	return sparingWriter{ctx, file, SpareRoom}
}

type sparingWriter struct {
	ctx   context.Context
	file  *os.File
	spare uint64
}

func (w sparingWriter) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	if !HasRoom(w.file.Name(), w.spare) {
		return 0, ErrNoRoom
	}
	return w.file.Write(p)
}
