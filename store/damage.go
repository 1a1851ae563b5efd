package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// RestoreAdvice is the way out when the data folder is beyond repair.
const RestoreAdvice = "stop dodo, move its data folder aside, and restore the latest backup with: " +
	"dodo restore BACKUP --identity KEY --data FOLDER"

// ErrDamaged means that the store's file is not as bbolt wrote it.
var ErrDamaged = errors.New("the store is damaged")

// DamageError is ErrDamaged with its cause.
type DamageError struct{ Cause string }

func (e DamageError) Error() string {
	return fmt.Sprintf("%v (%s); %s", ErrDamaged, e.Cause, e.ShellHint())
}

func (DamageError) Unwrap() error     { return ErrDamaged }
func (DamageError) Code() errs.Code   { return errs.Damaged }
func (DamageError) ShellHint() string { return "the server's operator must " + RestoreAdvice }

var errCutShort = DamageError{"its file is cut short"}

func unreadable(table string) error {
	return DamageError{fmt.Sprintf("a record of the table %q cannot be read", text.Shorten(table, 40))}
}

// catchDamage runs fn, and returns the ways in which bbolt meets damage as errors: it
// panics at a page that makes no sense, and faults at one that lies beyond the end of the file.
func catchDamage(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch p := recover(); p.(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = DamageError{"a page lies beyond the end of its file"}
		default:
			if !isBoltPanicking() {
				panic(p)
			}
			err = DamageError{text.Shorten(fmt.Sprint(p), 200)}
		}
	}()
	return fn()
}

// isBoltPanicking tells bbolt's panics from those of the code in a transaction.
// It is called by the deferred function that has recovered.
func isBoltPanicking() bool {
	callers := make([]uintptr, 16)
	const skip = 3 // Callers, this function, and the deferred one
	frames := runtime.CallersFrames(callers[:runtime.Callers(skip, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return strings.HasPrefix(frame.Function, "go.etcd.io/bbolt")
		}
	}
}

// openSound opens a store's file, provided that all of its records can be read.
func openSound(path string) (db *bolt.DB, file *os.File, err error) {
	options := &bolt.Options{Timeout: lockWait, FreelistType: bolt.FreelistMapType, InitialMmapSize: mapSize}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (*os.File, error) {
		opened, err := os.OpenFile(name, flag, mode)
		if file == nil { // bbolt opens the copies for backups with this too
			file = opened
		}
		return opened, err
	}
	err = catchDamage(func() (err error) {
		db, err = bolt.Open(path, 0o600, options)
		if err != nil {
			return openError(err)
		}
		return db.View(func(tx *bolt.Tx) error { return readAll(tx, file) })
	})
	switch {
	case err == nil:
		return db, file, nil
	case db != nil:
		_ = db.Close() // nothing was written
	case file != nil:
		// If bbolt has panicked, its map of the file would keep the lock. If not, it has closed the file.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
	}
	return nil, nil, err
}

// openError takes whatever is neither the system's refusal nor another server's lock for damage.
func openError(err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) || errors.As(err, new(syscall.Errno)) {
		return err
	}
	return DamageError{err.Error()}
}

func checkLength(tx *bolt.Tx, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return errCutShort
	}
	return nil
}

// readAll reads every record. bbolt has no checksums, but a record is JSON.
func readAll(tx *bolt.Tx, file *os.File) error {
	if err := checkLength(tx, file); err != nil {
		return err
	}
	// After a reboot, the records would otherwise come from the disk one page at a time.
	if _, err := io.Copy(io.Discard, io.NewSectionReader(file, 0, tx.Size())); err != nil {
		return err
	}
	defer releasePages(tx)
	read := 0
	return tx.ForEach(func(table []byte, b *bolt.Bucket) error {
		if b == nil {
			return unreadable(string(table))
		}
		return b.ForEach(func(_, record []byte) error {
			if read++; read%releaseEvery == 0 {
				releasePages(tx)
			}
			if !json.Valid(record) {
				return unreadable(string(table))
			}
			return nil
		})
	})
}

// Check reads the whole store, and returns the first damage that it finds.
func (s *Store) Check() error {
	// bbolt's own check runs in a goroutine that a fault would crash, so readAll goes first.
	if err := s.transact(false, func(tx *bolt.Tx) error { return readAll(tx, s.file) }); err != nil {
		return err
	}
	// bbolt can check its free pages only while nothing writes.
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.transact(false, func(tx *bolt.Tx) (first error) {
		defer releasePages(tx)
		for err := range tx.Check() {
			if first == nil {
				first = DamageError{text.Shorten(err.Error(), 200)}
			}
		}
		return first
	})
}
