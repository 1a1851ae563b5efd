package store

import (
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

const (
	// releaseAfter is how long the pages that a transaction has touched count as dodo's memory.
	releaseAfter = 100 * time.Millisecond
	// releaseEvery is the same, in records, for the transaction that reads them all.
	releaseEvery = 2000
)

// releaseSoon has releasePages called, unless that is already due.
func (s *Store) releaseSoon() {
	if s.releasing.Load() || s.releasing.Swap(true) {
		return
	}
	time.AfterFunc(releaseAfter, func() {
		_ = s.transact(false, func(tx *bolt.Tx) error { // a closed store has no pages
			releasePages(tx)
			return nil
		})
		s.releasing.Store(false)
	})
}

// releasePages takes the file's pages out of dodo's resident memory. They stay in the kernel's cache, from which the
// next read maps them again. Otherwise dodo would in time be counted as large as its whole store.
func releasePages(tx *bolt.Tx) {
	// The transaction keeps the map in its place. If this fails, the pages only stay.
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
}
