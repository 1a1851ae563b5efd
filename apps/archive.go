package apps

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dodo/store/util/errs"
	"dodo/store/util/folder"
	"dodo/store/util/text"
)

// Pack makes a chart archive. The same files always give the same archive.
func Pack(files map[string][]byte) ([]byte, error) { return packBelow("chart", plainFiles(files)) }

// PackChart is Pack for a folder. Helm takes no file of a chart for a program.
func PackChart(files folder.Files) ([]byte, error) {
	contents := map[string][]byte{}
	for name, file := range files {
		contents[name] = file.Data
	}
	return Pack(contents)
}

func plainFiles(contents map[string][]byte) folder.Files {
	files := folder.Files{}
	for name, data := range contents {
		files[name] = folder.File{Data: data}
	}
	return files
}

func packBelow(top string, files folder.Files) ([]byte, error) {
	var buf bytes.Buffer
	zipped := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipped)
	zipped.Reset(&buf)
	err := errors.Join(files.WriteTar(zipped, top+"/"), zipped.Close())
	return buf.Bytes(), err
}

// zippers are kept, as making one costs more than packing a small chart.
var zippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// Unpack returns all files of a chart archive.
func Unpack(archive []byte) (map[string][]byte, error) {
	files, err := unpack(archive, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	if name, found := unfitForGit(plainFiles(files)); found {
		return nil, errs.Invalid.Errorf("the chart's entry %q cannot go into a repository", text.Shorten(name, 200)).
			Hint("leave it out with .helmignore")
	}
	return files, nil
}

// Folder returns all the chart's files, as they go into a repository.
func (c *Chart) Folder() (folder.Files, error) {
	if c.Compose != nil {
		return maps.Clone(c.Compose.Files), nil
	}
	files, err := Unpack(c.Archive)
	return plainFiles(files), err
}

// unfitForGit finds a file that would make a repository one that git refuses to check out.
func unfitForGit(files folder.Files) (name string, found bool) {
	for name := range files {
		bad := !fs.ValidPath(name) || name == "." || len(name) > maxEntryName || gitsOwn.MatchString(name)
		for dir := path.Dir(name); !bad && dir != "."; dir = path.Dir(dir) {
			bad = files.Has(dir)
		}
		if bad {
			return name, true
		}
	}
	return "", false
}

var gitsOwn = regexp.MustCompile(`(?i)(^|/)(\.git|git~1|\.gitmodules)[. ]*(/|:|$)|[^\PC]`)

func notWhole(cause error) error {
	return errs.Invalid.Errorf("the chart is not a whole archive (%v)", cause).
		Hint("send the .tgz file that `helm package` makes")
}

var errUnpacksTooLarge = errs.Limit.Errorf("the chart unpacks to more than the limit of %d MiB", MaxUnpackedSize>>20)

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
		return nil, notWhole(err)
	}
	limited := &io.LimitedReader{R: unzipped, N: *budget}
	defer func() { *budget = limited.N }()
	files, err := readEntries(limited, wanted)
	// What the limit has cut off is not broken.
	if limited.N == 0 {
		return nil, errUnpacksTooLarge
	}
	return files, err
}

func readEntries(unzipped io.Reader, wanted func(name string) bool) (map[string][]byte, error) {
	files, entries := map[string][]byte{}, tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, notWhole(err)
		}
		name, err := entryName(header)
		if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg || name == "" || !wanted(name) {
			continue
		}
		files[name], err = io.ReadAll(entries)
		if err != nil {
			return nil, notWhole(err)
		}
	}
	// gzip's checksum comes last.
	if _, err := io.Copy(io.Discard, unzipped); err != nil {
		return nil, notWhole(err)
	}
	return files, nil
}

// entryName checks an entry, and returns its path within the chart's folder.
func entryName(header *tar.Header) (string, error) {
	entry := strings.TrimPrefix(strings.ReplaceAll(header.Name, `\`, "/"), "./")
	switch {
	case header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink:
		return "", errs.Invalid.Errorf("the chart's entry %q is a link, and dodo follows none", header.Name).
			Hint("pack the file itself")
	case path.IsAbs(entry) || slices.Contains(strings.Split(entry, "/"), ".."):
		return "", errs.Invalid.Errorf("the chart's entry %q points outside the chart", header.Name).
			Hint("pack it with `helm package`")
	case header.Size > maxFileSize:
		return "", errs.Limit.Errorf("the chart's entry %q is larger than the limit of %d MiB",
			header.Name, maxFileSize>>20)
	}
	_, name, _ := strings.Cut(entry, "/")
	return name, nil
}

// SplitArchive parts a chart archive from whatever follows it, as after `cat chart.tgz values.yaml`.
func SplitArchive(data []byte) (archive, rest []byte, err error) {
	// gzip reads no further than its end from a reader that has ReadByte.
	source := bytes.NewReader(data)
	unzipped, err := gzip.NewReader(source)
	if err != nil {
		return nil, nil, notWhole(err)
	}
	unzipped.Multistream(false)
	size, err := io.Copy(io.Discard, io.LimitReader(unzipped, MaxUnpackedSize))
	if err != nil {
		return nil, nil, notWhole(err)
	}
	if size == MaxUnpackedSize {
		return nil, nil, errUnpacksTooLarge
	}
	end := len(data) - source.Len()
	return data[:end], data[end:], nil
}
