package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dodo/deploy/fetch"
	"dodo/provision/snapshots"
	"dodo/store"
	"dodo/store/restic"
	"dodo/store/restic/storage"
	"dodo/store/util/archive"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// description is the manifest of a backup in a target. Its Data refers to the apps' own backups there.
type description struct {
	archive.Manifest
	Target snapshots.Ref `json:"target"`
	// Repositories are the environments' folders in the target, for one who has only restic.
	Repositories []string `json:"repositories"`
}

// Snapshot backs the data folder up to a target. lacks says what was damaged, if anything was. The apps should
// have had their backups since some time.
func (s *Service) Snapshot(
	ctx context.Context, r *snapshots.Repository, since time.Time,
) (b snapshots.Backup, lacks string, err error) {
	// restic passes over the files that have not changed only if their path stays the same.
	dir, err := filepath.Abs(filepath.Join(s.Apps.Staging.OutgoingDir(), "server-"+r.Target.ID))
	if err != nil {
		return b, "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return b, "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	draft := r.NewDraft("")
	m, err := s.describeInto(ctx, dir, r.Target, since)
	if err != nil {
		return b, "", fmt.Errorf("take a snapshot of the data folder: %w", err)
	}
	earlier, err := r.Backups()
	if err != nil {
		return b, "", err
	}
	draft.Partial = len(m.Damaged) > 0
	options := draft.MainOptions()
	if last, ok := snapshots.Pick(earlier, "", snapshots.Latest); ok {
		options.Parent = last.Snapshots[0].ID
	}
	main, err := r.BackUpFolder(ctx, dir, options)
	if err != nil {
		return b, "", err
	}
	b = snapshots.Backup{ID: draft.ID, Size: main.Size, Added: main.Added}
	return b, lacking(archive.Manifest{Damaged: m.Damaged}), draft.Finish(ctx, main)
}

// describeInto fills dir with the data folder, and with a description that names each app's latest backup.
func (s *Service) describeInto(
	ctx context.Context, dir string, to snapshots.Target, since time.Time,
) (archive.Manifest, error) {
	copies, older := map[string]dataCopy{}, map[string]time.Time{}
	var folders []string
	err := s.Store.View(func(tx *store.Tx) error {
		for _, env := range store.Envs.List(tx, "") {
			all := snapshots.List(tx, env, to)
			if len(all) > 0 {
				folders = append(folders, to.Folder(env))
			}
			for key, record := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
				copies[key] = dataCopy{envID: env.ID, err: errors.New("the target has no backup of it")}
				if latest, ok := snapshots.Pick(all, record.Name, snapshots.Latest); ok {
					copies[key] = dataCopy{envID: env.ID, staged: latest.Reference()}
					older[key] = latest.Time
				}
			}
		}
		return nil
	})
	if err != nil {
		return archive.Manifest{}, err
	}
	m, err := s.snapshot(ctx, dir, copies)
	if err != nil {
		return m, err
	}
	maps.DeleteFunc(older, func(key string, at time.Time) bool { return m.Data[key] == "" || !at.Before(since) })
	m.Older = older
	described, err := json.Marshal(description{m, to.Ref, folders})
	if err != nil {
		return m, err
	}
	return m, os.WriteFile(filepath.Join(dir, archive.ManifestName), described, 0o600)
}

// From names a backup of the server in a target, for a machine that has no dodo yet.
type From struct {
	Location    string
	Credentials storage.Credentials
	// ID is the backup's, or snapshots.Latest.
	ID string
}

// RestoreFrom makes a data folder from a backup in a target. The apps' data follows once dodo has a cluster.
func RestoreFrom(ctx context.Context, from From, dir string) (m archive.Manifest, err error) {
	if err := checkEmpty(dir); err != nil {
		return m, err
	}
	repository, err := from.open(ctx)
	if err != nil {
		return m, err
	}
	defer repository.Close()
	backup, err := from.find(ctx, repository)
	if err != nil {
		return m, err
	}
	return fill(dir, func(stage string) (archive.Manifest, error) {
		if err := repository.Restore(ctx, backup.Snapshots[0].ID, stage); err != nil {
			return m, err
		}
		return from.adopt(stage)
	})
}

func (f *From) open(ctx context.Context) (*restic.Repository, error) {
	at, err := storage.Parse(f.Location)
	if err != nil {
		return nil, err
	}
	dial := fetch.Rule{Anywhere: true}.Dial
	if at.Kind == storage.SFTP && f.Credentials.HostKey == "" {
		f.Credentials.HostKey, err = storage.HostKey(ctx, at, dial)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Location, err)
		}
	}
	files, err := storage.Open(at, snapshots.ServerFolder, f.Credentials, dial)
	return &restic.Repository{
		Name: f.Location, Storage: files, Key: f.Credentials.BackupKey, Scratch: os.TempDir(),
	}, err
}

func (f From) find(ctx context.Context, r *restic.Repository) (snapshots.Backup, error) {
	exists, err := r.Exists(ctx)
	if err != nil {
		return snapshots.Backup{}, err
	}
	var all []restic.Snapshot
	if exists {
		all, err = r.Snapshots(ctx)
	}
	if errors.Is(err, restic.ErrWrongKey) {
		err = errs.Denied.Errorf("the key does not open the backups in %s", f.Location).
			Hint("give the one that `ssh dodo backup key` has printed on the old server")
	}
	if err != nil {
		return snapshots.Backup{}, err
	}
	backups := snapshots.Group(all)
	if found, ok := snapshots.Pick(backups, "", f.ID); ok {
		return found, nil
	}
	if len(backups) == 0 {
		return snapshots.Backup{}, errs.NotFound.Errorf("%s has no backup of a server", f.Location).
			Hint("give the location as it was given to `backup target add`")
	}
	var choices []string
	for _, b := range slices.Backward(backups) {
		choices = append(choices, b.ID+" of "+text.Stamp(b.Time))
	}
	return snapshots.Backup{}, errs.NotFound.Errorf("%s has no backup %q", f.Location, text.Shorten(f.ID, 70)).
		Hint("it has %s", strings.Join(choices, ", "))
}

// adopt reads a restored folder's description, and has its target be where, and open as, it has been found now.
func (f From) adopt(dir string) (archive.Manifest, error) {
	var d description
	file := filepath.Join(dir, archive.ManifestName)
	described, err := os.ReadFile(file)
	if err != nil {
		return d.Manifest, err
	}
	if err := errors.Join(json.Unmarshal(described, &d), os.Remove(file)); err != nil {
		return d.Manifest, err
	}
	st, err := store.Open(dir, "")
	if err != nil {
		return d.Manifest, err
	}
	err = st.Update(func(tx *store.Tx) error {
		if t, ok := snapshots.Targets.Get(tx, d.Target.Key()); ok {
			t.Location = f.Location
			snapshots.Put(tx, t, f.Credentials)
		}
		return nil
	})
	return d.Manifest, errors.Join(err, st.Close())
}
