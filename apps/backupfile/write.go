package backupfile

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Writer writes a backup in constant memory.
type Writer struct {
	zipped  *gzip.Writer
	entries *tar.Writer
	// head is the size of the files so far, as a reader counts it.
	head int
}

// NewWriter writes b. Its volumes follow with Add.
func NewWriter(w io.Writer, b Backup) (*Writer, error) {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	bw := &Writer{zipped: zipped, entries: tar.NewWriter(zipped)}
	if err := bw.writeHead(b); err != nil {
		return bw, err
	}
	if bw.head > maxBackupHead {
		return bw, errs.Limit.
			Errorf("the app's chart, settings and secrets are larger than the %s that a restore reads",
				text.Size(maxBackupHead)).
			Hint("remove secrets that it does not need")
	}
	return bw, nil
}

// writeHead writes all that comes before the volumes.
func (w *Writer) writeHead(b Backup) error {
	b.Format = plainFormat
	if b.Image != "" {
		b.Format = backupFormat
	}
	description, err := json.MarshalIndent(b, "", "  ")
	if err != nil {
		return err
	}
	type file struct {
		name string
		data []byte
	}
	files := []file{{"backup.json", description}, {"app.yaml", b.File}, {"chart.tgz", b.Chart}}
	for _, name := range slices.Sorted(maps.Keys(b.Secrets)) {
		files = append(files, file{"secrets/" + name, b.Secrets[name]})
	}
	if len(b.ChartSecrets) > 0 {
		list, _ := json.Marshal(b.ChartSecrets) // it holds only strings and bytes
		files = append(files, file{chartSecrets, list})
	}
	for _, f := range files {
		if err := w.file(f.name, f.data); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) file(name string, data []byte) error {
	w.head += len(data) + entryCost
	err := w.entries.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data)), ModTime: time.Now()})
	if err != nil {
		return err
	}
	_, err = w.entries.Write(data)
	return err
}

// AddBlob writes one part of the image. All come before the volumes.
func (w *Writer) AddBlob(digest string, size int64, content io.Reader) error {
	header := &tar.Header{
		Name: imageDir + strings.TrimPrefix(digest, "sha256:"), Mode: 0o600, Size: size, ModTime: time.Now(),
	}
	if err := w.entries.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(w.entries, content)
	return err
}

// Add writes one entry of a volume.
func (w *Writer) Add(volume string, h *tar.Header, content io.Reader) error {
	inBackup := func(name string) string { return volumeDir + volume + "/" + strings.TrimPrefix(name, "./") }
	if err := w.entries.WriteHeader(moved(*h, inBackup)); err != nil {
		return err
	}
	_, err := io.Copy(w.entries, content)
	return err
}

// Finish makes the backup whole. Without it, no reader accepts it.
func (w *Writer) Finish() error {
	return errors.Join(w.file(lastEntry, nil), w.entries.Close(), w.zipped.Close())
}
