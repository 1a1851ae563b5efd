package image

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// maxLayers is above the 127 that Linux can stack.
	maxLayers = 256
	// maxDepth is how many indexes may lead to a manifest.
	maxDepth = 4
	// roomCheckEvery is how many bytes are written between two looks at the quota.
	roomCheckEvery = 16 << 20
)

// Image is what dodo needs to know of one that it keeps.
type Image struct {
	// Digest is that of its manifest.
	Digest string
	// Arch is the kind of processor that it runs on.
	Arch string
	// Port is the lowest TCP port that it declares, if any.
	Port   int
	Config store.ImageConfig
}

// Import brings images into a library. Until Close, nothing is collected there.
type Import struct {
	// CheckRoom is called as the library grows, and ends the import with its error.
	CheckRoom func() error
	// Arches are the kinds of processor to choose an image for. With none, any will do.
	Arches []string

	library *Library
	Close   func()
}

// BeginImport returns an import, which the caller must Close.
func (l *Library) BeginImport(checkRoom func() error, arches []string) *Import {
	l.importing.RLock()
	return &Import{CheckRoom: checkRoom, Arches: arches, library: l, Close: sync.OnceFunc(l.importing.RUnlock)}
}

// AddBlob stores what it reads under its digest, and returns once that is on the disk.
func (in *Import) AddBlob(from io.Reader) (blob ocispec.Descriptor, err error) {
	dir := in.library.dir
	if err := store.MakeFolder(dir); err != nil {
		return blob, err
	}
	file, err := os.CreateTemp(dir, partialPrefix)
	if err != nil {
		return blob, err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }() // a whole one has been synced and renamed
	digester := digest.SHA256.Digester()
	for ended := false; !ended; {
		n, err := io.CopyN(io.MultiWriter(file, digester.Hash()), from, roomCheckEvery)
		ended, blob.Size = errors.Is(err, io.EOF), blob.Size+n
		if err != nil && !ended {
			return blob, err
		}
		if err := in.CheckRoom(); err != nil {
			return blob, err
		}
	}
	blob.Digest = digester.Digest()
	if err := file.Sync(); err != nil {
		return blob, err
	}
	if err := os.Rename(file.Name(), filepath.Join(dir, blob.Digest.Encoded())); err != nil {
		return blob, err
	}
	return blob, store.Sync(dir)
}

// Fetch opens a blob of an image that is elsewhere.
type Fetch func(ocispec.Descriptor) (io.ReadCloser, error)

// need fetches a blob, unless the library has it.
func (in *Import) need(blob ocispec.Descriptor, fetch Fetch) error {
	if in.library.has(blob.Digest) {
		return nil
	}
	if err := blob.Digest.Validate(); err != nil {
		return errs.Invalid.Errorf("the image names a part as %q", text.Shorten(blob.Digest.String(), 80))
	}
	from, err := fetch(blob)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	stored, err := in.AddBlob(from)
	if err != nil {
		return err
	}
	if stored.Digest != blob.Digest {
		return errs.Damaged.Errorf("the image's part %s has arrived with other content", blob.Digest)
	}
	return nil
}

// document is a manifest, or an index of them.
type document struct {
	Manifests []ocispec.Descriptor `json:"manifests"`
	Config    ocispec.Descriptor   `json:"config"`
	Layers    []ocispec.Descriptor `json:"layers"`
}

// Take copies the image that a manifest or an index describes. It fetches only what the library lacks.
func (in *Import) Take(root ocispec.Descriptor, fetch Fetch) (Image, error) {
	for range maxDepth {
		var doc document
		if err := in.need(root, fetch); err != nil {
			return Image{}, err
		}
		if err := in.library.readJSON(root.Digest, &doc); err != nil {
			return Image{}, errs.Invalid.Errorf("the image's manifest cannot be read: %v", err)
		}
		if len(doc.Manifests) == 0 {
			return in.assemble(doc.Config, doc.Layers, fetch)
		}
		var err error
		root, err = in.choose(doc.Manifests)
		if err != nil {
			return Image{}, err
		}
	}
	return Image{}, errTooDeep
}

// choose picks the first entry of an index that the cluster can run, or that does not say.
func (in *Import) choose(entries []ocispec.Descriptor) (ocispec.Descriptor, error) {
	var refusal error
	for _, entry := range entries {
		if entry.Platform == nil {
			return entry, nil
		}
		err := in.checkPlatform(*entry.Platform)
		if err == nil {
			return entry, nil
		}
		if refusal == nil {
			refusal = err
		}
	}
	return ocispec.Descriptor{}, refusal
}

func (in *Import) checkPlatform(p ocispec.Platform) error {
	if p.OS == "linux" && (len(in.Arches) == 0 || slices.Contains(in.Arches, p.Architecture)) {
		return nil
	}
	wanted := append(slices.Clone(in.Arches), "amd64")[0]
	return errs.Invalid.
		Errorf("the image is for %s, which no node of the cluster is", text.Shorten(p.OS+"/"+p.Architecture, 40)).
		Hint("build it with: docker build --platform linux/%s", wanted)
}

// assemble writes a manifest of dodo's own for an image's parts. Theirs could send a node to any address for a layer.
func (in *Import) assemble(config ocispec.Descriptor, layers []ocispec.Descriptor, fetch Fetch) (Image, error) {
	if len(layers) > maxLayers {
		return Image{}, errs.Limit.Errorf("the image has more than the limit of %d layers", maxLayers)
	}
	if err := in.need(config, fetch); err != nil {
		return Image{}, err
	}
	var settings ocispec.Image
	if err := in.library.readJSON(config.Digest, &settings); err != nil || len(settings.RootFS.DiffIDs) != len(layers) {
		return Image{}, errs.Invalid.Errorf("that is no container image, as its configuration does not fit its layers")
	}
	if err := in.checkPlatform(settings.Platform); err != nil {
		return Image{}, err
	}
	var parts []ocispec.Descriptor
	for _, blob := range append([]ocispec.Descriptor{config}, layers...) {
		if err := in.need(blob, fetch); err != nil {
			return Image{}, err
		}
		part, err := in.describeLayer(blob.Digest)
		if err != nil {
			return Image{}, err
		}
		parts = append(parts, part)
	}
	parts[0].MediaType = ocispec.MediaTypeImageConfig
	manifest, _ := json.Marshal(ocispec.Manifest{ // it holds only strings and numbers
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: parts[0], Layers: parts[1:],
	})
	stored, err := in.AddBlob(bytes.NewReader(manifest))
	var docker dockerConfig
	_ = in.library.readJSON(config.Digest, &docker) // what has another form declares nothing
	return Image{
		Digest: stored.Digest.String(), Arch: settings.Architecture, Port: lowestPort(settings.Config),
		Config: docker.declared(),
	}, err
}

var gzipMark, zstdMark = []byte{0x1f, 0x8b}, []byte{0x28, 0xb5, 0x2f, 0xfd}

// describeLayer goes by a blob's first bytes, as `docker save` does not say how its layers are compressed.
func (in *Import) describeLayer(name digest.Digest) (ocispec.Descriptor, error) {
	layer := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: name}
	file, err := in.library.OpenBlob(name)
	if err != nil {
		return layer, err
	}
	defer func() { _ = file.Close() }()
	start, _ := bufio.NewReader(file).Peek(len(zstdMark)) // a shorter one is not compressed
	switch {
	case bytes.HasPrefix(start, gzipMark):
		layer.MediaType = ocispec.MediaTypeImageLayerGzip
	case bytes.HasPrefix(start, zstdMark):
		layer.MediaType = ocispec.MediaTypeImageLayerZstd
	}
	layer.Size, err = file.Seek(0, io.SeekEnd)
	return layer, err
}

func lowestPort(config ocispec.ImageConfig) (lowest int) {
	for declared := range config.ExposedPorts {
		port, err := strconv.ParseUint(strings.TrimSuffix(declared, "/tcp"), 10, 16)
		if err == nil && port > 0 && (lowest == 0 || int(port) < lowest) {
			lowest = int(port)
		}
	}
	return lowest
}

// CheckOwn sees that an image which came as single blobs is whole, suits the cluster, and has a manifest of dodo's own.
func (in *Import) CheckOwn(image string) error {
	root := ocispec.Descriptor{Digest: digest.Digest(image)}
	got, err := in.Take(root, func(ocispec.Descriptor) (io.ReadCloser, error) {
		return nil, errs.Damaged.Errorf("a part of the image is missing")
	})
	if err == nil && got.Digest != image {
		return errs.Invalid.Errorf("the image's manifest is not one that dodo has written")
	}
	return err
}
