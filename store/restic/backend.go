package restic

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"dodo/store/restic/storage"
)

// The files of a repository.
const (
	configFile     = "config"
	packFolder     = "data"
	keyFolder      = "keys"
	lockFolder     = "locks"
	snapshotFolder = "snapshots"
	indexFolder    = "index"
)

const (
	// maxFile is far above restic's packs of 16 MiB. One grows with the list of a folder that has millions of files.
	maxFile = 256 << 20
	// maxUploads is above the connections that restic opens, and bounds the files that are held in memory.
	maxUploads = 6
)

// access is what one run of restic may do.
type access int

const (
	readOnly access = iota
	// appendOnly adds data, and deletes nothing but its own locks.
	appendOnly
	fullAccess
)

var idForm = regexp.MustCompile(`^[0-9a-f]{64}$`)

func isID(name string) bool { return idForm.MatchString(name) }

// backend serves restic's REST protocol to one run of it. It ends that run at the storage's first failure, as restic
// would go on trying for a quarter of an hour.
type backend struct {
	repository *Repository
	access     access
	// ctx lasts as long as the run. A request that restic gives up must not end a connection that others share.
	ctx     context.Context
	fail    context.CancelCauseFunc
	uploads chan struct{}

	mu    sync.Mutex
	locks []string
	// snapshot is the ID of the last that it has written.
	snapshot string
}

func (r *Repository) newBackend(ctx context.Context, access access) *backend {
	b := &backend{repository: r, access: access, uploads: make(chan struct{}, maxUploads)}
	b.ctx, b.fail = context.WithCancelCause(ctx)
	return b
}

// file is one that restic names. The configuration has no kind, and a listing no ID.
type file struct{ kind, id string }

func parseFile(urlPath string) (f file, ok bool) {
	if urlPath == "/"+configFile {
		return file{id: configFile}, true
	}
	f.kind, f.id, _ = strings.Cut(strings.TrimPrefix(urlPath, "/"), "/")
	kinds := []string{packFolder, keyFolder, lockFolder, snapshotFolder, indexFolder}
	return f, slices.Contains(kinds, f.kind) && (f.id == "" || isID(f.id))
}

// path is where restic's own backends keep the file.
func (f file) path() string {
	if f.kind == packFolder {
		return path.Join(f.kind, f.id[:2], f.id)
	}
	return path.Join(f.kind, f.id)
}

var errForbidden = errors.New("restic has asked for more than its command needs")

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	switch f, ok := parseFile(r.URL.Path); {
	case r.URL.Path == "/" && r.Method == http.MethodPost: // folders are made as they are needed
	case !ok:
		err = fs.ErrNotExist
	case f.id == "":
		err = b.list(w, f.kind)
	case r.Method == http.MethodHead || r.Method == http.MethodGet:
		err = b.load(w, r, f)
	case r.Method == http.MethodPost:
		err = b.save(r, f)
	case r.Method == http.MethodDelete:
		err = b.remove(f)
	default:
		err = errForbidden
	}
	if errors.Is(err, fs.ErrNotExist) && r.Method != http.MethodPost {
		w.WriteHeader(http.StatusNotFound)
	} else if err != nil {
		b.fail(err)
		w.WriteHeader(http.StatusForbidden)
	}
}

func (b *backend) list(w http.ResponseWriter, kind string) error {
	files, err := b.repository.Storage.List(b.ctx, kind)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(f storage.File) bool { return !isID(f.Name) })
	if kind == snapshotFolder {
		files = append(files, b.repository.listDrafts()...)
	}
	w.Header().Set("Content-Type", "application/vnd.x.restic.rest.v2")
	_ = json.NewEncoder(w).Encode(append([]storage.File{}, files...)) // restic asks again
	return nil
}

func (b *backend) load(w http.ResponseWriter, r *http.Request, f file) error {
	if draft, ok := b.repository.draft(f.id); ok && f.kind == snapshotFolder {
		w.Header().Set("Content-Length", strconv.Itoa(len(draft)))
		_, _ = w.Write(draft)
		return nil
	}
	if r.Method == http.MethodHead {
		size, err := b.repository.Storage.Size(b.ctx, f.path())
		if err == nil {
			w.Header().Set("Content-Length", fmt.Sprint(size))
		}
		return err
	}
	// restic asks for bytes=FIRST-LAST or bytes=FIRST-.
	var offset, last, length int64
	if n, _ := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &offset, &last); n == 2 {
		length = last - offset + 1
	}
	content, length, err := b.repository.Storage.Open(b.ctx, f.path(), offset, length)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	w.Header().Set("Content-Length", fmt.Sprint(length))
	// SFTP is quick only with large reads. restic sees an answer that is cut off, and asks again.
	_, _ = io.CopyBuffer(struct{ io.Writer }{w}, content, make([]byte, min(length+1, 2<<20)))
	return nil
}

func (b *backend) save(r *http.Request, f file) error {
	isSetUp := f.kind == "" || f.kind == keyFolder
	if b.access == readOnly || b.access == appendOnly && isSetUp || r.ContentLength < 0 || r.ContentLength > maxFile {
		return errForbidden
	}
	b.uploads <- struct{}{}
	defer func() { <-b.uploads }()
	data := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, data); err != nil {
		panic(http.ErrAbortHandler) // restic has given up on it
	}
	// A file is named by its hash, so none can be replaced by another.
	if f.kind != "" && fmt.Sprintf("%x", sha256.Sum256(data)) != f.id {
		return errors.New("a file was damaged on its way from restic")
	}
	if f.kind == snapshotFolder {
		b.repository.addDraft(f.id, data)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.snapshot = f.id
		return nil
	}
	if f.kind == lockFolder {
		if err := b.noteLock(f.id); err != nil {
			return err
		}
	}
	return b.repository.Storage.Save(b.ctx, f.path(), data)
}

func (b *backend) noteLock(id string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.locks = append(b.locks, id)
	if b.repository.NoteLock == nil {
		return nil
	}
	return b.repository.NoteLock(id)
}

func (b *backend) remove(f file) error {
	b.mu.Lock()
	isOwnLock := f.kind == lockFolder && slices.Contains(b.locks, f.id)
	b.mu.Unlock()
	if b.access != fullAccess && !isOwnLock {
		return errForbidden
	}
	return b.repository.Storage.Remove(b.ctx, f.path())
}
