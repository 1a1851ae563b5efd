package storage

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"dodo/store/util/errs"
)

// stallTimeout ends a connection on which nothing moves, as when packets are dropped in silence.
var stallTimeout = time.Minute

func watchingForStalls(dial Dial) Dial {
	return func(ctx context.Context, network, hostPort string) (net.Conn, error) {
		conn, err := dial(ctx, network, hostPort)
		if err != nil {
			return nil, err
		}
		return stallConn{conn}, nil
	}
}

// stallConn gives both directions more time whenever one moves, as an upload has a read waiting all along.
type stallConn struct{ net.Conn }

func (c stallConn) Read(p []byte) (int, error)  { return c.move(c.Conn.Read, p) }
func (c stallConn) Write(p []byte) (int, error) { return c.move(c.Conn.Write, p) }

func (c stallConn) move(operation func([]byte) (int, error), p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // the operation fails too
	n, err := operation(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errs.Unavailable.Errorf("it has not answered for %s", stallTimeout)
	}
	return n, err
}
