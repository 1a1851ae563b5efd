package sshapp

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// openingBytes hold a handshake with large keys.
const openingBytes = 8 << 10

// quickAckConn acknowledges a connection's first packets at once. Until its command starts, OpenSSH holds a packet
// back while the one before is not acknowledged. Linux delays that by 40 ms, which a handshake meets twice.
type quickAckConn struct {
	net.Conn
	// socket is the connection below.
	socket net.Conn
	read   int
}

func (c *quickAckConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	// The option does not last, as Linux takes each answer for a reason to delay again.
	if c.read < openingBytes {
		c.read += n
		acknowledgeAtOnce(c.socket)
	}
	return n, err
}

// acknowledgeAtOnce reports no error, as the connection is only slower then.
func acknowledgeAtOnce(conn net.Conn) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	}
}
