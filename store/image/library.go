// Package image keeps container images in the data folder. Each environment has a library of its own, with blobs named
// by their digests, so that none can read or replace another's. Images come in as streams, in constant memory.
package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"dodo/store"
	"dodo/store/util/archive"
)

// Folder holds the libraries, in the data folder.
const Folder = "images"

// partialPrefix starts the name of a blob that has not arrived whole.
const partialPrefix = "partial-"

// Store is all the libraries.
type Store struct {
	dir string
	// collecting is shared by whoever needs every blob to stay.
	collecting sync.RWMutex
	mu         sync.Mutex
	libraries  map[string]*Library
}

// Open returns the images of a data folder.
func Open(dataDir string) *Store {
	return &Store{dir: filepath.Join(dataDir, Folder), libraries: map[string]*Library{}}
}

// Of returns the library of the environment that has an ID. It need not exist yet.
func (s *Store) Of(envID string) *Library {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.libraries[envID] == nil {
		s.libraries[envID] = &Library{store: s, dir: filepath.Join(s.dir, envID)}
	}
	return s.libraries[envID]
}

// Holders lists the IDs of the environments that have a library.
func (s *Store) Holders() (ids []string) {
	entries, _ := os.ReadDir(s.dir) // there may never have been an image
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	return ids
}

// KeepAll has every image stay until done is called.
func (s *Store) KeepAll() (done func()) {
	s.collecting.RLock()
	return s.collecting.RUnlock
}

// LinkInto gives another data folder all images. The caller holds KeepAll.
func (s *Store) LinkInto(dataDir string) error {
	isPartial := func(name string) bool { return strings.HasPrefix(name, partialPrefix) }
	return archive.Link(dataDir, filepath.Dir(s.dir), Folder, isPartial)
}

// Library is the images of one environment.
type Library struct {
	store *Store
	dir   string
	// importing is shared by the imports under way, whose blobs no image names yet.
	importing sync.RWMutex
}

// Exists reports whether it has ever been given an image.
func (l *Library) Exists() bool {
	_, err := os.Stat(l.dir)
	return err == nil
}

// OpenBlob opens a layer, a configuration or a manifest.
func (l *Library) OpenBlob(name digest.Digest) (*os.File, error) {
	if name.Validate() != nil || name.Algorithm() != digest.SHA256 {
		return nil, fs.ErrNotExist
	}
	return os.Open(filepath.Join(l.dir, name.Encoded()))
}

func (l *Library) has(name digest.Digest) bool {
	blob, err := l.OpenBlob(name)
	return err == nil && blob.Close() == nil
}

// maxDocument is the most that registries accept for a manifest.
const maxDocument = 4 << 20

func (l *Library) readJSON(name digest.Digest, into any) error {
	blob, err := l.OpenBlob(name)
	if err != nil {
		return err
	}
	defer func() { _ = blob.Close() }()
	return json.NewDecoder(io.LimitReader(blob, maxDocument)).Decode(into)
}

// Blobs lists all that an image is made of, with its manifest last. It fails with fs.ErrNotExist unless the library has
// them all.
func (l *Library) Blobs(image string) ([]ocispec.Descriptor, error) {
	var manifest ocispec.Manifest
	if err := l.readJSON(digest.Digest(image), &manifest); err != nil {
		return nil, err
	}
	blobs := slices.Concat(manifest.Layers, []ocispec.Descriptor{manifest.Config, {Digest: digest.Digest(image)}})
	for i, blob := range blobs {
		file, err := l.OpenBlob(blob.Digest)
		if err != nil {
			return nil, err
		}
		info, err := file.Stat()
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		blobs[i].Size = info.Size()
	}
	return blobs, nil
}

// Has reports whether the library has all of an image.
func (l *Library) Has(image string) bool {
	_, err := l.Blobs(image)
	return err == nil
}

// Size is how many bytes the library takes, with the imports under way.
func (l *Library) Size() int64 { return store.FolderSize(l.dir) }

// KeepOnly deletes every blob that none of the wanted images needs. It does nothing during an import or a backup.
// wanted is asked once no image can arrive.
func (l *Library) KeepOnly(wanted func() ([]string, error)) error {
	if !l.importing.TryLock() {
		return nil
	}
	defer l.importing.Unlock()
	if !l.store.collecting.TryLock() {
		return nil
	}
	defer l.store.collecting.Unlock()
	images, err := wanted()
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, image := range images {
		var manifest ocispec.Manifest
		err := l.readJSON(digest.Digest(image), &manifest)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return fmt.Errorf("read the image %s: %w", image, err)
		}
		needed[image], needed[manifest.Config.Digest.String()] = true, true
		for _, layer := range manifest.Layers {
			needed[layer.Digest.String()] = true
		}
	}
	entries, _ := os.ReadDir(l.dir) // it may never have had an image
	var failures []error
	for _, entry := range entries {
		if !needed["sha256:"+entry.Name()] {
			failures = append(failures, os.Remove(filepath.Join(l.dir, entry.Name())))
		}
	}
	return errors.Join(failures...)
}

// Remove deletes the library, once no backup needs it.
func (l *Library) Remove() error {
	l.store.collecting.Lock()
	defer l.store.collecting.Unlock()
	return os.RemoveAll(l.dir)
}
