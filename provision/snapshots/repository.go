package snapshots

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"dodo/deploy/fetch"
	"dodo/provision/alerts"
	"dodo/provision/background"
	"dodo/store"
	"dodo/store/restic"
	"dodo/store/restic/storage"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// maxReaders is for one repository. Each is a restic of its own.
	maxReaders = 4
	// maxUntrusted bounds how many of the environments' own targets are written to at once.
	maxUntrusted = 8
	// closeTimeout is the time to take back the locks of a restic that was cut off.
	closeTimeout = 5 * time.Second
)

// Service opens repositories.
type Service struct {
	Store  *store.Store
	Alerts *alerts.Service
	// ServerID tells this server's backups from another's. Scratch is a folder that each start empties.
	ServerID, Scratch string

	writers   background.Locks
	untrusted background.Slots
	once      sync.Once
	// readers has a *semaphore.Weighted for each repository. Whoever deletes from it takes all of that.
	readers sync.Map
}

// repositories are by Key(scope, target's ID).
const repositories store.Table[repositoryRecord] = "backup-repositories"

type repositoryRecord struct {
	// Locks are those that dodo's restic may have left there.
	Locks []string `json:"locks,omitempty"`
	// Forgotten means that snapshots have been deleted since it was Pruned.
	Forgotten bool      `json:"forgotten,omitempty"`
	Pruned    time.Time `json:"pruned,omitzero"`
	// Restored means that the catalog is from a backup, after which dodo itself has deleted snapshots.
	Restored bool `json:"restored,omitempty"`
}

// MarkRestored is for a store that comes from a backup.
func MarkRestored(tx *store.Tx) {
	for _, key := range repositories.Keys(tx, "") {
		repositories.Edit(tx, key, func(record *repositoryRecord) { record.Restored = true })
	}
}

// Repository is that of an environment, or of the server, in one target.
type Repository struct {
	*restic.Repository
	Target Target
	// Env is the zero value for the server's.
	Env store.Env
	// Remarks say what Write has found amiss, and has gone on from.
	Remarks []string

	service *Service
	release []func()
}

func keyOf(t Target, env store.Env) string { return store.Key(ScopeOf(env), t.ID) }

func (r *Repository) key() string { return keyOf(r.Target, r.Env) }

// Dial returns how a target is called, within the rule on private addresses.
func Dial(t Target, env store.Env) storage.Dial {
	return fetch.Rule{Anywhere: t.Trusted, Allowed: env.Sources}.Dial
}

// Connect returns a repository of a target that need not be stored yet. It waits for nobody. The caller must Close it.
func (s *Service) Connect(t Target, c storage.Credentials, env store.Env) (*Repository, error) {
	at, err := storage.Parse(t.Location)
	if err != nil {
		return nil, err
	}
	key, err := s.Key(t, c, env)
	if err != nil {
		return nil, err
	}
	files, err := storage.Open(at, t.Folder(env), c, Dial(t, env))
	if err != nil {
		return nil, err
	}
	return &Repository{Target: t, Env: env, service: s, Repository: &restic.Repository{
		Name: "backup target " + t.Name, Storage: files, Key: key, IsKeyRandom: c.BackupKey == "",
		Scratch: s.Scratch, Untrusted: !t.Trusted,
	}}, nil
}

func (s *Service) connect(t Target, env store.Env) (*Repository, error) {
	c, err := s.Credentials(t)
	if err != nil {
		return nil, err
	}
	return s.Connect(t, c, env)
}

// Close lets others have the repository.
func (r *Repository) Close() {
	for _, release := range slices.Backward(r.release) {
		release()
	}
	r.Repository.Close()
}

func (r *Repository) readers() *semaphore.Weighted {
	found, _ := r.service.readers.LoadOrStore(r.key(), semaphore.NewWeighted(maxReaders))
	return found.(*semaphore.Weighted)
}

// Read returns a repository from which dodo deletes nothing until Close. Reading writes no lock, so it works on a
// target that is full.
func (s *Service) Read(ctx context.Context, t Target, env store.Env) (*Repository, error) {
	r, err := s.connect(t, env)
	if err != nil {
		return nil, err
	}
	if err := r.readers().Acquire(ctx, 1); err != nil {
		r.Close()
		return nil, context.Cause(ctx)
	}
	r.release = append(r.release, func() { r.readers().Release(1) })
	return r, nil
}

// Write returns a repository that nothing else in dodo writes to until Close. It is made if it is new, rid of stale
// locks, and its snapshots are known.
func (s *Service) Write(ctx context.Context, t Target, env store.Env) (*Repository, error) {
	r, err := s.connect(t, env)
	if err != nil {
		return nil, err
	}
	if err := r.prepare(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Repository) prepare(ctx context.Context) error {
	if err := r.awaitTurn(ctx); err != nil {
		return err
	}
	if err := r.Ensure(ctx); err != nil {
		return err
	}
	if err := r.unlock(ctx); err != nil {
		return err
	}
	r.NoteLock = func(name string) error {
		return r.edit(func(_ *store.Tx, now *repositoryRecord) { now.Locks = append(now.Locks, name) })
	}
	r.release = append(r.release, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		_ = r.removeOwnLocks(ctx) // or the next writer will
	})
	vanished, err := r.refresh(ctx)
	if err != nil || vanished == 0 {
		return err
	}
	return r.notify(fmt.Sprintf("%s has lost %s", r.Name, text.Count(vanished, "snapshot")),
		"Somebody other than dodo has deleted them. The backups go on.")
}

func (r *Repository) awaitTurn(ctx context.Context) error {
	s := r.service
	unlock, err := s.writers.Lock(ctx, r.key())
	if err != nil {
		return context.Cause(ctx)
	}
	r.release = append(r.release, unlock)
	if r.Target.Trusted {
		return nil
	}
	// One environment takes one slot at most, however slow its targets are.
	unlock, err = s.writers.Lock(ctx, r.Env.ID)
	if err != nil {
		return context.Cause(ctx)
	}
	r.release = append(r.release, unlock)
	s.once.Do(func() { s.untrusted = make(background.Slots, maxUntrusted) })
	free, err := s.untrusted.Take(ctx)
	if err != nil {
		return context.Cause(ctx)
	}
	r.release = append(r.release, free)
	return nil
}

// Ensure makes the repository if it is new. It does not begin anew where there have been backups, as on a disk that is
// not mounted.
func (r *Repository) Ensure(ctx context.Context) error {
	exists, err := r.Exists(ctx)
	if err != nil || exists {
		return err
	}
	known, err := r.known()
	if err != nil {
		return err
	}
	if len(known) > 0 {
		return errs.Damaged.Errorf("%s: the backups that it had are gone", r.Name).
			Hint("mount its disk again or, to begin anew, remove the target and add it again")
	}
	return r.Init(ctx)
}

func (r *Repository) edit(edit func(*store.Tx, *repositoryRecord)) error {
	return r.service.Store.Update(func(tx *store.Tx) error {
		if now, _ := Targets.Get(tx, r.Target.Key()); now.ID != r.Target.ID {
			return ErrTargetGone
		}
		record, _ := repositories.Get(tx, r.key())
		edit(tx, &record)
		repositories.Put(tx, r.key(), record)
		return nil
	})
}

func (r *Repository) removeOwnLocks(ctx context.Context) error {
	record, _, err := repositories.Read(r.service.Store, r.key())
	if err != nil || len(record.Locks) == 0 {
		return err
	}
	if err := r.RemoveLocks(ctx, record.Locks); err != nil {
		return err
	}
	return r.edit(func(_ *store.Tx, now *repositoryRecord) { now.Locks = nil })
}

func (r *Repository) unlock(ctx context.Context) error {
	if err := r.removeOwnLocks(ctx); err != nil {
		return err
	}
	stale, err := r.RemoveStaleLocks(ctx)
	if err != nil || stale == 0 {
		return err
	}
	return r.notify(fmt.Sprintf("%s had %s", r.Name, text.Count(stale, "stale lock")),
		"Some other restic was cut off there. dodo has cleaned up, and the backups go on.")
}

// notify tells the target's owner of something that has not stopped the work.
func (r *Repository) notify(title, words string) error {
	r.Remarks = append(r.Remarks, title+". "+words)
	return r.service.Store.Update(func(tx *store.Tx) error {
		r.service.Alerts.Notify(tx, r.Target.Scope, alerts.Alert{
			Kind: alerts.Backup, Env: r.Target.Env, Title: title, Text: words,
			Command: r.Target.Command("verify", r.Target.Env),
		})
		return nil
	})
}

// IsInUse reports whether dodo has written to an environment's repository in a target, or has found backups there.
func IsInUse(tx *store.Tx, t Target, env store.Env) bool {
	return t.Scope == env.ID || repositories.Has(tx, keyOf(t, env)) || len(List(tx, env, t)) > 0
}
