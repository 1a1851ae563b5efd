package sftpmux

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

const (
	// ownID is that of the requests which the session makes itself.
	ownID = math.MaxUint32
	// maxServers is how many volumes one session may use. Each has a pod.
	maxServers = 16
)

// server is that of one volume.
type server struct {
	volume string
	in     *io.PipeWriter
	// answers are those to the session's own requests.
	answers chan packet
	// ended is closed after its last answer, and cause is then set.
	ended chan struct{}
	cause error
	// isNeeded means that the session cannot go on without it.
	isNeeded atomic.Bool
}

// send passes over an error, as the end of a server ends its session.
func (to *server) send(p packet) { _, _ = to.in.Write(p) }

func (to *server) ask(ctx context.Context, p packet) (packet, error) {
	to.send(p)
	select {
	case answer := <-to.answers:
		return answer, nil
	case <-to.ended:
		return nil, to.cause
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// serverOf returns a volume's, which it starts at its first use.
func (s *Session) serverOf(volume string) (*server, error) {
	if i := slices.IndexFunc(s.servers, func(have *server) bool { return have.volume == volume }); i >= 0 {
		return s.servers[i], nil
	}
	if len(s.servers) == maxServers {
		return nil, errs.Limit.Errorf("one session can use up to %d volumes", maxServers).Hint("start another")
	}
	requests, in := io.Pipe()
	out, answers := io.Pipe()
	to := &server{volume: volume, in: in, answers: make(chan packet, 1), ended: make(chan struct{})}
	go func() {
		var err error
		defer func() {
			_ = answers.CloseWithError(cmp.Or[error](err, errs.Failed.Errorf("the SFTP server of %s has ended",
				volume)))
			_ = requests.Close()
		}()
		defer guard.Catch(&err)
		err = s.Tree.Serve(s.ctx, volume, requests, answers)
	}()
	number := byte(len(s.servers))
	go func() {
		to.cause = s.passAnswers(to, number, out)
		_ = out.Close()
		close(to.ended)
		if to.isNeeded.Load() {
			s.cancel(to.cause)
		}
	}()
	if _, err := to.ask(s.ctx, newPacket(fxpInit, version)); err != nil {
		_ = in.Close()
		return nil, err
	}
	to.isNeeded.Store(true)
	s.servers = append(s.servers, to)
	return to, nil
}

func (s *Session) passAnswers(from *server, number byte, out io.Reader) (err error) {
	for p := packet(nil); ; {
		if p, err = readPacket(out, p); err != nil {
			return err
		}
		switch {
		case p.kind() == fxpVersion || p.id() == ownID:
			select {
			case from.answers <- slices.Clone(p):
			default: // nobody has asked
			}
		case p.kind() == fxpHandle:
			handle, _, _ := cutString(p.fields()) // a bad one is refused when it is used
			s.send(newPacket(fxpHandle, p.id(), string([]byte{number})+handle))
		default:
			s.send(p)
		}
	}
}

// finish lets each server do what it has been sent.
func (s *Session) finish() {
	for _, to := range s.servers {
		to.isNeeded.Store(false)
		_ = to.in.Close()
		select {
		case <-to.ended:
		case <-s.ctx.Done():
		}
	}
}
