package dns

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"github.com/miekg/dns"

	"dodo/store/util/guard"
)

// udpSize fits in one packet on any path, as DNS Flag Day 2020 advises.
const udpSize = 1232

// Server answers for a set of zones on one address, over UDP and TCP.
type Server struct {
	zones    *Zones
	limiter  limiter
	udp, tcp *dns.Server
	// answered counts by code, and limited those over the rate.
	answered [dns.RcodeBadVers + 1]atomic.Int64
	limited  atomic.Int64
}

// Listen starts answering on addr. rate bounds the UDP answers a second for one network; 0 does not.
func Listen(addr string, zones *Zones, rate int) (*Server, error) {
	packets, stream, err := listenBoth(addr)
	if err != nil {
		return nil, err
	}
	s := &Server{zones: zones, limiter: limiter{rate: rate}}
	s.udp = &dns.Server{PacketConn: newUDPSocket(packets.(*net.UDPConn), s), Handler: s, UDPSize: udpSize}
	s.tcp = &dns.Server{Listener: stream, Handler: s}
	for _, server := range []*dns.Server{s.udp, s.tcp} {
		started := make(chan error, 2)
		server.TsigSecret = zones.secondaries.Key.secrets()
		server.NotifyStartedFunc = func() { started <- nil }
		go func() { started <- server.ActivateAndServe() }()
		if err := <-started; err != nil {
			return nil, errors.Join(err, packets.Close(), stream.Close())
		}
	}
	return s, nil
}

func listenBoth(addr string) (packets net.PacketConn, stream net.Listener, err error) {
	// With port 0, the port that UDP is given may be taken for TCP.
	for range 5 {
		packets, err = net.ListenPacket("udp", addr)
		if err != nil {
			return nil, nil, err
		}
		stream, err = net.Listen("tcp", packets.LocalAddr().String())
		if err == nil {
			return packets, stream, nil
		}
		err = errors.Join(err, packets.Close())
	}
	return nil, nil, err
}

// Addr is the address that the server answers on.
func (s *Server) Addr() net.Addr { return s.udp.PacketConn.LocalAddr() }

// Shutdown stops answering.
func (s *Server) Shutdown(ctx context.Context) error {
	return errors.Join(s.udp.PacketConn.Close(), s.udp.ShutdownContext(ctx), s.tcp.ShutdownContext(ctx))
}

// Counts are the questions since the start, by the code of the answer.
func (s *Server) Counts() map[string]int64 {
	counts := map[string]int64{"LIMITED": s.limited.Load()}
	for code := range s.answered {
		if n := s.answered[code].Load(); n > 0 || code == dns.RcodeSuccess {
			counts[dns.RcodeToString[code]] = n
		}
	}
	return counts
}

// ServeDNS implements dns.Handler.
func (s *Server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	defer guard.Catch(new(error))
	if len(query.Question) == 1 && isTransfer(query.Question[0].Qtype) {
		s.transfer(w, query)
		return
	}
	if s.answerCatalog(w, query) {
		return
	}
	_, isUDP := w.RemoteAddr().(sender)
	m := s.respond(query, !isUDP)
	if isSigned(w, query) {
		signLike(m, query)
	}
	_ = w.WriteMsg(m) // the client asks again
}

// respond returns an answer that fits its way back.
func (s *Server) respond(query *dns.Msg, overTCP bool) *dns.Msg {
	m := s.zones.answer(query)
	s.answered[m.Rcode].Add(1)
	size := dns.MinMsgSize
	if opt := query.IsEdns0(); opt != nil {
		m.SetEdns0(udpSize, opt.Do())
		size = answerSize(opt.UDPSize())
	}
	if overTCP {
		size = dns.MaxMsgSize
	}
	m.Truncate(size)
	if m.Truncated {
		// Part of a set, or a set without its signature, is worse than nothing.
		m.Answer, m.Ns = nil, nil
	}
	return m
}
