// Package restic runs the program restic on a repository, on dodo's machine or in a pod. Either way restic talks only
// to dodo, which serves it the repository's files with no more rights than its command needs.
package restic

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"

	"dodo/store/restic/storage"
	"dodo/store/util/errs"
)

// Repository is one restic repository, while it is in use. The caller must call Close.
type Repository struct {
	// Name is what errors call it.
	Name    string
	Storage *storage.Storage
	Key     string
	// IsKeyRandom means that dodo has made the key, and no person has chosen it.
	IsKeyRandom bool
	// Scratch is a folder for restic's cache and temporary files.
	Scratch string
	// Untrusted means that a tenant decides what the repository holds. restic then has bounded memory, and no cache.
	Untrusted bool
	// NoteLock is told of each lock before it is written, so that one which a crash leaves can be told from others'.
	NoteLock func(name string) error

	mu sync.Mutex
	// drafts are the snapshots that restic has written and Commit has not passed on, by ID.
	drafts map[string][]byte
	dir    string
}

// Close drops the drafts. What only they refer to goes with the next prune.
func (r *Repository) Close() {
	r.Storage.Close()
	if r.dir != "" {
		_ = os.RemoveAll(r.dir) // the next start empties Scratch
	}
}

func (r *Repository) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.Name, err)
}

// Exists reports whether the repository has been made.
func (r *Repository) Exists(ctx context.Context) (bool, error) {
	_, err := r.Storage.Size(ctx, configFile)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, r.wrap(err)
}

// Init makes the repository.
func (r *Repository) Init(ctx context.Context) error {
	// An earlier try may have been cut off between its key and its configuration, and restic refuses that.
	packs, err := r.list(ctx, packFolder)
	if err != nil {
		return err
	}
	if len(packs) > 0 {
		return r.wrap(errs.Damaged.Errorf("it has data, and has lost its file config").
			Hint("put that file back, or add a target at another place"))
	}
	if err := r.removeAll(ctx, keyFolder); err != nil {
		return err
	}
	err = r.run(ctx, command{access: fullAccess, args: []string{"init", "--repository-version", "2"}})
	if err != nil || !r.IsKeyRandom {
		return err
	}
	return r.quickenKey(ctx)
}

// Prune deletes the data that no snapshot refers to. It is safe to cut off at any point.
func (r *Repository) Prune(ctx context.Context) error {
	if err := r.removeAll(ctx, storage.Unfinished); err != nil {
		return err
	}
	err := r.run(ctx, command{access: fullAccess, args: []string{"prune", "--quiet"}})
	if errs.CodeOf(err) != errs.Limit {
		return err
	}
	// With no room to rewrite packs, those that are wholly unused can still go.
	return r.run(ctx, command{access: fullAccess, args: []string{"prune", "--quiet", "--max-repack-size", "0"}})
}

// Check reads all data back, and compares it with what the snapshots say.
func (r *Repository) Check(ctx context.Context) error {
	err := r.run(ctx, command{access: appendOnly, args: []string{"check", "--quiet", "--read-data"}})
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return r.wrap(errs.Damaged.Errorf("it is damaged, and a restore from it may fail%s", exit.quoted()))
	}
	return err
}

// RemoveLocks removes those of the repository's locks that have one of some names.
func (r *Repository) RemoveLocks(ctx context.Context, names []string) error {
	return r.removeWhere(ctx, lockFolder, func(name string) bool { return slices.Contains(names, name) })
}

// RemoveStaleLocks removes those that have not been renewed for half an hour, and counts them.
func (r *Repository) RemoveStaleLocks(ctx context.Context) (int, error) {
	before, err := r.list(ctx, lockFolder)
	if err != nil || len(before) == 0 {
		return 0, err
	}
	if err := r.run(ctx, command{access: fullAccess, args: []string{"unlock", "--quiet"}}); err != nil {
		return 0, err
	}
	after, err := r.list(ctx, lockFolder)
	return max(len(before)-len(after), 0), err
}

func (r *Repository) list(ctx context.Context, folder string) (names []string, err error) {
	files, err := r.Storage.List(ctx, folder)
	for _, file := range files {
		if isID(file.Name) || folder == storage.Unfinished {
			names = append(names, file.Name)
		}
	}
	return names, r.wrap(err)
}

func (r *Repository) removeAll(ctx context.Context, folder string) error {
	return r.removeWhere(ctx, folder, func(string) bool { return true })
}

func (r *Repository) removeWhere(ctx context.Context, folder string, chosen func(name string) bool) error {
	names, err := r.list(ctx, folder)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !chosen(name) {
			continue
		}
		if err := r.Storage.Remove(ctx, path.Join(folder, name)); err != nil {
			return r.wrap(err)
		}
	}
	return nil
}
