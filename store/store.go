// Package store keeps dodo's state in the data folder: typed tables and sealed
// secrets in one bbolt file, and chart archives by digest beside it.
package store

import (
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"dodo/store/util/errs"
)

const (
	// FileName and MasterKeyName are in the data folder.
	FileName      = "dodo.db"
	MasterKeyName = "master.key"
	// lockWait is short, so that a second server is refused at once.
	lockWait = 100 * time.Millisecond
	// mapSize spares writers the pause for readers that growing the map needs.
	mapSize = 1 << 30
)

// ErrInUse means that another process holds the data folder.
var ErrInUse = errors.New("in use by another dodo")

// Store is an open data folder. One process holds it at a time.
type Store struct {
	dir string
	db  *bolt.DB
	// file is the one that db has open.
	file *os.File
	aead cipher.AEAD
	// masterKey is the content of its file, at masterKeyPath.
	masterKey     []byte
	masterKeyPath string
	// writing also covers AfterCommit functions, so they run in commit order.
	writing sync.Mutex
	// wedged is damage that bbolt met with its own locks held, which it never releases.
	wedged    atomic.Pointer[DamageError]
	logDamage sync.Once
	releasing atomic.Bool
}

// Open opens or creates the store in dir. masterKey names the file whose key
// seals secrets; empty means master.key in dir.
func Open(dir, masterKey string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := MakeFolder(dir); err != nil {
		return nil, errs.Invalid.Errorf("create the data folder: %w", err).Hint("choose another with --data")
	}
	if err := ensureFile(dir); err != nil {
		return nil, err
	}
	db, file, err := openSound(filepath.Join(dir, FileName))
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errs.Conflict.Errorf("the data folder %s is %w", dir, ErrInUse).
			Hint("stop that one, or choose another folder with --data")
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", filepath.Join(dir, FileName), err)
	}
	if masterKey == "" {
		masterKey = filepath.Join(dir, MasterKeyName)
	}
	s := &Store{dir: dir, db: db, file: file}
	if err := s.prepare(masterKey); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) prepare(masterKey string) error {
	found, err := s.checkFormat()
	if err != nil {
		return err
	}
	if err := s.loadMasterKey(masterKey); err != nil {
		return err
	}
	return s.migrate(found)
}

// Dir is the absolute path of the data folder.
func (s *Store) Dir() string { return s.dir }

// Close waits for open transactions and releases the data folder.
func (s *Store) Close() error {
	if damage := s.wedged.Load(); damage != nil {
		return *damage
	}
	return s.db.Close()
}

// Tx is a transaction. Its tables report no errors: the first one is kept,
// undoes the transaction, and is returned by View or Update.
type Tx struct {
	store *Store
	bolt  *bolt.Tx
	err   error
	after []func()
}

// View reads one consistent state.
func (s *Store) View(fn func(*Tx) error) error {
	return s.transact(false, func(b *bolt.Tx) error { return (&Tx{store: s, bolt: b}).run(fn) })
}

// Update makes all of fn's changes durable, or none.
func (s *Store) Update(fn func(*Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	tx := &Tx{store: s}
	var refusal error
	err := s.transact(true, func(b *bolt.Tx) error {
		tx.bolt = b
		refusal = tx.run(fn)
		return refusal
	})
	// bbolt keeps only the text of some errors.
	if err != nil && refusal == nil && strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
		return errs.DiskFull.Errorf("write the store: %w", syscall.ENOSPC)
	}
	if err != nil {
		return err
	}
	for _, fn := range tx.after {
		fn()
	}
	return nil
}

// transact is bbolt's View or Update, with damage to the file as an error in place of a crash.
func (s *Store) transact(write bool, fn func(*bolt.Tx) error) error {
	if damage := s.wedged.Load(); damage != nil {
		return *damage
	}
	defer s.releaseSoon()
	var tx *bolt.Tx
	err := catchDamage(func() (err error) {
		tx, err = s.db.Begin(write)
		if err != nil {
			return err
		}
		// Unlike the rollback in bbolt's Update, this one reads no page. After a commit it does nothing.
		defer func() { _ = tx.Rollback() }()
		if err := fn(tx); err != nil {
			return err
		}
		if !write {
			return nil
		}
		return tx.Commit()
	})
	if damage, ok := errors.AsType[DamageError](err); ok {
		// Not every caller has somebody to tell.
		s.logDamage.Do(func() { slog.Error("cannot use the store", "error", damage) })
		if tx == nil {
			s.wedged.Store(&damage)
		}
	}
	return err
}

// CopyTo writes the store, as tx sees it, to a file. It fails if the copy would not open.
func (tx *Tx) CopyTo(path string) error {
	if err := checkLength(tx.bolt, tx.store.file); err != nil {
		return err
	}
	if err := tx.bolt.CopyFile(path, 0o600); err != nil {
		return err
	}
	copied, _, err := openSound(path)
	if err != nil {
		return err
	}
	return errors.Join(copied.Close(), Sync(path), Sync(filepath.Dir(path)))
}

// AfterCommit runs fn once the transaction is durable. fn must not call Update.
func (tx *Tx) AfterCommit(fn func()) { tx.after = append(tx.after, fn) }

func (tx *Tx) run(fn func(*Tx) error) error {
	err := fn(tx)
	if tx.err != nil {
		return tx.err
	}
	return err
}

func (tx *Tx) failed(table string, err error) bool {
	switch {
	case err == nil || tx.err != nil:
	case errors.As(err, new(*json.SyntaxError)):
		tx.err = unreadable(table)
	default:
		tx.err = fmt.Errorf("store, table %s: %w", table, err)
	}
	return err != nil
}
