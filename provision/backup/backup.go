// Package backup writes all of dodo's state into one encrypted archive, on command or on a schedule, or into a
// snapshot, and makes a data folder from either. Package appbackup copies each app's data for it.
package backup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"filippo.io/age"

	"dodo/provision/appbackup"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/store"
	"dodo/store/image"
	"dodo/store/repo"
	"dodo/store/util/archive"
	"dodo/store/util/errs"
)

// DefaultWait outlasts a usual update, and does not wait out one that is stuck.
const DefaultWait = 2 * time.Minute

// Service takes backups.
type Service struct {
	Store    *store.Store
	Repos    *repo.Repos
	Jobs     *jobs.Service
	Clusters *clusters.Registry
	Apps     *appbackup.Service
	Changes  *change.Service
	Images   *image.Store
	Schedule Schedule
}

// Options say who can read a backup, and whether it has the apps' volumes.
type Options struct {
	Recipients []string
	WithData   bool
	// Wait is how long, in all, to wait for apps that are busy with other jobs.
	Wait time.Duration
	// Progress is told of each app that is waited for or paused.
	Progress func(note string)
	// series is that of a scheduled backup.
	series string
}

// Write writes a backup to w, while dodo goes on working.
func (s *Service) Write(ctx context.Context, actor *authz.Actor, w io.Writer, opts Options) (archive.Manifest, error) {
	if err := actor.NeedAdmin(); err != nil {
		return archive.Manifest{}, err
	}
	recipients, err := recipientsFor(actor, opts.Recipients)
	if err != nil {
		return archive.Manifest{}, err
	}
	if err := actor.Record(); err != nil {
		return archive.Manifest{}, err
	}
	m, err := s.writeArchive(ctx, actor.Name(), appbackup.WithStallTimeout(ctx, w), recipients, opts)
	if err != nil {
		return m, err
	}
	// The backup is good even if a full disk keeps the doctor from hearing of it.
	background.LogError(ctx, s.editState(func(_ *store.Tx, now *state) { now.ManualLacks = lacking(m) }))
	return m, nil
}

// recipientsFor returns those that were typed or, with none, the actor's own key.
func recipientsFor(actor *authz.Actor, typed []string) ([]age.Recipient, error) {
	if len(typed) > 0 {
		return parseRecipients(typed)
	}
	own, err := parseRecipients([]string{actor.PublicKey()})
	if err != nil {
		return nil, errs.Invalid.
			Errorf("a backup can be encrypted only to an Ed25519 or RSA key, and yours is neither").
			Hint("name another with --recipient, such as one from age-keygen")
	}
	return own, nil
}

func parseRecipients(typed []string) (list []age.Recipient, err error) {
	for _, one := range typed {
		r, err := archive.Recipient(one)
		if err != nil {
			return nil, err
		}
		list = append(list, r)
	}
	return list, nil
}

func (s *Service) writeArchive(
	ctx context.Context, author string, w io.Writer, to []age.Recipient, opts Options,
) (m archive.Manifest, err error) {
	outgoing := s.Apps.Staging.OutgoingDir()
	if err := os.MkdirAll(outgoing, 0o700); err != nil {
		return m, err
	}
	dir, err := os.MkdirTemp(outgoing, "")
	if err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	var copies map[string]dataCopy
	if opts.WithData {
		c := copier{Service: s, author: author, progress: opts.Progress, patience: opts.Wait}
		copies, err = c.copyAll(ctx)
		if err != nil {
			return m, err
		}
		defer s.dropCopies(copies)
	}
	m, err = s.snapshot(ctx, dir, copies)
	if err != nil {
		return m, fmt.Errorf("take a snapshot of the data folder: %w", err)
	}
	if opts.series != "" {
		to = archive.InSeries(to, opts.series, m)
	}
	out := bufio.NewWriterSize(w, 256<<10)
	if err := archive.Write(out, to, m, dir); err != nil {
		return m, err
	}
	return m, out.Flush()
}
