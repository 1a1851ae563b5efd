package repo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"

	"dodo/store/util/errs"
)

// pushLimits bound a push, all that it unpacks to, and one file in it.
type pushLimits struct{ push, unpacked, object int }

var (
	// configLimits are far above any configuration, with its charts and its history.
	configLimits = pushLimits{push: 100 << 20, unpacked: 500 << 20, object: 32 << 20}
	// codeLimits take a long history, in which each version of a file counts whole, and the largest file of GitHub's.
	codeLimits = pushLimits{push: 1 << 30, unpacked: 20 << 30, object: 100 << 20}
)

const (
	// leastObject is what an object counts for at least, so that their number is bounded too.
	leastObject = 1 << 10
	// maxShallow is how many ends of a shallow history dodo looks at. Git refuses for the others, in its own words.
	maxShallow = 100
)

// tooLarge is a push over a limit.
type tooLarge struct {
	what  string
	limit int
}

func (e tooLarge) Error() string {
	return fmt.Sprintf("%s the limit of %d MiB, so nothing was changed; %s", e.what, e.limit>>20, e.ShellHint())
}

func (tooLarge) Code() errs.Code { return errs.Limit }

func (tooLarge) ShellHint() string {
	return "take large files out of the commits, as with git reset --soft origin/main"
}

// meter passes on what is read through it. git bounds only a pack's own size,
// and would unpack a few kilobytes into all the memory there is.
type meter struct {
	limits pushLimits
	from   *bufio.Reader
	// to holds back at least the last byte, so git has no object whole before it is measured.
	to       *bufio.Writer
	passed   int
	shallows int
	zipped   io.ReadCloser
}

func (m *meter) ReadByte() (byte, error) {
	m.passed++
	if m.passed > m.limits.push {
		return 0, tooLarge{"the push is larger than", m.limits.push}
	}
	b, err := m.from.ReadByte()
	if err != nil {
		return 0, err
	}
	return b, m.to.WriteByte(b)
}

func (m *meter) Read(p []byte) (n int, err error) {
	for ; n < len(p); n++ {
		p[n], err = m.ReadByte()
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

func (m *meter) skip(n int64) error {
	_, err := io.CopyN(io.Discard, m, n)
	return err
}

// copyPush copies what a client pushes, as gitformat-pack(5) describes it, and
// stops short of whatever is over a limit or cannot be measured. Git does not tell its hooks
// at which commits the client's history is cut off, so shallow is called with each.
func copyPush(to io.Writer, from io.Reader, limits pushLimits, shallow func(commit string)) error {
	m := &meter{limits: limits, from: bufio.NewReader(from), to: bufio.NewWriterSize(to, 32<<10)}
	for word := make([]byte, 4); ; {
		if _, err := io.ReadFull(m, word); err != nil {
			return err
		}
		if string(word) == "PACK" {
			return m.pack()
		}
		length, err := strconv.ParseUint(string(word), 16, 16)
		if err != nil {
			return err
		}
		if length > 4 {
			err = m.line(int(length)-4, shallow)
		} else {
			err = m.to.Flush() // a push that only deletes ends here, and waits for the answer
		}
		if err != nil {
			return err
		}
	}
}

func (m *meter) line(length int, shallow func(commit string)) error {
	line := make([]byte, length)
	if _, err := m.Read(line); err != nil {
		return err
	}
	if commit, ok := bytes.CutPrefix(line, []byte("shallow ")); ok && m.shallows < maxShallow {
		m.shallows++
		shallow(string(bytes.TrimSpace(commit)))
	}
	return nil
}

func (m *meter) pack() error {
	var header struct{ Version, Objects uint32 }
	if err := binary.Read(m, binary.BigEndian, &header); err != nil {
		return err
	}
	var total uint64
	for range header.Objects {
		size, err := m.object()
		if err != nil {
			return err
		}
		total += max(size, leastObject)
		if total > uint64(m.limits.unpacked) {
			return tooLarge{"the push unpacks to more than", m.limits.unpacked}
		}
	}
	if err := m.skip(int64(len(plumbing.ZeroHash))); err != nil {
		return err
	}
	return m.to.Flush()
}

func (m *meter) largeObject() error {
	return tooLarge{"a file in the push is larger than", m.limits.object}
}

// object returns the size that the next object unpacks to.
func (m *meter) object() (uint64, error) {
	kind, size, err := m.objectHeader()
	if err != nil {
		return 0, err
	}
	if err := m.startUnzipping(); err != nil {
		return 0, err
	}
	limited := &io.LimitedReader{R: m.zipped, N: int64(size) + 1}
	content := bufio.NewReaderSize(limited, 16)
	if kind.IsDelta() {
		// It starts with the sizes of its base and of its result.
		_, baseErr := binary.ReadUvarint(content)
		result, resultErr := binary.ReadUvarint(content)
		if err := errors.Join(baseErr, resultErr); err != nil {
			return 0, err
		}
		size = max(size, result)
		if size > uint64(m.limits.object) {
			return 0, m.largeObject()
		}
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return 0, err
	}
	if limited.N != 1 {
		return 0, errors.New("an object is not of the size that it states")
	}
	return size, nil
}

// objectHeader reads up to the compressed content of an object, whose size it returns.
func (m *meter) objectHeader() (kind plumbing.ObjectType, size uint64, err error) {
	first, err := m.ReadByte()
	if err != nil {
		return 0, 0, err
	}
	if first&0x80 != 0 {
		size, err = binary.ReadUvarint(m)
	}
	// This comes first, as a size that overflows is too large too.
	size = min(size, uint64(m.limits.object))<<4 | uint64(first&0x0f)
	if size > uint64(m.limits.object) {
		return 0, 0, m.largeObject()
	}
	if err != nil {
		return 0, 0, err
	}
	kind = plumbing.ObjectType(first >> 4 & 7)
	switch kind {
	case plumbing.OFSDeltaObject:
		_, err = binary.ReadUvarint(m)
	case plumbing.REFDeltaObject:
		err = m.skip(int64(len(plumbing.ZeroHash)))
	}
	return kind, size, err
}

func (m *meter) startUnzipping() (err error) {
	if again, ok := m.zipped.(zlib.Resetter); ok {
		return again.Reset(m, nil)
	}
	m.zipped, err = zlib.NewReader(m)
	return err
}
