package busybox

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
)

// UnpackScript stages what an Unpacker sends: lines of commands, each followed by
// the bytes that it takes. What does not fit must not stay, or the volume would be full.
//
// Like busybox's tar, it passes over a file system that has no owners or modes.
const UnpackScript = `set -eo pipefail
rm -rf ` + Staging + `; mkdir -p ` + Staging + "/" + parts + `; cd ` + Staging + `
trap 'cd ..; rm -rf ` + Staging + `' EXIT
take() { size=$1; shift; dd bs=64k count="$size" iflag=count_bytes,fullblock status=none "$@"; }
try() { "$@" 2>/dev/null || true; }
while read -r command; do eval "$command"; done
exit 1`

const (
	// parts holds the files that dd writes, by number. No volume's entry has this name.
	parts = Staging
	// batchSize bounds what is held in memory, here and by busybox's tar.
	batchSize = 4 << 20
	// blockSize is that of the usual file systems, and so the smallest hole.
	blockSize = 4096
)

// Unpacker takes a volume's entries as a tar.Writer does, and writes the input of UnpackScript.
//
// Busybox's tar fills the holes of a sparse file, leaves a symbolic link to root
// with today's time, and sets a folder's time before it fills that folder. So it gets
// the entries in batches, and other commands do the rest. No name is ever part of a command.
type Unpacker struct {
	to io.Writer

	batch   bytes.Buffer
	entries *tar.Writer
	// links holds the names of the batch's symbolic links, by the command that they still need.
	links map[string][]byte
	// open are the folders above the current entry, and filled those that the batch completes.
	open, filled []*tar.Header

	// file is the regular file that is being written. data is its content from offset on.
	file   *tar.Header
	data   []byte
	offset int64
	part   int
}

// NewUnpacker returns an Unpacker that writes to the script's standard input.
func NewUnpacker(to io.Writer) *Unpacker {
	u := &Unpacker{to: to, links: map[string][]byte{}}
	u.entries = tar.NewWriter(&u.batch)
	return u
}

// WriteHeader begins the next entry. A folder comes right before its content, and names start with "./".
func (u *Unpacker) WriteHeader(h *tar.Header) error {
	if err := u.endFile(); err != nil {
		return err
	}
	u.leaveFolders(h.Name)
	if u.batch.Len() >= batchSize {
		if err := u.flush(); err != nil {
			return err
		}
	}
	switch h.Typeflag {
	case tar.TypeReg:
		u.file = h
		return nil
	case tar.TypeDir:
		u.open = append(u.open, h)
	case tar.TypeSymlink:
		for _, command := range []string{chown(h), touch(h)} {
			u.links[command] = append(u.links[command], h.Name+"\x00"...)
		}
	}
	return u.entries.WriteHeader(h)
}

func chown(h *tar.Header) string { return fmt.Sprintf("chown -h %d:%d", h.Uid, h.Gid) }
func touch(h *tar.Header) string { return fmt.Sprintf("touch -h -d @%d", h.ModTime.Unix()) }

// Write adds to the content of the current entry.
func (u *Unpacker) Write(p []byte) (int, error) {
	if u.file == nil {
		return 0, tar.ErrWriteTooLong
	}
	for rest := p; len(rest) > 0; {
		n := min(len(rest), batchSize-len(u.data))
		u.data, rest = append(u.data, rest[:n]...), rest[n:]
		if len(u.data) == batchSize {
			if err := u.sendData(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// Close ends the input. Without it, the script fails and leaves nothing.
func (u *Unpacker) Close() error {
	if err := u.endFile(); err != nil {
		return err
	}
	if err := u.flush(); err != nil {
		return err
	}
	if err := u.send(nil, "rm -r %s", parts); err != nil {
		return err
	}
	u.leaveFolders("")
	if err := u.flush(); err != nil {
		return err
	}
	return u.send(nil, "trap - EXIT; cat >/dev/null; exit 0")
}

// leaveFolders notes as filled the open folders that do not hold name.
func (u *Unpacker) leaveFolders(name string) {
	for _, folder := range slices.Backward(u.open) {
		below, ok := strings.CutPrefix(name, strings.TrimSuffix(folder.Name, "/")+"/")
		if ok && below != "" {
			return
		}
		u.open, u.filled = u.open[:len(u.open)-1], append(u.filled, folder)
	}
}

// endFile puts a small file with no holes into the batch. Any other is written
// as a part, and the batch gives it its name by a hard link.
func (u *Unpacker) endFile() error {
	if u.file == nil {
		return nil
	}
	h := *u.file
	u.file = nil
	if u.offset == 0 && !hasHole(u.data) {
		if err := u.entries.WriteHeader(&h); err != nil {
			return err
		}
		_, err := u.entries.Write(u.data)
		u.data = u.data[:0]
		return err
	}
	if err := u.sendData(); err != nil {
		return err
	}
	// The mode comes after the owner, whose change clears the setuid bit.
	err := u.send(nil, "f=%s; truncate -s %d $f; try %s $f; try chmod %o $f; try %s $f",
		u.partName(), u.offset, chown(&h), h.Mode&0o7777, touch(&h))
	if err != nil {
		return err
	}
	h.Typeflag, h.Size, h.Linkname = tar.TypeLink, 0, u.partName()
	u.offset, u.part = 0, u.part+1
	return u.entries.WriteHeader(&h)
}

func (u *Unpacker) partName() string { return fmt.Sprintf("%s/%d", parts, u.part) }

// sendData writes what is held of the current file to its part, all but the holes.
func (u *Unpacker) sendData() error {
	for start, data := range extents(u.data) {
		err := u.send(data, "take %d of=%s seek=%d oflag=seek_bytes conv=notrunc",
			len(data), u.partName(), u.offset+int64(start))
		if err != nil {
			return err
		}
	}
	u.offset, u.data = u.offset+int64(len(u.data)), u.data[:0]
	return nil
}

// flush unpacks the batch, and then repairs its links and the folders that it completes.
func (u *Unpacker) flush() error {
	if err := u.sendBatch(); err != nil {
		return err
	}
	for _, command := range slices.Sorted(maps.Keys(u.links)) {
		names := u.links[command]
		if err := u.send(names, "take %d | try xargs -0 %s", len(names), command); err != nil {
			return err
		}
	}
	clear(u.links)
	// Given a folder that is there already, tar only sets its owner, mode and time.
	for _, folder := range u.filled {
		if err := u.entries.WriteHeader(folder); err != nil {
			return err
		}
	}
	u.filled = nil
	return u.sendBatch()
}

func (u *Unpacker) sendBatch() error {
	if u.batch.Len() == 0 {
		return nil
	}
	if err := u.entries.Close(); err != nil {
		return err
	}
	err := u.send(u.batch.Bytes(), "take %d | tar -xpf -", u.batch.Len())
	u.batch.Reset()
	u.entries = tar.NewWriter(&u.batch)
	return err
}

func (u *Unpacker) send(input []byte, format string, args ...any) error {
	if _, err := fmt.Fprintf(u.to, format+"\n", args...); err != nil {
		return err
	}
	if len(input) == 0 {
		return nil
	}
	_, err := u.to.Write(input)
	return err
}

var zeros [blockSize]byte

func isHole(block []byte) bool { return bytes.Equal(block, zeros[:len(block)]) }

func hasHole(data []byte) bool {
	for block := range slices.Chunk(data, blockSize) {
		if isHole(block) {
			return true
		}
	}
	return false
}

// extents yields each run of blocks that are not all zeros, and where it starts.
func extents(data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		start, end := 0, 0
		for block := range slices.Chunk(data, blockSize) {
			if isHole(block) {
				if start < end && !yield(start, data[start:end]) {
					return
				}
				start = end + len(block)
			}
			end += len(block)
		}
		if start < end {
			yield(start, data[start:end])
		}
	}
}
