package backupfile

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"

	"dodo/store/util/errs"
)

// Reader reads a backup in constant memory.
type Reader struct {
	Backup
	zipped  io.Reader
	entries *tar.Reader
	next    *tar.Header
}

func damaged(cause any) error {
	return errs.Damaged.Errorf("the backup is damaged or cut off (%v), so nothing was changed", cause).
		Hint("send the whole file that `app backup` wrote")
}

// NewReader reads up to the volumes. Only Finish tells whether that was sound.
func NewReader(r io.Reader) (*Reader, error) {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, damaged(err)
	}
	br := &Reader{zipped: zipped, entries: tar.NewReader(zipped)}
	head := map[string][]byte{}
	for budget := int64(maxBackupHead); ; {
		br.next, err = br.entries.Next()
		if err != nil {
			return nil, damaged(err)
		}
		if name := br.next.Name; name == lastEntry || strings.HasPrefix(name, volumeDir) ||
			strings.HasPrefix(name, imageDir) {
			return br, br.describe(head)
		}
		budget -= br.next.Size + entryCost
		if budget < 0 {
			return nil, damaged("its settings are too large")
		}
		head[br.next.Name], err = io.ReadAll(br.entries)
		if err != nil {
			return nil, damaged(err)
		}
	}
}

func (r *Reader) describe(head map[string][]byte) error {
	if err := json.Unmarshal(head["backup.json"], &r.Backup); err != nil {
		return damaged("it has no backup.json")
	}
	if r.Format > backupFormat {
		return errs.Invalid.
			Errorf("the backup has format %d, and this dodo reads up to format %d", r.Format, backupFormat).
			Hint("restore it with a newer dodo")
	}
	r.File, r.Chart, r.Secrets = head["app.yaml"], head["chart.tgz"], map[string][]byte{}
	for name, data := range head {
		if secret, ok := strings.CutPrefix(name, "secrets/"); ok {
			r.Secrets[secret] = data
		}
	}
	if list, ok := head[chartSecrets]; ok {
		if err := json.Unmarshal(list, &r.ChartSecrets); err != nil {
			return damaged(chartSecrets + " cannot be read")
		}
	}
	return nil
}

// ReadImage gives add each part of the image. Whoever goes on to the volumes without it passes them over.
func (r *Reader) ReadImage(add func(io.Reader) error) (err error) {
	for strings.HasPrefix(r.next.Name, imageDir) {
		if err := add(r.entries); err != nil {
			return err
		}
		r.next, err = r.entries.Next()
		if err != nil {
			return damaged(err)
		}
	}
	return nil
}

func (r *Reader) skipImage() error { return r.ReadImage(func(io.Reader) error { return nil }) }

// EntryWriter takes a volume's entries, as a tar.Writer does.
type EntryWriter interface {
	WriteHeader(*tar.Header) error
	io.Writer
}

// CopyVolume writes the entries of a volume to w. Volumes are read in order.
func (r *Reader) CopyVolume(name string, w EntryWriter) error {
	if err := r.skipImage(); err != nil {
		return err
	}
	prefix := volumeDir + name + "/"
	inVolume := func(name string) string { return "./" + strings.TrimPrefix(name, prefix) }
	if !strings.HasPrefix(r.next.Name, prefix) {
		return damaged("the volume " + name + " is missing")
	}
	for strings.HasPrefix(r.next.Name, prefix) {
		if !strings.HasPrefix(path.Clean(r.next.Name)+"/", prefix) {
			return damaged("an entry points outside its volume")
		}
		if err := w.WriteHeader(moved(*r.next, inVolume)); err != nil {
			return err
		}
		_, err := io.Copy(w, r.entries)
		if errors.Is(err, io.ErrClosedPipe) {
			return err
		}
		if err != nil {
			return damaged(err)
		}
		r.next, err = r.entries.Next()
		if err != nil {
			return damaged(err)
		}
	}
	return nil
}

// Finish checks the end of the backup and its checksum, once all volumes are read.
func (r *Reader) Finish() error {
	if err := r.skipImage(); err != nil {
		return err
	}
	if r.next.Name != lastEntry {
		return damaged("it holds what its description does not")
	}
	if _, err := io.Copy(io.Discard, io.LimitReader(r.zipped, 1<<20)); err != nil {
		return damaged(err)
	}
	return nil
}
