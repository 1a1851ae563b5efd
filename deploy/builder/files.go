package builder

import (
	"archive/tar"
	"bytes"
	"io"
)

func packFiles(files map[string][]byte) (io.Reader, error) {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for name, content := range files {
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(content); err != nil {
			return nil, err
		}
	}
	return &packed, w.Close()
}

// maxResults is above what build.sh prints.
const maxResults = 8 << 20

// boundedBuffer drops what is written past maxResults.
type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxResults-len(*b))]...)
	return len(p), nil
}

// unpackFiles returns the files of a tar file, as far as it is whole.
func unpackFiles(from io.Reader) map[string][]byte {
	files := map[string][]byte{}
	for entries, room := tar.NewReader(from), int64(maxResults); ; {
		header, err := entries.Next()
		// A sparse file is larger than its part of the archive.
		if err != nil || header.Size > room {
			return files
		}
		content, err := io.ReadAll(entries)
		if err != nil {
			return files
		}
		files[header.Name], room = content, room-header.Size
	}
}
