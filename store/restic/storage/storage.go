// Package storage keeps the files of restic's repositories in a folder, in an S3 bucket or on an SFTP server. dodo
// talks to these itself, so that restic never has their credentials and reaches no address but dodo's.
package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"path"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// patience is how long a place that has answered before may fail, as when its server restarts.
	patience = 30 * time.Second
	// maxFiles bounds a listing. A repository with so many holds about 30 TB.
	maxFiles = 2_000_000
	// Unfinished is the folder in which a file is written before it gets its name.
	Unfinished = "tmp"
)

// File is one in a listing. Name is the last part of its path.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// Dial opens a connection, if its address is allowed.
type Dial func(ctx context.Context, network, hostPort string) (net.Conn, error)

// backend is one kind of place. A file that is not there is fs.ErrNotExist, and a folder that is not there is empty.
// An error has the code Unavailable if another try may help.
type backend interface {
	// save writes all of a file or none.
	save(ctx context.Context, name string, data []byte) error
	// open returns a part of a file, and that part's length. A length of 0 asks for the rest.
	open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error)
	size(ctx context.Context, name string) (int64, error)
	// list returns all files below a folder, at any depth.
	list(ctx context.Context, folder string) ([]File, error)
	remove(ctx context.Context, name string) error
	close()
}

// Storage is one folder of a location. It connects when it is first used.
type Storage struct {
	backend backend
	folder  string
	// answered means that it has worked once. Until then a failure is reported at once.
	answered atomic.Bool
}

// Open returns a folder of a location, which need not exist yet. The caller must call Close.
func Open(at Location, folder string, c Credentials, dial Dial) (s *Storage, err error) {
	s = &Storage{folder: folder}
	switch at.Kind {
	case S3:
		s.backend, err = newBucket(at, c, watchingForStalls(dial))
	case SFTP:
		s.backend, err = newServer(at, c, watchingForStalls(dial))
	default:
		s.backend = disk(at.Path)
	}
	return s, err
}

// Close ends its connections.
func (s *Storage) Close() { s.backend.close() }

// Save writes all of a file or none, and returns once it is durable.
func (s *Storage) Save(ctx context.Context, name string, data []byte) error {
	return s.try(ctx, func() error { return s.backend.save(ctx, s.path(name), data) })
}

// Open returns a part of a file, and that part's length. A length of 0 asks for the rest.
func (s *Storage) Open(ctx context.Context, name string, offset, length int64) (r io.ReadCloser, n int64, err error) {
	err = s.try(ctx, func() (err error) {
		r, n, err = s.backend.open(ctx, s.path(name), offset, length)
		return err
	})
	return r, n, err
}

// Size returns fs.ErrNotExist if there is no such file.
func (s *Storage) Size(ctx context.Context, name string) (size int64, err error) {
	err = s.try(ctx, func() (err error) {
		size, err = s.backend.size(ctx, s.path(name))
		return err
	})
	return size, err
}

// List returns all files below a folder, at any depth.
func (s *Storage) List(ctx context.Context, folder string) (files []File, err error) {
	err = s.try(ctx, func() (err error) {
		files, err = s.backend.list(ctx, s.path(folder))
		return err
	})
	return files, err
}

// Remove passes over a file that is gone.
func (s *Storage) Remove(ctx context.Context, name string) error {
	err := s.try(ctx, func() error { return s.backend.remove(ctx, s.path(name)) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *Storage) path(name string) string { return path.Join(s.folder, name) }

func (s *Storage) try(ctx context.Context, operation func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := operation()
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			s.answered.Store(true)
		}
		if err != nil && (errs.CodeOf(err) != errs.Unavailable || !s.answered.Load()) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(patience))
	return err
}

var (
	errFull = errs.Limit.Errorf("it is full").
		Hint("make room there, or keep fewer backups and run: ssh dodo backup prune")
	errTooMany = errs.Limit.Errorf("it lists more than the limit of %d files", maxFiles)
)

// unreachable leaves out the address, which is not every reader's to know.
func unreachable(err error) error {
	if coder, ok := errors.AsType[errs.Coder](err); ok {
		return coder
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	words := err.Error()
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		words = lookup.Err
	} else if errors.Is(err, io.EOF) {
		words = "it has closed the connection"
	}
	return errs.Unavailable.Errorf("it cannot be reached (%s)", quote(words))
}

// quote makes a server's words fit for a message.
func quote(words string) string { return text.Shorten(text.Line(words), 200) }

// within returns the length of the part of a file that is asked for.
func within(size, offset, length int64) int64 {
	rest := max(size-offset, 0)
	if length == 0 {
		return rest
	}
	return min(length, rest)
}

type section struct {
	io.Reader
	io.Closer
}
