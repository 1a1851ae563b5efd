package snapshots

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"dodo/store"
	"dodo/store/restic"
)

// Draft is a backup that is being made.
type Draft struct {
	ID      string
	Parts   []restic.Snapshot
	Image   string
	Partial bool

	repository *Repository
	app        string
	began      time.Time
}

// NewDraft begins a backup of an app or, with none, of the server.
func (r *Repository) NewDraft(app string) *Draft {
	id := make([]byte, 4)
	_, _ = rand.Read(id) // it never fails
	return &Draft{ID: hex.EncodeToString(id), repository: r, app: app, began: time.Now().UTC()}
}

func (r *Repository) owner() string { return cmp.Or(r.Env.ID, r.service.ServerID) }

func tag(name string, value any) string { return fmt.Sprint(name, "=", value) }

func (d *Draft) options(tags ...string) restic.Options {
	tags = append(tags, tag(ownerTag, d.repository.owner()))
	if d.app != "" {
		tags = append(tags, tag(appTag, d.app))
	}
	return restic.Options{Host: cmp.Or(d.repository.Env.Name, ServerFolder), Tags: tags}
}

// PartOptions are those of a snapshot that goes into Parts.
func (d *Draft) PartOptions() restic.Options { return d.options(tag(backupTag, d.ID)) }

// MainOptions are those of the main snapshot, once all Parts are there.
func (d *Draft) MainOptions() restic.Options {
	tags := []string{tag(backupTag, d.ID), tag(partsTag, len(d.Parts))}
	if d.Image != "" {
		tags = append(tags, tag(imageTag, d.Image))
	}
	if d.Partial {
		tags = append(tags, tag(partialTag, "yes"))
	}
	return d.options(tags...)
}

// ImageOptions are those of the snapshot of Image. It is not needed if the repository has one.
func (d *Draft) ImageOptions() (opts restic.Options, needed bool, err error) {
	known, err := d.repository.known()
	has := func(s restic.Snapshot) bool { return s.Tag(backupTag) == "" && s.Tag(imageTag) == d.Image }
	return d.options(tag(imageTag, d.Image)), d.Image != "" && !slices.ContainsFunc(known, has), err
}

// Finish makes the draft a backup, with its main snapshot last. shared are further ones that it needs.
func (d *Draft) Finish(ctx context.Context, main restic.Snapshot, shared ...restic.Snapshot) error {
	r := d.repository
	main.Time = d.began
	all := slices.Concat(shared, d.Parts, []restic.Snapshot{main})
	for _, s := range all {
		if err := r.Commit(ctx, s); err != nil {
			return err
		}
	}
	return r.edit(func(tx *store.Tx, _ *repositoryRecord) {
		for _, s := range all {
			catalog.Put(tx, store.Key(r.key(), s.ID), s)
		}
	})
}
