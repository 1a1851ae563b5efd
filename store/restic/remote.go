package restic

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
)

// Remote runs a command on a machine that has restic and a shell, such as a pod, and returns its exit code.
type Remote func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error)

// remoteScript has restic reach the repository through the script's own input and output, so it needs no network.
// restic takes the tunnel for rclone, to which it speaks HTTP/2 in this way. The key is the input's first line.
const remoteScript = `read -r RESTIC_PASSWORD
export RESTIC_PASSWORD ` + progressRate + `
tunnel=$(mktemp)
echo 'rm "$0"; cat <&3 & exec >&4; cat; kill $!' >"$tunnel"
exec 3<&0 4>&1 </dev/null >&2
exec restic --repo rclone:dodo -o rclone.program=sh -o "rclone.args=$tunnel" "$@"`

// uploadWindow keeps a pack moving on a link with a long delay.
const uploadWindow = 4<<20 - 1

func (r *Repository) runThere(b *backend, c command) (code int, err error) {
	near, far := net.Pipe()
	server := newServer(b)
	server.Protocols = new(http.Protocols)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.HTTP2 = &http.HTTP2Config{
		MaxReceiveBufferPerConnection: uploadWindow, MaxReceiveBufferPerStream: uploadWindow,
	}
	defer func() { _, _ = server.Close(), far.Close() }()
	go func() { _ = server.Serve(listenerOf(near)) }() // it ends only with Close
	args := append([]string{"sh", "-ec", remoteScript, "sh"}, c.args...)
	return c.remote(b.ctx, args, io.MultiReader(strings.NewReader(r.Key+"\n"), far), far, c.output)
}

// single is a listener with one connection.
type single struct {
	conns chan net.Conn
	close func()
}

func listenerOf(conn net.Conn) single {
	conns := make(chan net.Conn, 1)
	conns <- conn
	return single{conns, sync.OnceFunc(func() { close(conns) })}
}

func (s single) Accept() (net.Conn, error) {
	if conn, ok := <-s.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (s single) Close() error {
	s.close()
	return nil
}

func (single) Addr() net.Addr { return &net.UnixAddr{} }
