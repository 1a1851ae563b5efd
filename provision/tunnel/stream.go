package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
)

// Stream is one connection through a tunnel.
type Stream struct {
	ssh.Channel
	// closed ends when the other side has closed the stream, or the tunnel is gone.
	closed chan struct{}
}

func newStream(channel ssh.Channel, requests <-chan *ssh.Request) *Stream {
	s := &Stream{Channel: channel, closed: make(chan struct{})}
	go func() {
		ssh.DiscardRequests(requests)
		close(s.closed)
	}()
	return s
}

// openStream returns when ctx ends, though the library's call takes no context.
func openStream(ctx context.Context, conn ssh.Conn, kind string, request any) (*Stream, error) {
	type result struct {
		stream *Stream
		err    error
	}
	opened := make(chan result)
	go func() {
		var r result
		channel, requests, err := conn.OpenChannel(kind, ssh.Marshal(request))
		if r.err = err; err == nil {
			r.stream = newStream(channel, requests)
		}
		select {
		case opened <- r:
		case <-ctx.Done():
			if err == nil {
				_ = channel.Close()
			}
		}
	}()
	select {
	case r := <-opened:
		return r.stream, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// drainLimit is how long a peer gets to take the rest of what came before its stream was closed.
const drainLimit = 10 * time.Minute

// Splice copies both ways between a connection and its far end, and closes both once neither has more to say.
func Splice(near net.Conn, far io.ReadWriteCloser) {
	defer func() { _, _ = near.Close(), far.Close() }()
	var farClosed <-chan struct{}
	if stream, ok := far.(*Stream); ok {
		farClosed = stream.closed
	}
	sent, received := make(chan struct{}), make(chan struct{})
	go pass(far, near, sent)
	go pass(near, far, received)
	for sent != nil || received != nil {
		select {
		case <-sent:
			sent = nil
		case <-received:
			received = nil
		case <-farClosed:
			// Nothing more can be sent, and a peer that neither reads nor closes must not stay for good.
			sent, farClosed = nil, nil
			_ = near.SetWriteDeadline(time.Now().Add(drainLimit))
		}
	}
}

// pass copies one direction, and then passes its end on. The other direction may still have things to say.
func pass(to io.WriteCloser, from io.ReadCloser, done chan<- struct{}) {
	defer close(done)
	err := copyAll(to, from)
	half, canHalfClose := to.(interface{ CloseWrite() error })
	if err == nil && canHalfClose {
		_ = half.CloseWrite()
		return
	}
	_ = to.Close()
	// A stream that the other side has closed refuses writes, and may still have its last words to read.
	if _, isStream := to.(*Stream); !isStream {
		_ = from.Close()
	}
}

// copyAll gives a connection a large buffer only once it has shown that it carries much.
func copyAll(to io.Writer, from io.Reader) error {
	if _, err := io.CopyN(to, from, 1<<20); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	// A connection's own ReadFrom and WriteTo would pass the buffer over.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 2*batchSize))
	return err
}
