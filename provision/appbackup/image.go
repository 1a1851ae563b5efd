package appbackup

import (
	"context"
	"errors"
	"io"

	"dodo/apps"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

func (s *Service) writeImage(r running, w *apps.BackupWriter, digest string) error {
	if digest == "" {
		return nil
	}
	r.run.Await("copying its image", false)
	library := s.Images.Images.Of(r.Target.Scope())
	blobs, err := library.Blobs(digest)
	if err != nil {
		return errs.Damaged.Errorf("dodo's copy of its image is not whole: %w", err).
			Hint("a server admin can see how to mend it with: ssh dodo doctor")
	}
	for _, blob := range blobs {
		file, err := library.OpenBlob(blob.Digest)
		if err != nil {
			return err
		}
		if err := errors.Join(w.AddBlob(blob.Digest.String(), blob.Size, file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// RestoreImage gives an environment the image in a staged backup. It stays until done is called, and from then on if an
// app names it.
func (s *Service) RestoreImage(ctx context.Context, env store.Env, staged string) (done func(), err error) {
	backup, closeBackup, err := s.Staging.Open(target.OfEnv(env), staged)
	if err != nil {
		return nil, err
	}
	defer closeBackup()
	in, done := s.Images.BeginImport(ctx, env)
	err = backup.ReadImage(func(blob io.Reader) error {
		_, err := in.AddBlob(blob)
		return err
	})
	if err == nil {
		err = in.CheckOwn(backup.Image)
	}
	if err != nil {
		done()
		return nil, err
	}
	return done, nil
}
