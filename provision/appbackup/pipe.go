package appbackup

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"sync"

	"dodo/store"

	"golang.org/x/sys/unix"
)

// diskPipe is a pipe that keeps on disk what its reader has not yet taken, so that
// the writer need not wait for it. The writer waits only while the disk lacks room to spare.
// The file has no name, and is encrypted with a key that only this process holds.
type diskPipe struct {
	dir   string
	spare uint64

	mu             sync.Mutex
	changed        sync.Cond
	file           *os.File
	seal, unseal   cipher.Stream
	taken, written int64
	// ended is io.EOF after Close, and io.ErrClosedPipe after Abort.
	ended error
}

func newDiskPipe(dir string, spare uint64) (*diskPipe, error) {
	key, counter := make([]byte, 32), make([]byte, aes.BlockSize)
	_, _ = rand.Read(key) // it never fails
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	p := &diskPipe{dir: dir, spare: spare, file: file}
	p.seal, p.unseal, p.changed.L = cipher.NewCTR(block, counter), cipher.NewCTR(block, counter), &p.mu
	return p, nil
}

func (p *diskPipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.ended == nil && p.taken < p.written && !store.HasRoom(p.dir, p.spare) {
		p.changed.Wait()
	}
	if p.ended != nil {
		return 0, io.ErrClosedPipe
	}
	// Once the reader has caught up, the file is used again from its start.
	if p.taken == p.written {
		p.taken, p.written = 0, 0
	}
	sealed := make([]byte, len(data))
	p.seal.XORKeyStream(sealed, data)
	n, err := p.file.WriteAt(sealed, p.written)
	p.written += int64(n)
	p.changed.Broadcast()
	return n, err
}

func (p *diskPipe) Read(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.ended == nil && p.taken == p.written {
		p.changed.Wait()
	}
	if p.taken == p.written {
		return 0, p.ended
	}
	n, err := p.file.ReadAt(data[:min(int64(len(data)), p.written-p.taken)], p.taken)
	p.unseal.XORKeyStream(data[:n], data[:n])
	p.taken += int64(n)
	// Where a file system cannot do this, the room comes back at the end.
	_ = unix.Fallocate(int(p.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, p.taken)
	p.changed.Broadcast()
	return n, err
}

// Close says that all is written. The reader gets the rest.
func (p *diskPipe) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended == nil {
		p.ended = io.EOF
	}
	p.changed.Broadcast()
	return nil
}

// Abort ends both sides at once, unless the pipe is closed.
func (p *diskPipe) Abort() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended == nil {
		p.ended, p.taken = io.ErrClosedPipe, p.written
	}
	p.changed.Broadcast()
}

// drain is the reader: it copies the pipe to w, and then frees it.
func (p *diskPipe) drain(w io.Writer) error {
	_, err := io.CopyBuffer(w, p, make([]byte, 256<<10))
	p.Abort()
	return errors.Join(err, p.file.Close())
}
