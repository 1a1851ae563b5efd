package appbackup

import (
	"archive/tar"
	"context"
	"errors"
	"io"

	"dodo/apps/backupfile"
	"dodo/deploy/volume"
	"dodo/deploy/volume/busybox"
	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// origin is what a restore reads: a staged archive, or a backup in a target.
type origin interface {
	describe() backupfile.Backup
	// readImage gives add each part of its image.
	readImage(ctx context.Context, add func(io.Reader) error) error
	// stage unpacks the volume of a name beside a claim's content. Volumes are asked for in order.
	stage(ctx context.Context, r running, mover *volume.Mover, claim, name string) error
	// readDump is for one whose description has a hook.
	readDump(ctx context.Context, read func(io.Reader) error) error
	close()
}

func (s *Service) open(ctx context.Context, at target.Target, staged string) (origin, error) {
	env, isEnv := at.(target.Env)
	if !isEnv || !snapshots.IsReference(staged) {
		backup, done, err := s.Staging.Open(at, staged)
		return archived{backup, done}, err
	}
	backup, err := s.Snapshots.Resolve(env.Record, staged)
	if err != nil {
		return nil, err
	}
	repository, err := s.Snapshots.Read(ctx, backup.In, env.Record)
	if err != nil {
		return nil, err
	}
	from := &snapshot{repository: repository, backup: backup}
	err = from.read(ctx, snapshots.SettingsFile, func(file io.Reader) error {
		settings, err := backupfile.NewReader(file)
		if err != nil {
			return err
		}
		from.description = settings.Backup
		return settings.Finish()
	})
	if err != nil {
		from.close()
		return nil, err
	}
	return from, nil
}

// Describe returns all but the data of the backup in a target that a reference names.
func (s *Service) Describe(ctx context.Context, env store.Env, reference string) (backupfile.Backup, error) {
	from, err := s.open(ctx, target.OfEnv(env), reference)
	if err != nil {
		return backupfile.Backup{}, err
	}
	defer from.close()
	return from.describe(), nil
}

type archived struct {
	backup *backupfile.Reader
	done   func()
}

func (a archived) describe() backupfile.Backup { return a.backup.Backup }

func (a archived) readImage(_ context.Context, add func(io.Reader) error) error {
	return a.backup.ReadImage(add)
}

func (a archived) stage(ctx context.Context, _ running, mover *volume.Mover, claim, name string) error {
	return mover.Stage(ctx, claim, func(w *busybox.Unpacker) error { return a.backup.CopyVolume(name, w) })
}

func (archived) readDump(context.Context, func(io.Reader) error) error {
	return errs.Invalid.Errorf("that file has only the settings of a snapshot").Hint("restore the snapshot with --from")
}

func (a archived) close() { a.done() }

type snapshot struct {
	repository  *snapshots.Repository
	backup      snapshots.Backup
	description backupfile.Backup
}

func (s *snapshot) describe() backupfile.Backup { return s.description }

func (s *snapshot) read(ctx context.Context, file string, read func(io.Reader) error) error {
	part, ok := s.backup.Holding(file)
	if !ok {
		return s.lacks(file)
	}
	return s.repository.Dump(ctx, part.ID, file, read)
}

func (s *snapshot) lacks(what string) error {
	return errs.Damaged.Errorf("backup %s lacks %s", s.backup.ID, what).
		Hint("choose another from: ssh dodo backup list %s %s", s.backup.Env, s.backup.App)
}

func (s *snapshot) readImage(ctx context.Context, add func(io.Reader) error) error {
	return s.read(ctx, snapshots.ImageFile, func(file io.Reader) error {
		for blobs := tar.NewReader(file); ; {
			_, err := blobs.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			if err := add(blobs); err != nil {
				return err
			}
		}
	})
}

func (s *snapshot) stage(ctx context.Context, r running, mover *volume.Mover, claim, name string) error {
	part, ok := s.backup.Holding(snapshots.VolumeFolder + name)
	switch {
	case ok:
		return mover.StageSnapshot(ctx, claim, s.repository.Repository, part.ID, name, r.showProgress("filling "+claim))
	case s.description.Hook != nil:
		return mover.StageEmpty(ctx, claim)
	}
	return s.lacks("the volume " + name)
}

func (s *snapshot) readDump(ctx context.Context, read func(io.Reader) error) error {
	return s.read(ctx, snapshots.DumpFile, read)
}

func (s *snapshot) close() { s.repository.Close() }
