// Package archive is the format of a backup of all of dodo: a data folder and
// a manifest, in a tar file, compressed with gzip and encrypted with age.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"
)

// ManifestName is the file that has the Manifest.
const ManifestName = "manifest.json"

// Manifest says what a backup holds. It is the archive's first file.
type Manifest struct {
	// Format is the data folder's.
	Format       int       `json:"format"`
	Created      time.Time `json:"created"`
	Environments int       `json:"environments"`
	// Data names the file in incoming/ that has an app's volumes, by ENV/APP.
	Data map[string]string `json:"data"`
	// LeftOut says why an app's volumes are not there, by ENV/APP.
	LeftOut map[string]string `json:"leftOut"`
	// Older has the time of an app's data, if its backup has failed and an earlier one stands in.
	Older map[string]time.Time `json:"older,omitempty"`
	// Damaged says what was wrong with a repository or a kept chart, of which the backup has all that there was.
	Damaged map[string]string `json:"damaged,omitempty"`
	// Partial means that something was damaged, or that an app's data was asked for and is not there.
	Partial bool `json:"partial"`
}

// Write packs a folder whose files do not change.
func Write(to io.Writer, recipients []age.Recipient, m Manifest, dir string) error {
	sealed, err := age.Encrypt(to, recipients...)
	if err != nil {
		return err
	}
	// Most of it is compressed already.
	zipped, _ := gzip.NewWriterLevel(sealed, gzip.BestSpeed)
	w := tar.NewWriter(zipped)
	manifest, err := json.Marshal(m)
	if err != nil {
		return err
	}
	// After an error nothing is closed: an archive that is not whole must not get the ending of one.
	header := &tar.Header{Name: ManifestName, Mode: 0o600, Size: int64(len(manifest)), ModTime: m.Created}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	if _, err := w.Write(manifest); err != nil {
		return err
	}
	if err := w.AddFS(os.DirFS(dir)); err != nil {
		return err
	}
	for _, layer := range []io.Closer{w, zipped, sealed} {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return nil
}

// Link gives dir the files under a path of another folder, as they are now,
// provided that they are only ever replaced whole. What is not there is skipped.
func Link(dir, from, path string, skip func(name string) bool) error {
	return filepath.WalkDir(filepath.Join(from, path), func(file string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(from, file) // it is below from
		switch target := filepath.Join(dir, name); {
		case err != nil:
		case skip(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case skip(entry.Name()):
		case entry.IsDir():
			err = os.MkdirAll(target, 0o700)
		default:
			err = link(file, target)
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	})
}

// link copies where a file system has no hard links.
func link(file, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	err := os.Link(file, target)
	if err == nil || os.IsNotExist(err) {
		return err
	}
	from, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	return create(target, from)
}

func create(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, content); err != nil {
		_ = file.Close() // the first error says more
		return err
	}
	return file.Close()
}
