package sftpmux

import (
	"encoding/binary"
	"fmt"

	"dodo/store/util/errs"
)

// A handle starts with one byte: the number of its server, or ownHandle for a folder above the volumes.
const (
	ownHandle = 255
	// maxListings bounds the folders that a client has open there.
	maxListings = 100
	// namesAtOnce fit in a packet.
	namesAtOnce = 500
)

var errBadHandle = errs.Invalid.Errorf("no such file is open")

// onHandle passes on a request that has a handle at an offset.
func (s *Session) onHandle(p packet, at int) error {
	handle, _, err := cutString(p[at:])
	if err != nil || handle == "" {
		return errBadHandle
	}
	if handle[0] == ownHandle {
		return s.onListing(p, handle)
	}
	if int(handle[0]) >= len(s.servers) {
		return errBadHandle
	}
	// The start moves up over that byte, so that the data of a write is not copied.
	copy(p[1:], p[:at])
	p = p[1:]
	binary.BigEndian.PutUint32(p, uint32(len(p)-4))
	binary.BigEndian.PutUint32(p[at:], uint32(len(handle)-1))
	s.servers[handle[0]].send(p)
	return nil
}

// onFolder answers a request for a folder above the volumes.
func (s *Session) onFolder(p packet, folder Place) error {
	switch {
	case p.kind() == fxpStat || p.kind() == fxpLstat:
		s.send(newPacket(fxpAttrs, p.id(), folderAttributes))
	case p.kind() != fxpOpendir:
		return errs.Denied.Errorf("only what is in a volume can be read or changed").
			Hint("give a path like ENV/APP/VOLUME/FILE")
	case len(s.listings) == maxListings:
		return errs.Limit.Errorf("up to %d folders above the volumes can be open", maxListings)
	default:
		s.opened++
		handle := string(fmt.Append([]byte{ownHandle}, s.opened))
		s.listings[handle] = folder.Children
		s.send(newPacket(fxpHandle, p.id(), handle))
	}
	return nil
}

func (s *Session) onListing(p packet, handle string) error {
	names, isOpen := s.listings[handle]
	switch {
	case !isOpen:
		return errBadHandle
	case p.kind() == fxpClose:
		delete(s.listings, handle)
		s.send(status(p.id(), statusOK, ""))
	case p.kind() == fxpFstat:
		s.send(newPacket(fxpAttrs, p.id(), folderAttributes))
	case p.kind() != fxpReaddir:
		return errUnsupported
	case len(names) == 0:
		s.send(status(p.id(), statusEOF, ""))
	default:
		count := min(len(names), namesAtOnce)
		fields := []any{uint32(count)}
		for _, name := range names[:count] {
			fields = append(fields, name, "dr-xr-xr-x    1 dodo     dodo            0 Jan  1  1970 "+name,
				folderAttributes)
		}
		s.listings[handle] = names[count:]
		s.send(newPacket(fxpName, p.id(), fields...))
	}
	return nil
}
