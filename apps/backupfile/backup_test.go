package backupfile

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var sampleBackup = Backup{
	Format:       plainFormat,
	App:          "wiki",
	Created:      time.Date(2026, time.January, 2, 3, 4, 5, 0, time.UTC),
	Volumes:      []Volume{{Name: "data", Size: "1Gi"}},
	File:         []byte("source: wiki\n"),
	Chart:        []byte("a chart"),
	Secrets:      map[string][]byte{"wiki.password": []byte("hunter2")},
	ChartSecrets: []ChartSecret{{Name: "db", Data: map[string][]byte{"key": {0xff}}}},
}

func writeBackup(t *testing.T) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file, sampleBackup)
	expect.Must(t, err)
	page := &tar.Header{Name: "./page", Mode: 0o640, Uid: 33, Uname: "www-data", Size: 4}
	expect.Must(t, w.Add("data", page, strings.NewReader("text")))
	link := &tar.Header{Name: "./same", Typeflag: tar.TypeLink, Linkname: "./page"}
	expect.Must(t, w.Add("data", link, strings.NewReader("")))
	expect.Must(t, w.Finish())
	return file.Bytes()
}

// readBackup returns a backup's description, and its volumes as one tar file.
func readBackup(file []byte) (Backup, *tar.Reader, error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return Backup{}, nil, err
	}
	var volumes bytes.Buffer
	w := tar.NewWriter(&volumes)
	for _, volume := range r.Volumes {
		if err := r.CopyVolume(volume.Name, w); err != nil {
			return Backup{}, nil, err
		}
	}
	return r.Backup, tar.NewReader(&volumes), errors.Join(r.Finish(), w.Close())
}

func TestABackupComesBackWhole(t *testing.T) {
	got, volume, err := readBackup(writeBackup(t))
	expect.Must(t, err)
	if !reflect.DeepEqual(got, sampleBackup) {
		t.Errorf("got %+v", got)
	}
	page, err := volume.Next()
	expect.Must(t, err)
	content, err := io.ReadAll(volume)
	expect.Must(t, err)
	if page.Name != "./page" || page.Mode != 0o640 || page.Uid != 33 || page.Uname != "" || string(content) != "text" {
		t.Errorf("got %+v with %q", page, content)
	}
	if link, err := volume.Next(); err != nil || link.Linkname != "./page" {
		t.Errorf("got %+v, %v", link, err)
	}
}

func TestABackupThatIsCutOffAnywhereIsRefused(t *testing.T) {
	file := writeBackup(t)
	for length := range file {
		_, _, err := readBackup(file[:length])
		expect.Refused(t, err, errs.Damaged, "damaged or cut off")
	}
}

func TestABackupMustHoldWhatItDescribes(t *testing.T) {
	const oneVolume = `{"format": 1, "volumes": [{"name": "v"}]}`
	for reason, entries := range map[string][]string{
		"it has no backup.json":              {"app.yaml", ""},
		"chart-secrets.json cannot be read":  {"backup.json", "{}", chartSecrets, "["},
		"the volume v is missing":            {"backup.json", oneVolume},
		"an entry points outside its volume": {"backup.json", oneVolume, "volumes/v/../a", ""},
		"what its description does not":      {"backup.json", oneVolume, "volumes/v/a", "", "volumes/w/a", ""},
	} {
		_, _, err := readBackup(expect.Archive(t, append(entries, lastEntry, "")...))
		expect.Refused(t, err, errs.Damaged, reason)
	}
	_, _, err := readBackup(expect.Archive(t, "backup.json", `{"format": 3}`, lastEntry, ""))
	expect.Refused(t, err, errs.Invalid, "restore it with a newer dodo")
}

func TestNoBackupIsWrittenThatARestoreWouldRefuse(t *testing.T) {
	_, err := NewWriter(io.Discard, Backup{Chart: make([]byte, maxBackupHead)})
	expect.Refused(t, err, errs.Limit, "larger than the 18 MiB that a restore reads")
}
