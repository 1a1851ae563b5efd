package apps

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// A backup is a gzipped tar file: backup.json, app.yaml, chart.tgz, secrets/NAME, perhaps
// chart-secrets.json, perhaps image/DIGEST for each part of a kept image, then volumes/NAME/ for each volume in the
// order of backup.json, then end.
const (
	// Only a backup with an image needs format 2, so any other can still go to an older dodo.
	plainFormat, backupFormat = 1, 2
	imageDir                  = "image/"
	volumeDir                 = "volumes/"
	lastEntry                 = "end"
	chartSecrets              = "chart-secrets.json"
	// maxBackupHead bounds what is held in memory: all but the volumes.
	maxBackupHead = MaxChartSize + 8<<20
	// entryCost counts against maxBackupHead for each file, beside its size.
	entryCost = 1024
)

// Backup is all of an app but the content of its volumes.
type Backup struct {
	Format  int       `json:"format"`
	App     string    `json:"app"`
	Domain  string    `json:"domain"`
	Created time.Time `json:"created"`
	Volumes []Volume  `json:"volumes"`
	// Image is the digest of the image that it holds, if it holds one.
	Image string `json:"image,omitempty"`
	// HelmNumbers says how the numbers in File are read, as in store.Revision.
	HelmNumbers bool `json:"helmNumbers,omitempty"`
	// Hook is set in the description of a snapshot that has a dump.
	Hook *Hook `json:"hook,omitempty"`

	File    []byte            `json:"-"`
	Chart   []byte            `json:"-"`
	Secrets map[string][]byte `json:"-"`
	// ChartSecrets is empty in a backup of a dodo that did not save them.
	ChartSecrets []ChartSecret `json:"-"`
}

// ChartSecret is a Kubernetes Secret that the app's chart made, such as one with a random password.
type ChartSecret struct {
	Name string            `json:"name"`
	Type string            `json:"type"`
	Data map[string][]byte `json:"data"`
}

// Volume describes one volume in a backup.
type Volume struct {
	Name     string `json:"name"`
	Size     string `json:"size"`
	Position int    `json:"position"`
}

// BackupWriter writes a backup in constant memory.
type BackupWriter struct {
	zipped  *gzip.Writer
	entries *tar.Writer
	// head is the size of the files so far, as a reader counts it.
	head int
}

// NewBackupWriter writes b. Its volumes follow with Add.
func NewBackupWriter(w io.Writer, b Backup) (*BackupWriter, error) {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	bw := &BackupWriter{zipped: zipped, entries: tar.NewWriter(zipped)}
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
func (w *BackupWriter) writeHead(b Backup) error {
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

func (w *BackupWriter) file(name string, data []byte) error {
	w.head += len(data) + entryCost
	err := w.entries.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data)), ModTime: time.Now()})
	if err != nil {
		return err
	}
	_, err = w.entries.Write(data)
	return err
}

// moved returns an entry under another name. Owners stay as numbers only, as
// names mean different users in different images.
func moved(h tar.Header, rename func(string) string) *tar.Header {
	h.Name = rename(h.Name)
	if h.Typeflag == tar.TypeLink {
		h.Linkname = rename(h.Linkname)
	}
	h.Uname, h.Gname, h.Format, h.PAXRecords = "", "", tar.FormatGNU, nil
	return &h
}

// AddBlob writes one part of the image. All come before the volumes.
func (w *BackupWriter) AddBlob(digest string, size int64, content io.Reader) error {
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
func (w *BackupWriter) Add(volume string, h *tar.Header, content io.Reader) error {
	inBackup := func(name string) string { return volumeDir + volume + "/" + strings.TrimPrefix(name, "./") }
	if err := w.entries.WriteHeader(moved(*h, inBackup)); err != nil {
		return err
	}
	_, err := io.Copy(w.entries, content)
	return err
}

// Finish makes the backup whole. Without it, no reader accepts it.
func (w *BackupWriter) Finish() error {
	return errors.Join(w.file(lastEntry, nil), w.entries.Close(), w.zipped.Close())
}

// BackupReader reads a backup in constant memory.
type BackupReader struct {
	Backup
	zipped  io.Reader
	entries *tar.Reader
	next    *tar.Header
}

func damaged(cause any) error {
	return errs.Damaged.Errorf("the backup is damaged or cut off (%v), so nothing was changed", cause).
		Hint("send the whole file that `app backup` wrote")
}

// NewBackupReader reads up to the volumes. Only Finish tells whether that was sound.
func NewBackupReader(r io.Reader) (*BackupReader, error) {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, damaged(err)
	}
	br := &BackupReader{zipped: zipped, entries: tar.NewReader(zipped)}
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

func (r *BackupReader) describe(head map[string][]byte) error {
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
func (r *BackupReader) ReadImage(add func(io.Reader) error) (err error) {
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

func (r *BackupReader) skipImage() error { return r.ReadImage(func(io.Reader) error { return nil }) }

// EntryWriter takes a volume's entries, as a tar.Writer does.
type EntryWriter interface {
	WriteHeader(*tar.Header) error
	io.Writer
}

// CopyVolume writes the entries of a volume to w. Volumes are read in order.
func (r *BackupReader) CopyVolume(name string, w EntryWriter) error {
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
func (r *BackupReader) Finish() error {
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
