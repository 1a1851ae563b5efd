package backupfile

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"testing"

	"dodo/store/util/expect"
)

func checkEntriesAreLocal(t *testing.T, volume io.Reader) {
	entries := tar.NewReader(volume)
	for {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return
		}
		if err != nil || !filepath.IsLocal(h.Name) {
			t.Fatalf("the volume was given %+v, %v", h, err)
		}
	}
}

func FuzzBackup(f *testing.F) {
	const description = `{"format": 1, "volumes": [{"name": "v"}]}`
	f.Add(description, "volumes/v/a", uint(0))
	f.Add(description, "volumes/v/../../a", uint(0))
	f.Add(description, "volumes/v/a", uint(2))
	f.Fuzz(func(t *testing.T, description, name string, cut uint) {
		archive := expect.Archive(t, "backup.json", description, "volumes/v/", "", name, "data", lastEntry, "")
		cut %= uint(len(archive))
		r, err := NewReader(bytes.NewReader(archive[:len(archive)-int(cut)]))
		if err != nil {
			return
		}
		for _, volume := range r.Volumes {
			var copied bytes.Buffer
			err = errors.Join(err, r.CopyVolume(volume.Name, tar.NewWriter(&copied)))
			checkEntriesAreLocal(t, &copied)
		}
		if err != nil {
			return
		}
		if err := r.Finish(); err == nil && cut > 0 {
			t.Fatal("a backup that is cut off was read")
		}
	})
}
