package expect

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"slices"
	"testing"
)

// Archive returns a gzipped tar file, from pairs of name and content. It skips a fuzzed input that none can hold.
func Archive(t *testing.T, entries ...string) []byte {
	var buf bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&buf, gzip.NoCompression)
	w := tar.NewWriter(zipped)
	for pair := range slices.Chunk(entries, 2) {
		err := w.WriteHeader(&tar.Header{Name: pair[0], Size: int64(len(pair[1]))})
		_, writeErr := w.Write([]byte(pair[1]))
		if err != nil || writeErr != nil {
			t.Skip("no tar file holds that")
		}
	}
	if err := errors.Join(w.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}
