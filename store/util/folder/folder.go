// Package folder holds a small folder's files in memory, and reads and writes them as tar files.
package folder

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// File is one of a folder's.
type File struct {
	Data       []byte
	Executable bool
}

// Mode is that with which git would check the file out.
func (f File) Mode() int64 {
	if f.Executable {
		return 0o755
	}
	return 0o644
}

// Files are by their paths, such as conf/site.conf.
type Files map[string]File

// Names lists the paths in order.
func (files Files) Names() []string { return slices.Sorted(maps.Keys(files)) }

// Has reports whether there is a file at a path.
func (files Files) Has(name string) bool {
	_, has := files[name]
	return has
}

// Below returns the files of a subfolder, by their paths within it. "." is the folder itself.
func (files Files) Below(dir string) Files {
	below := Files{}
	for name, file := range files {
		if rest, ok := strings.CutPrefix(name, dir+"/"); ok || dir == "." {
			below[rest] = file
		}
	}
	return below
}

// WriteTar writes the files with a prefix before each path. The same files always give the same bytes.
func (files Files) WriteTar(w io.Writer, prefix string) error {
	archive := tar.NewWriter(w)
	for _, name := range files.Names() {
		file := files[name]
		header := &tar.Header{Name: prefix + name, Mode: file.Mode(), Size: int64(len(file.Data))}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// ErrTooLarge means that a folder's files are, together.
var ErrTooLarge = errors.New("the folder is too large")

// ReadTar reads the files of a tar file, but for those that are skipped. It takes none that is larger than maxFile,
// and up to maxAll bytes.
func ReadTar(from io.Reader, maxFile, maxAll int, skip func(name string) bool) (Files, error) {
	files := Files{}
	for entries := tar.NewReader(from); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		name := path.Clean(header.Name)
		if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader || skip(name) {
			continue
		}
		if err := checkEntry(name, header, maxFile); err != nil {
			return nil, err
		}
		// A sparse file is larger than its part of the archive.
		if maxAll -= int(header.Size); maxAll < 0 {
			return nil, ErrTooLarge
		}
		data, err := io.ReadAll(entries)
		if err != nil {
			return nil, err
		}
		files[name] = File{Data: data, Executable: header.Mode&0o100 != 0}
	}
}

func checkEntry(name string, header *tar.Header, maxFile int) error {
	const leaveOut = "leave it out with tar's --exclude"
	switch shown := text.Shorten(name, 200); {
	case !fs.ValidPath(name):
		return errs.Invalid.Errorf("the archive's entry %q points outside the folder", shown).
			Hint("pack the folder from within, as with: tar -cz .")
	case header.Typeflag != tar.TypeReg:
		return errs.Invalid.Errorf("the archive's entry %q is a link or a special file", shown).
			Hint("%s, or pack the file itself with --dereference --hard-dereference", leaveOut)
	case header.Size > int64(maxFile):
		return errs.Limit.Errorf("the archive's entry %q is larger than the limit of %s", shown, text.Size(maxFile)).
			Hint("%s, and copy data into the app's volume with sftp or rsync", leaveOut)
	}
	return nil
}
