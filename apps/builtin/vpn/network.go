package vpn

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.zx2c4.com/wireguard/tun"
	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/icmp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
	"gvisor.dev/gvisor/pkg/waiter"

	"dodo/store/util/guard"
)

const (
	// mtu fits every path, mobile networks included.
	mtu = 1280
	nic = 1
	// queueLength is how many packets may wait for WireGuard; more are dropped.
	queueLength = 2048
)

// network is the inner side of WireGuard: a switch that keeps environments
// apart, and a TCP/IP stack for dodo's own addresses in each. WireGuard's own
// netstack has a fixed list of addresses and ports.
type network struct {
	stack  *stack.Stack
	link   *channel.Endpoint
	events chan tun.Event
	life   context.Context
	stop   context.CancelFunc
}

func newNetwork(s *Server) (*network, error) {
	n := &network{link: channel.New(queueLength, mtu, ""), events: make(chan tun.Event), stack: stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol, icmp.NewProtocol4},
	})}
	n.life, n.stop = context.WithCancel(context.Background())
	for _, err := range []tcpip.Error{
		n.stack.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPSACKEnabled(true))),
		n.stack.CreateNIC(nic, n.link), n.stack.SetPromiscuousMode(nic, true), n.stack.SetSpoofing(nic, true),
	} {
		if err != nil {
			return nil, fmt.Errorf("start the private network: %s", err)
		}
	}
	n.stack.AddRoute(tcpip.Route{Destination: header.IPv4EmptySubnet, NIC: nic})
	tcpForwarder := tcp.NewForwarder(n.stack, 0, 4096, s.answerTCP)
	udpForwarder := udp.NewForwarder(n.stack, s.answerUDP)
	n.stack.SetTransportProtocolHandler(tcp.ProtocolNumber, tcpForwarder.HandlePacket)
	n.stack.SetTransportProtocolHandler(udp.ProtocolNumber, udpForwarder.HandlePacket)
	return n, nil
}

func callOf(id stack.TransportEndpointID, isUDP bool) (netip.Addr, Call) {
	to := netip.AddrPortFrom(netip.AddrFrom4(id.LocalAddress.As4()), id.LocalPort)
	return netip.AddrFrom4(id.RemoteAddress.As4()), Call{To: to, UDP: isUDP}
}

func (s *Server) answerTCP(r *tcp.ForwarderRequest) {
	defer guard.Catch(new(error))
	from, call := callOf(r.ID(), false)
	s.answer(from, call, func(wanted bool) net.Conn {
		if !wanted {
			r.Complete(true)
			return nil
		}
		var queue waiter.Queue
		endpoint, err := r.CreateEndpoint(&queue)
		r.Complete(err != nil)
		if err != nil {
			return nil
		}
		// A phone may vanish without a word.
		endpoint.SocketOptions().SetKeepAlive(true)
		return gonet.NewTCPConn(&queue, endpoint)
	})
}

// answerUDP is called on the packet's own way in, so it must not block.
func (s *Server) answerUDP(r *udp.ForwarderRequest) {
	var queue waiter.Queue
	from, call := callOf(r.ID(), true)
	endpoint, err := r.CreateEndpoint(&queue)
	if err != nil {
		return
	}
	go func() {
		defer guard.Catch(new(error))
		s.answer(from, call, func(wanted bool) net.Conn {
			if wanted {
				return gonet.NewUDPConn(&queue, endpoint)
			}
			endpoint.Close()
			return nil
		})
	}()
}

// Write takes the packets of devices, whose source WireGuard has vouched for.
func (n *network) Write(packets [][]byte, offset int) (int, error) {
	for _, packet := range packets {
		ip := header.IPv4(packet[offset:])
		if !ip.IsValid(len(ip)) {
			continue
		}
		from, to := netip.AddrFrom4(ip.SourceAddress().As4()), netip.AddrFrom4(ip.DestinationAddress().As4())
		if networkOf(from) != networkOf(to) {
			continue
		}
		copied := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(ip)})
		if isDevice(to) {
			var back stack.PacketBufferList
			back.PushBack(copied)
			_, _ = n.link.WritePackets(back) // a full queue drops it, as any switch would
		} else {
			n.link.InjectInbound(header.IPv4ProtocolNumber, copied)
		}
		copied.DecRef()
	}
	return len(packets), nil
}

// Read gives WireGuard the next packet for a device.
func (n *network) Read(packets [][]byte, sizes []int, offset int) (int, error) {
	packet := n.link.ReadContext(n.life)
	if packet == nil {
		return 0, os.ErrClosed
	}
	defer packet.DecRef()
	sizes[0] = 0
	for _, part := range packet.AsSlices() {
		sizes[0] += copy(packets[0][offset+sizes[0]:], part)
	}
	return 1, nil
}

func (n *network) Close() error {
	n.stop()
	n.stack.Close()
	close(n.events)
	return nil
}

func (n *network) File() *os.File           { return nil }
func (n *network) MTU() (int, error)        { return mtu, nil }
func (n *network) Name() (string, error)    { return "dodo", nil }
func (n *network) Events() <-chan tun.Event { return n.events }
func (n *network) BatchSize() int           { return 1 }
