package vpn

import (
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.zx2c4.com/wireguard/conn"
)

// bind carries WireGuard's packets on one socket. The library's own listens on
// every address of the machine, whatever the operator has asked for.
type bind struct {
	socket *net.UDPConn
	// open is false while WireGuard is down. It closes a bind before it first opens it.
	open atomic.Bool
}

func (b *bind) Open(uint16) ([]conn.ReceiveFunc, uint16, error) {
	b.open.Store(true)
	port := netip.MustParseAddrPort(b.socket.LocalAddr().String()).Port()
	return []conn.ReceiveFunc{b.receive}, port, b.socket.SetReadDeadline(time.Time{})
}

// Close interrupts the reader. The socket is its owner's to close.
func (b *bind) Close() error {
	b.open.Store(false)
	return b.socket.SetReadDeadline(time.Unix(1, 0))
}

func (b *bind) receive(packets [][]byte, sizes []int, from []conn.Endpoint) (int, error) {
	n, addr, err := b.socket.ReadFromUDPAddrPort(packets[0])
	if !b.open.Load() {
		return 0, net.ErrClosed
	}
	if err != nil {
		return 0, err
	}
	sizes[0], from[0] = n, &conn.StdNetEndpoint{AddrPort: addr}
	return 1, nil
}

func (b *bind) Send(packets [][]byte, to conn.Endpoint) error {
	endpoint, ok := to.(*conn.StdNetEndpoint)
	if !ok {
		return conn.ErrWrongEndpointType
	}
	for _, packet := range packets {
		if _, err := b.socket.WriteToUDPAddrPort(packet, endpoint.AddrPort); err != nil {
			return err
		}
	}
	return nil
}

func (b *bind) ParseEndpoint(s string) (conn.Endpoint, error) {
	addr, err := netip.ParseAddrPort(s)
	return &conn.StdNetEndpoint{AddrPort: addr}, err
}

func (b *bind) SetMark(uint32) error { return nil }
func (b *bind) BatchSize() int       { return 1 }
