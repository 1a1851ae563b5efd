package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// maxEntries leaves room for the three files that an older Docker writes for each layer.
const maxEntries = 2000

// saved is one image in the manifest.json of `docker save`.
type saved struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func notAnArchive(cause any) error {
	return errs.Invalid.Errorf("standard input is not a whole image archive (%v)", cause).
		Hint("send what `docker save IMAGE` writes, or an OCI archive")
}

// ReadArchive imports what `docker save` writes, or an OCI archive, either of them plain or gzipped. It returns the
// image with the name that the archive gives it, if any.
func (in *Import) ReadArchive(from io.Reader) (_ Image, name string, err error) {
	buffered := bufio.NewReaderSize(from, 256<<10)
	from = buffered
	if start, _ := buffered.Peek(len(gzipMark)); bytes.Equal(start, gzipMark) {
		from, err = gzip.NewReader(buffered)
		if err != nil {
			return Image{}, "", notAnArchive(err)
		}
	}
	files, err := in.storeEntries(tar.NewReader(from))
	if err != nil {
		return Image{}, "", err
	}
	lacks := func(ocispec.Descriptor) (io.ReadCloser, error) {
		return nil, notAnArchive("it lacks a part of the image")
	}
	if list, ok := files["manifest.json"]; ok {
		return in.takeSaved(list, files, lacks)
	}
	index, ok := files[ocispec.ImageIndexFile]
	if !ok {
		return Image{}, "", notAnArchive("it has no manifest.json or index.json, as one from `docker export` has not")
	}
	var doc document
	if err := in.library.readJSON(index.Digest, &doc); err != nil || len(doc.Manifests) == 0 {
		return Image{}, "", notAnArchive("its index.json names no image")
	}
	image, err := in.Take(index, lacks)
	return image, doc.Manifests[0].Annotations[ocispec.AnnotationRefName], err
}

// storeEntries makes a blob of each file, as the archive says only at its end which of them count.
func (in *Import) storeEntries(entries *tar.Reader) (map[string]ocispec.Descriptor, error) {
	files, links := map[string]ocispec.Descriptor{}, map[string]string{}
	for range maxEntries {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			for name, target := range links {
				files[name] = files[target]
			}
			return files, nil
		}
		if err != nil {
			return nil, notAnArchive(err)
		}
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeSymlink: // Docker writes a layer that repeats so
			links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeReg:
			files[name], err = in.AddBlob(entries)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, notAnArchive("it is cut off")
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, notAnArchive(fmt.Sprintf("it has more than %d entries, as one from `docker export` has", maxEntries))
}

func (in *Import) takeSaved(
	list ocispec.Descriptor, files map[string]ocispec.Descriptor, lacks Fetch,
) (_ Image, name string, err error) {
	var images []saved
	if err := in.library.readJSON(list.Digest, &images); err != nil || len(images) == 0 {
		return Image{}, "", notAnArchive("its manifest.json names no image")
	}
	if len(images) > 1 {
		return Image{}, "", errs.Invalid.Errorf("the archive holds %d images", len(images)).
			Hint("save one, by its name and tag")
	}
	var parts []ocispec.Descriptor
	for _, file := range append([]string{images[0].Config}, images[0].Layers...) {
		part := files[path.Clean(file)]
		if part.Digest == "" {
			return Image{}, "", notAnArchive("it lacks " + text.Shorten(file, 100))
		}
		parts = append(parts, part)
	}
	image, err := in.assemble(parts[0], parts[1:], lacks)
	return image, append(images[0].RepoTags, "")[0], err
}
