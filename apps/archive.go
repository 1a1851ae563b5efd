package apps

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dodo/store/util/text"
)

// Pack makes a chart archive. The same files always give the same archive.
func Pack(files map[string][]byte) ([]byte, error) {
	var buf bytes.Buffer
	zipped := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipped)
	zipped.Reset(&buf)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: "chart/" + name, Mode: 0o644, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return buf.Bytes(), err
}

// zippers are kept, as making one costs more than packing a small chart.
var zippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// Unpack returns all files of a chart archive.
func Unpack(archive []byte) (map[string][]byte, error) {
	files, err := unpack(archive, func(string) bool { return true })
	for name := range files {
		// These would make the repository one that git refuses to check out.
		bad := !fs.ValidPath(name) || name == "." || len(name) > maxEntryName || gitsOwn.MatchString(name)
		for dir := path.Dir(name); !bad && dir != "."; dir = path.Dir(dir) {
			bad = files[dir] != nil
		}
		if bad {
			return nil, fmt.Errorf("the chart's entry %q cannot go into a repository; leave it out with .helmignore", text.Shorten(name, 200))
		}
	}
	return files, err
}

var gitsOwn = regexp.MustCompile(`(?i)(^|/)(\.git|git~1|\.gitmodules)[. ]*(/|:|$)|[^\PC]`)

const notWhole = "the chart is not a whole archive (%v); send the .tgz file that `helm package` makes"

var errUnpacksTooLarge = fmt.Errorf("the chart unpacks to more than the limit of %d MiB", MaxUnpackedSize>>20)

// unpack checks every entry of an archive, and returns the wanted files.
func unpack(archive []byte, wanted func(name string) bool) (map[string][]byte, error) {
	if err := checkNotPointer("the chart's archive", archive); err != nil {
		return nil, err
	}
	return unpackWithin(archive, new(int64(MaxUnpackedSize)), wanted)
}

// unpackWithin takes what it has unzipped off a budget of bytes.
func unpackWithin(archive []byte, budget *int64, wanted func(name string) bool) (map[string][]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf(notWhole, err)
	}
	limited := &io.LimitedReader{R: unzipped, N: *budget}
	defer func() { *budget = limited.N }()
	files := map[string][]byte{}
	for entries := tar.NewReader(limited); err == nil; {
		var header *tar.Header
		if header, err = entries.Next(); err != nil {
			break
		}
		entry := strings.TrimPrefix(strings.ReplaceAll(header.Name, `\`, "/"), "./")
		_, name, _ := strings.Cut(entry, "/")
		switch {
		case header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink:
			return nil, fmt.Errorf("the chart's entry %q is a link, and dodo follows none; pack the file itself", header.Name)
		case path.IsAbs(entry) || slices.Contains(strings.Split(entry, "/"), ".."):
			return nil, fmt.Errorf("the chart's entry %q points outside the chart; pack it with `helm package`", header.Name)
		case header.Size > maxFileSize:
			return nil, fmt.Errorf("the chart's entry %q is larger than the limit of %d MiB", header.Name, maxFileSize>>20)
		case header.Typeflag == tar.TypeReg && name != "" && wanted(name):
			files[name], err = io.ReadAll(entries)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, limited) // gzip's checksum comes last
	}
	if limited.N == 0 {
		return nil, errUnpacksTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf(notWhole, err)
	}
	return files, nil
}

// SplitArchive parts a chart archive from whatever follows it, as after `cat chart.tgz values.yaml`.
func SplitArchive(data []byte) (archive, rest []byte, err error) {
	// gzip reads no further than its end from a reader that has ReadByte.
	source := bytes.NewReader(data)
	unzipped, err := gzip.NewReader(source)
	if err != nil {
		return nil, nil, fmt.Errorf(notWhole, err)
	}
	unzipped.Multistream(false)
	size, err := io.Copy(io.Discard, io.LimitReader(unzipped, MaxUnpackedSize))
	if err != nil {
		return nil, nil, fmt.Errorf(notWhole, err)
	}
	if size == MaxUnpackedSize {
		return nil, nil, errUnpacksTooLarge
	}
	end := len(data) - source.Len()
	return data[:end], data[end:], nil
}
