package sftpmux

import (
	"encoding/binary"
	"io"
	"slices"

	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
)

// These are of version 3 of the protocol, which every client speaks.
const (
	fxpInit, fxpVersion                            = 1, 2
	fxpOpen, fxpClose, fxpRead, fxpWrite           = 3, 4, 5, 6
	fxpLstat, fxpFstat, fxpSetstat, fxpFsetstat    = 7, 8, 9, 10
	fxpOpendir, fxpReaddir, fxpRemove, fxpMkdir    = 11, 12, 13, 14
	fxpRmdir, fxpRealpath, fxpStat, fxpRename      = 15, 16, 17, 18
	fxpReadlink, fxpSymlink                        = 19, 20
	fxpStatus, fxpHandle, fxpName, fxpAttrs        = 101, 102, 104, 105
	fxpExtended, fxpExtendedReply                  = 200, 201
	statusOK, statusEOF, statusNoFile              = 0, 1, 2
	statusDenied, statusFailure, statusUnsupported = 3, 4, 8

	version = 3
	// maxPacket is OpenSSH's limit, and maxData what that leaves for a read or a write.
	maxPacket = 256 << 10
	maxData   = maxPacket - 1024
)

var errBadPacket = errs.Invalid.Errorf("that is no packet of SFTP")

// packet is a whole one: its length, its type, the ID of its request, and its fields.
type packet []byte

const headerSize = 9

func (p packet) kind() byte     { return p[4] }
func (p packet) id() uint32     { return binary.BigEndian.Uint32(p[5:]) }
func (p packet) fields() []byte { return p[headerSize:] }

// readPacket reads into a buffer, which it may replace.
func readPacket(from io.Reader, buffer []byte) (packet, error) {
	buffer = slices.Grow(buffer[:0], 4)[:4]
	if _, err := io.ReadFull(from, buffer); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(buffer))
	if size < headerSize-4 || size > maxPacket {
		return nil, errBadPacket
	}
	buffer = slices.Grow(buffer, size)[:4+size]
	_, err := io.ReadFull(from, buffer[4:])
	return buffer, err
}

// newPacket takes strings, numbers, and bytes that are encoded already.
func newPacket(kind byte, id uint32, fields ...any) packet {
	p := binary.BigEndian.AppendUint32(append(make([]byte, 4), kind), id)
	for _, field := range fields {
		switch field := field.(type) {
		case string:
			p = append(binary.BigEndian.AppendUint32(p, uint32(len(field))), field...)
		case uint32:
			p = binary.BigEndian.AppendUint32(p, field)
		case uint64:
			p = binary.BigEndian.AppendUint64(p, field)
		case []byte:
			p = append(p, field...)
		}
	}
	binary.BigEndian.PutUint32(p, uint32(len(p)-4))
	return p
}

// cutString takes the string at the start of some fields.
func cutString(fields []byte) (value string, rest []byte, err error) {
	var read struct {
		Value string
		Rest  []byte `ssh:"rest"`
	}
	if err := ssh.Unmarshal(fields, &read); err != nil {
		return "", nil, errBadPacket
	}
	return read.Value, read.Rest, nil
}

func status(id, code uint32, message string) packet {
	return newPacket(fxpStatus, id, code, message, "")
}

// folderAttributes are those of a folder above the volumes, which nobody can write to.
var folderAttributes = []byte{0, 0, 0, 4, 0, 0, 0o40555 >> 8, 0o40555 & 0xff}
