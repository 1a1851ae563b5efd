package domains

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"

	"dodo/apps/builtin/dns"
)

// writtenFiles are the zone files that commands have last written, in parsed form. Parsing is most of what an edit of
// a large zone costs, and the edit's check and the next edit would each do it again.
type writtenFiles struct {
	mu    sync.Mutex
	files []writtenFile
}

// keptFiles bounds their memory, which is a few MiB for the largest file.
const keptFiles = 4

type writtenFile struct {
	key  fileKey
	file *dns.File
}

type fileKey struct {
	domains string
	content [sha256.Size]byte
}

func keyOf(domains []string, content []byte) fileKey {
	return fileKey{strings.Join(domains, " "), sha256.Sum256(content)}
}

// keep replaces the file that was kept for these domains.
func (w *writtenFiles) keep(key fileKey, file *dns.File) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files = slices.DeleteFunc(w.files, func(old writtenFile) bool { return old.key.domains == key.domains })
	w.files = append(w.files, writtenFile{key, file.Clone()})
	w.files = slices.Delete(w.files, 0, max(len(w.files)-keptFiles, 0))
}

// find returns a copy, or nil.
func (w *writtenFiles) find(key fileKey) *dns.File {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, written := range w.files {
		if written.key == key {
			return written.file.Clone()
		}
	}
	return nil
}
