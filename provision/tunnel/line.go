package tunnel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

const (
	// Each end sends something every pingPeriod, and gives the line up after silenceLimit with nothing from the other.
	// TCP would take minutes to notice a new address at home, or a router that has forgotten the connection.
	pingPeriod   = 2 * time.Second
	silenceLimit = 8 * time.Second
	pingRequest  = "ping@dodo"

	// unsentLimit keeps the kernel from queueing megabytes of a backup ahead of a request to the API server.
	unsentLimit = 128 << 10
)

var errSilent = fmt.Errorf("nothing has come through for %s", silenceLimit)

// Line is the TCP connection below a tunnel, which knows whether the other end is still heard.
type Line struct {
	net.Conn
	heard atomic.Bool
	// These are set once it is used for a tunnel.
	reader atomic.Pointer[bufio.Reader]
	writer atomic.Pointer[batcher]
	life   context.Context
	end    context.CancelCauseFunc
}

// NewLine wraps a connection. That costs nothing until it is used for a tunnel.
func NewLine(conn net.Conn) *Line {
	l := &Line{Conn: conn}
	l.life, l.end = context.WithCancelCause(context.Background())
	return l
}

// Read and Write end the line's life before SSH learns of an error, so whoever then sees a stream end can ask why.
func (l *Line) Read(p []byte) (int, error) {
	from := io.Reader(l.Conn)
	if buffered := l.reader.Load(); buffered != nil {
		from = buffered
	}
	n, err := from.Read(p)
	l.heard.Store(true)
	if err != nil {
		_ = l.closeFor(plainCause(err))
	}
	return n, err
}

func (l *Line) Write(p []byte) (int, error) {
	if batches := l.writer.Load(); batches != nil {
		return batches.Write(p)
	}
	return l.write(p)
}

func (l *Line) write(p []byte) (int, error) {
	n, err := l.Conn.Write(p)
	if err != nil {
		_ = l.closeFor(plainCause(err))
	}
	return n, err
}

// Close implements net.Conn.
func (l *Line) Close() error { return l.closeFor(errors.New("the connection was closed")) }

func (l *Line) closeFor(cause error) error {
	l.end(cause)
	return l.Conn.Close()
}

// plainCause leaves out the addresses, which tenants need not learn.
func plainCause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, io.EOF) {
		return errors.New("the other end has closed the connection")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// watch closes the line once it has been silent for too long. It counts its own ticks, so a machine that was suspended
// or starved does not blame the other end.
func (l *Line) watch() {
	const tick = time.Second
	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	for silence := time.Duration(0); silence < silenceLimit; {
		select {
		case <-l.life.Done():
			return
		case <-ticks.C:
		}
		if silence += tick; l.heard.Swap(false) {
			silence = 0
		}
	}
	_ = l.closeFor(errSilent)
}

// ping keeps the other end's watch, and a router's table, content.
func (l *Line) ping(conn ssh.Conn) {
	ticks := time.NewTicker(pingPeriod)
	defer ticks.Stop()
	for {
		select {
		case <-l.life.Done():
			return
		case <-ticks.C:
			_, _, _ = conn.SendRequest(pingRequest, false, nil) // a failure ends the line's life
		}
	}
}

// tune readies the line for a tunnel: it makes few system calls, and has the streams take turns in SSH and not queue
// up in the kernel.
func (l *Line) tune() {
	l.reader.CompareAndSwap(nil, bufio.NewReaderSize(l.Conn, 2*batchSize))
	if l.writer.Load() == nil {
		l.writer.Store(newBatcher(l.life, func(batch []byte) { _, _ = l.write(batch) }))
	}
	socket, ok := l.Conn.(syscall.Conn)
	if !ok {
		return
	}
	// Without this the tunnel works all the same.
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentLimit)
		})
	}
}
