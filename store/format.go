package store

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"dodo/store/util/errs"
)

// format is the version of the data folder's layout that this dodo writes.
const format = len(migrations) + 1

const formats Table[int] = "format"

// migrations lead from each format to the next, starting at 1.
var migrations = [...]func(*Tx){
	// Format 1 used the kubeconfig that it was given.
	func(tx *Tx) {
		for _, name := range Clusters.Keys(tx, "") {
			given, _ := tx.Unseal(Key("cluster", name, "kubeconfig"))
			Clusters.Edit(tx, name, func(c *Cluster) { c.Given, c.Borrowed = Digest(given), true })
		}
	},
	// Format 2 had no indexes. It also stored each zone's signatures, which go when the zone is next written.
	func(tx *Tx) {
		Envs.buildIndex(tx)
		Keys.buildIndex(tx)
		Grants.buildIndex(tx)
		AppGrants.buildIndex(tx)
		Table[bool]("zones-stale").DeleteAll(tx, "")
	},
}

// checkFormat marks a new store, and refuses one that a newer dodo wrote.
func (s *Store) checkFormat() (found int, err error) {
	found, ok, err := formats.Read(s, "version")
	switch {
	case err != nil:
		return 0, err
	case !ok && hasHistory(s.dir):
		return 0, lostError(s.dir)
	case !ok:
		return format, s.Update(func(tx *Tx) error {
			formats.Put(tx, "version", format)
			return nil
		})
	}
	return found, CheckFormat("the data folder "+s.dir, found)
}

// Format is that of an open store.
func (s *Store) Format() int { return format }

// CheckFormat refuses what a newer dodo wrote.
func CheckFormat(what string, found int) error {
	if found > format || found < 1 {
		return errs.Invalid.Errorf("%s has format %d, and this dodo reads up to format %d", what, found, format).
			Hint("run the newer dodo that wrote it")
	}
	return nil
}

// migrate brings the store up to date in one transaction, after copying it aside.
func (s *Store) migrate(from int) error {
	if from == format {
		return nil
	}
	aside := filepath.Join(s.dir, fmt.Sprintf("%s.format-%d", FileName, from))
	if err := s.View(func(tx *Tx) error { return tx.CopyTo(aside) }); err != nil {
		return fmt.Errorf("copy the store aside before its migration: %w", err)
	}
	slog.Info("migrating the store", "from", from, "to", format, "copy", aside)
	return s.Update(func(tx *Tx) error {
		for _, step := range migrations[from-1:] {
			step(tx)
		}
		formats.Put(tx, "version", format)
		return nil
	})
}
