package appbackup

import (
	"context"
	"io"
	"os"

	"dodo/store"
	"dodo/store/util/errs"
)

// ErrNoRoom ends a backup that would take the disk's spare room.
var ErrNoRoom error = errs.DiskFull.Errorf("the server's disk has no room for this backup").
	Hint("ask a server admin to free some")

// LeavingRoom returns a writer to a file that works for as long as its disk has room to spare, and ctx lasts.
func LeavingRoom(ctx context.Context, file *os.File) io.Writer {
	return sparingWriter{ctx, file, store.SpareRoom}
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
	if !store.HasRoom(w.file.Name(), w.spare) {
		return 0, ErrNoRoom
	}
	return w.file.Write(p)
}
