package appbackup

import (
	"archive/tar"
	"context"
	"errors"
	"io"

	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// blobWriter takes the parts of an image.
type blobWriter interface {
	AddBlob(digest string, size int64, content io.Reader) error
}

func (s *Service) writeImage(r running, w blobWriter, digest string) error {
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

// blobArchive is an image as a snapshot has it: a tar file of its parts, with nothing in it that changes by the day.
type blobArchive struct{ *tar.Writer }

func (w blobArchive) AddBlob(digest string, size int64, content io.Reader) error {
	if err := w.WriteHeader(&tar.Header{Name: digest, Mode: 0o600, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(w, content)
	return err
}

// RestoreImage gives an environment the image in a staged backup or a snapshot. It stays until done is called, and
// from then on if an app names it.
func (s *Service) RestoreImage(ctx context.Context, env store.Env, staged string) (done func(), err error) {
	from, err := s.open(ctx, target.OfEnv(env), staged)
	if err != nil {
		return nil, err
	}
	defer from.close()
	in, done := s.Images.BeginImport(ctx, env)
	err = from.readImage(ctx, func(blob io.Reader) error {
		_, err := in.AddBlob(blob)
		return err
	})
	if err == nil {
		err = in.CheckOwn(from.describe().Image)
	}
	if err != nil {
		done()
		return nil, err
	}
	return done, nil
}
