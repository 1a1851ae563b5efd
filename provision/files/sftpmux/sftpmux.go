// Package sftpmux shows an SFTP client one tree, whose leaves are volumes that each have an SFTP server of their own.
// It passes packets on as they come, and rewrites only paths and handles. A library would answer each read and write
// itself, and so wait for the cluster each time.
package sftpmux

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"sync"

	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

// Place is what a path leads to: a folder above the volumes, or something in one.
type Place struct {
	// Children are the folder's.
	Children []string
	// Volume is the path of the volume, and Within the rest, which starts with a slash.
	Volume, Within string
}

// Tree is all that a client can reach.
type Tree interface {
	// Find is given a clean path from the top.
	Find(ctx context.Context, path string) (Place, error)
	// Serve runs a volume's server until its input ends.
	Serve(ctx context.Context, volume string, in io.Reader, out io.Writer) error
}

// Session serves one client.
type Session struct {
	Tree Tree
	// Root is where a volume's server has it.
	Root string
	// Explain is told why a request was refused, as clients show only a code.
	Explain func(error)

	ctx    context.Context
	cancel context.CancelCauseFunc
	// sending is held while a packet goes to the client.
	sending sync.Mutex
	client  io.Writer
	servers []*server
	// listings are the open folders above the volumes, each with the names that are still to be read.
	listings map[string][]string
	opened   int
}

// Serve returns when the client has left, or a volume's server has ended.
func (s *Session) Serve(ctx context.Context, client io.ReadWriter) error {
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.client, s.listings = client, map[string][]string{}
	go func() { s.cancel(s.readRequests(client)) }()
	<-s.ctx.Done()
	if err := context.Cause(s.ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (s *Session) readRequests(client io.Reader) (err error) {
	defer guard.Catch(&err)
	for p := packet(nil); s.ctx.Err() == nil; {
		p, err = readPacket(client, p)
		if errors.Is(err, io.EOF) {
			s.finish()
		}
		if err != nil {
			return err
		}
		if err := s.handle(p); err != nil {
			s.refuse(p.id(), err)
		}
	}
	return nil
}

func (s *Session) send(p packet) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if _, err := s.client.Write(p); err != nil {
		s.cancel(err)
	}
}

var errUnsupported = errors.New("dodo does not know that request")

func (s *Session) refuse(id uint32, cause error) {
	code := uint32(statusFailure)
	switch {
	case errors.Is(cause, errUnsupported):
		s.send(status(id, statusUnsupported, cause.Error()))
		return
	case errs.CodeOf(cause) == errs.NotFound:
		code = statusNoFile
	case errs.CodeOf(cause) == errs.Denied:
		code = statusDenied
	}
	s.Explain(cause)
	s.send(status(id, code, cause.Error()))
}

// extensions are those of OpenSSH that work here, with their versions.
var extensions = []any{
	"posix-rename@openssh.com", "1", "hardlink@openssh.com", "1", "statvfs@openssh.com", "2",
	"fsync@openssh.com", "1", "lsetstat@openssh.com", "1", "limits@openssh.com", "1",
}

// How a request takes a symbolic link at the end of its path.
const (
	followsLink = true
	keepsLink   = false
)

func (s *Session) handle(p packet) error {
	if p.id() == ownID {
		return errs.Invalid.Errorf("the highest ID of a request is dodo's own")
	}
	switch p.kind() {
	case fxpInit:
		s.send(newPacket(fxpVersion, version, extensions...))
		return nil
	case fxpClose, fxpRead, fxpWrite, fxpFstat, fxpFsetstat, fxpReaddir:
		return s.onHandle(p, headerSize)
	case fxpOpen, fxpOpendir, fxpStat, fxpSetstat:
		return s.onPaths(p, nil, followsLink)
	case fxpLstat, fxpRemove, fxpMkdir, fxpRmdir, fxpReadlink:
		return s.onPaths(p, nil, keepsLink)
	case fxpRename:
		return s.onPaths(p, nil, keepsLink, keepsLink)
	}
	first, rest, err := cutString(p.fields())
	if err != nil {
		return err
	}
	switch head := p.fields()[:len(p.fields())-len(rest)]; {
	case p.kind() == fxpRealpath:
		clean := path.Clean("/" + first)
		s.send(newPacket(fxpName, p.id(), uint32(1), clean, clean, uint32(0)))
		return nil
	case p.kind() == fxpSymlink: // as OpenSSH has it, the target comes first
		return s.onPaths(p, head, keepsLink)
	case p.kind() == fxpExtended:
		return s.onExtension(p, first, head)
	}
	return errUnsupported
}

func (s *Session) onExtension(p packet, name string, head []byte) error {
	switch strings.TrimSuffix(name, "@openssh.com") {
	case "limits":
		s.send(newPacket(fxpExtendedReply, p.id(), uint64(maxPacket), uint64(maxData), uint64(maxData), uint64(0)))
		return nil
	case "posix-rename", "hardlink":
		return s.onPaths(p, head, keepsLink, keepsLink)
	case "statvfs":
		return s.onPaths(p, head, followsLink)
	case "lsetstat":
		return s.onPaths(p, head, keepsLink)
	case "fsync":
		return s.onHandle(p, headerSize+len(head))
	}
	return errUnsupported
}

// onPaths passes on a request whose fields are head, then a path for each of follows, and then any others.
func (s *Session) onPaths(p packet, head []byte, follows ...bool) error {
	fields, rest := []any{head}, p.fields()[len(head):]
	var to *server
	for _, follow := range follows {
		typed, after, err := cutString(rest)
		if err != nil {
			return err
		}
		place, err := s.Tree.Find(s.ctx, path.Clean("/"+typed))
		if err != nil {
			return err
		}
		if place.Volume == "" {
			return s.onFolder(p, place)
		}
		if to != nil && to.volume != place.Volume {
			return errs.Invalid.Errorf("nothing can be moved or linked from one volume to another").Hint("copy it")
		}
		if to, err = s.serverOf(place.Volume); err != nil {
			return err
		}
		within := path.Join(s.Root, place.Within)
		if answered, err := s.confine(to, p.id(), within, follow); answered || err != nil {
			return err
		}
		fields, rest = append(fields, within), after
	}
	to.send(newPacket(p.kind(), p.id(), append(fields, rest)...))
	return nil
}

// confine refuses a path that a symbolic link leads out of its volume. If the server cannot follow it, the client
// gets that answer.
func (s *Session) confine(to *server, id uint32, within string, follow bool) (answered bool, err error) {
	if !follow {
		within = path.Dir(within)
	}
	if len(within) <= len(s.Root) {
		return false, nil
	}
	answer, err := to.ask(s.ctx, newPacket(fxpRealpath, ownID, within))
	if err != nil {
		return false, err
	}
	if answer.kind() != fxpName || len(answer.fields()) < 4 {
		s.send(newPacket(fxpStatus, id, answer.fields()))
		return true, nil
	}
	resolved, _, err := cutString(answer.fields()[4:])
	if err == nil && !strings.HasPrefix(resolved+"/", s.Root+"/") {
		err = errs.Denied.Errorf("%s leads out of the volume, through a symbolic link",
			path.Join(to.volume, strings.TrimPrefix(within, s.Root)))
	}
	return false, err
}
