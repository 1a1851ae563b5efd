package sshapp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"dodo/provision/background"

	gossh "golang.org/x/crypto/ssh"
)

const (
	// OpenSSH starts to drop connections at 10, and takes 100.
	maxUnauthenticatedPerNetwork = 64
	maxUnauthenticated           = 1024
	// maxUnauthenticatedBytes holds a handshake and the longest command.
	maxUnauthenticatedBytes = 256 << 10
)

// unauthenticatedConn is a connection, from its start until it has proved a registered
// key. One of the user join, which any key may open, never gets that far.
type unauthenticatedConn struct {
	net.Conn
	registered func() bool
	read       int
}

func (c *unauthenticatedConn) Read(p []byte) (int, error) {
	if c.read > maxUnauthenticatedBytes && !c.registered() {
		return 0, errors.New("too much was sent before signing in")
	}
	n, err := c.Conn.Read(p)
	c.read += n
	return n, err
}

// network is the caller's address or, as one machine has a whole /64 of IPv6, that.
func (c *unauthenticatedConn) network() netip.Prefix {
	addr, _ := netip.ParseAddrPort(c.RemoteAddr().String()) // it is a TCP address
	ip := addr.Addr().Unmap()
	prefix, _ := ip.Prefix(min(ip.BitLen(), 64))
	return prefix
}

// unauthenticatedConns bounds the unauthenticated connections, in all and from each network.
type unauthenticatedConns struct {
	mu sync.Mutex
	// waiting has each network's connections, oldest first.
	waiting map[netip.Prefix][]*unauthenticatedConn
	count   int
	// leaving are the refused connections that are still being told why.
	leaving background.Tally
}

// add reports whether c's network has room for it.
func (u *unauthenticatedConns) add(c *unauthenticatedConn) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	from := c.network()
	u.dropRegistered(from)
	if len(u.waiting[from]) >= maxUnauthenticatedPerNetwork {
		return false
	}
	if u.count >= maxUnauthenticated {
		u.makeRoom(from)
	}
	if u.waiting == nil {
		u.waiting = map[netip.Prefix][]*unauthenticatedConn{}
	}
	u.waiting[from] = append(u.waiting[from], c)
	u.count++
	return true
}

// makeRoom closes the oldest connection of the network that has the most, so that a few cannot lock out the rest.
func (u *unauthenticatedConns) makeRoom(from netip.Prefix) {
	fullest := from
	for network := range u.waiting {
		u.dropRegistered(network)
		if len(u.waiting[network]) > len(u.waiting[fullest]) {
			fullest = network
		}
	}
	if u.count < maxUnauthenticated {
		return
	}
	oldest := u.waiting[fullest][0]
	_ = oldest.Close()
	u.drop(fullest, func(c *unauthenticatedConn) bool { return c == oldest })
}

func (u *unauthenticatedConns) remove(c *unauthenticatedConn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.drop(c.network(), func(other *unauthenticatedConn) bool { return other == c })
}

// dropRegistered asks each connection, as the library does not tell when one signs in.
func (u *unauthenticatedConns) dropRegistered(from netip.Prefix) {
	u.drop(from, func(c *unauthenticatedConn) bool { return c.registered() })
}

func (u *unauthenticatedConns) drop(from netip.Prefix, gone func(*unauthenticatedConn) bool) {
	left := slices.DeleteFunc(u.waiting[from], gone)
	u.count -= len(u.waiting[from]) - len(left)
	if len(left) == 0 {
		delete(u.waiting, from)
	} else {
		u.waiting[from] = left
	}
}

// refuse names the limit in a packet of its own (RFC 4253, 6 and 11.1), as
// clients show that and the library cannot send it before a key exchange.
func (u *unauthenticatedConns) refuse(conn net.Conn) {
	done, ok := u.leaving.Take("", maxUnauthenticatedPerNetwork)
	if !ok {
		return
	}
	defer done()
	message := fmt.Sprintf("your address has reached the limit of %d connections that have not signed in; "+
		"try again in a moment, or share one with ControlMaster", maxUnauthenticatedPerNetwork)
	const tooManyConnections = 12
	payload := gossh.Marshal(struct {
		Reason            uint32 `sshtype:"1"`
		Message, Language string
	}{Reason: tooManyConnections, Message: message})
	padding := 16 - (5+len(payload))%8
	packet := binary.BigEndian.AppendUint32([]byte("SSH-2.0-dodo\r\n"), uint32(1+len(payload)+padding))
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write(slices.Concat(packet, []byte{byte(padding)}, payload, make([]byte, padding)))
	// To close with input unread would reset the connection, and lose the message.
	_, _ = io.CopyN(io.Discard, conn, maxUnauthenticatedBytes)
}
