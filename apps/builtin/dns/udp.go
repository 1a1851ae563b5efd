package dns

import (
	"errors"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"dodo/store/util/guard"
)

const (
	batchSize = 32
	// maxHandedOn bounds the unusual packets that wait for the library.
	maxHandedOn = 1024
)

// udpSocket answers plain questions in batches, with no goroutine for each. It hands
// all else to the library's server, to which it is a net.PacketConn.
type udpSocket struct {
	*net.UDPConn
	server   *Server
	handedOn chan packet
	// anyAddress means that each answer must name the address that was asked.
	anyAddress bool
}

type packet struct {
	data []byte
	from sender
}

// sender is a client, with what sends the answer from the address that it asked.
type sender struct {
	*net.UDPAddr
	control []byte
}

func newUDPSocket(conn *net.UDPConn, s *Server) *udpSocket {
	u := &udpSocket{UDPConn: conn, server: s, handedOn: make(chan packet, maxHandedOn)}
	u.anyAddress = conn.LocalAddr().(*net.UDPAddr).IP.IsUnspecified()
	if u.anyAddress {
		// A machine may lack either family.
		_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
		_ = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
	}
	var workers sync.WaitGroup
	for range min(max(runtime.GOMAXPROCS(0)/2, 1), 4) {
		workers.Go(u.work)
	}
	go func() {
		workers.Wait()
		close(u.handedOn)
	}()
	return u
}

func (u *udpSocket) work() {
	batch := ipv4.NewPacketConn(u.UDPConn) // its batches carry either family
	in, out, room := make([]ipv4.Message, batchSize), make([]ipv4.Message, batchSize), make([][]byte, batchSize)
	for i := range in {
		in[i] = ipv4.Message{Buffers: [][]byte{make([]byte, udpSize)}, OOB: make([]byte, 128)}
		out[i].Buffers, room[i] = make([][]byte, 1), make([]byte, 2*udpSize)
	}
	for {
		n, err := batch.ReadBatch(in, 0)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		ready := 0
		for _, m := range in[:max(n, 0)] {
			p := packet{m.Buffers[0][:m.N], sender{m.Addr.(*net.UDPAddr), u.source(m.OOB[:m.NN])}}
			if answer := u.answer(p, room[ready]); answer != nil {
				out[ready].Buffers[0], out[ready].Addr, out[ready].OOB = answer, m.Addr, p.from.control
				ready++
			}
		}
		for sent := 0; sent < ready; sent += max(n, 1) {
			n, _ = batch.WriteBatch(out[sent:ready], 0) // a client whose answer is lost asks again
		}
	}
}

func (u *udpSocket) source(control []byte) []byte {
	if !u.anyAddress {
		return nil
	}
	var v4 ipv4.ControlMessage
	if err := v4.Parse(control); err == nil && v4.Dst != nil {
		return (&ipv4.ControlMessage{Src: v4.Dst}).Marshal()
	}
	var v6 ipv6.ControlMessage
	if err := v6.Parse(control); err == nil && v6.Dst != nil {
		return (&ipv6.ControlMessage{Src: v6.Dst}).Marshal()
	}
	return nil
}

// answer returns nil for a packet that it has handed on or dropped.
func (u *udpSocket) answer(p packet, room []byte) []byte {
	defer guard.Catch(new(error))
	s := u.server
	q, isPlain := parsePlain(p.data)
	if excess := s.limiter.excess(p.from.AddrPort().Addr()); excess > 0 {
		s.limited.Add(1)
		// Every other one over the rate gets an answer that sends a real client to TCP.
		if excess%2 == 1 && q.head != nil {
			return q.appendReply(room, truncatedFlag)
		}
		return nil
	}
	if isPlain {
		if answer := s.zones.answerPlain(q, room); answer != nil {
			s.answered[answer[3]&rcodeBits].Add(1)
			return answer
		}
	}
	select {
	case u.handedOn <- packet{slices.Clone(p.data), p.from}:
	default:
	}
	return nil
}

// ReadFrom implements net.PacketConn.
func (u *udpSocket) ReadFrom(b []byte) (int, net.Addr, error) {
	p, open := <-u.handedOn
	if !open {
		return 0, nil, net.ErrClosed
	}
	return copy(b, p.data), p.from, nil
}

// WriteTo implements net.PacketConn.
func (u *udpSocket) WriteTo(b []byte, to net.Addr) (int, error) {
	n, _, err := u.WriteMsgUDP(b, to.(sender).control, to.(sender).UDPAddr)
	return n, err
}

// SetReadDeadline keeps the library's deadlines from the workers.
func (u *udpSocket) SetReadDeadline(time.Time) error { return nil }
