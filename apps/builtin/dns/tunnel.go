package dns

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"dodo/apps/builtin/dns/lookup"
	"dodo/apps/builtin/dns/zone"

	"github.com/miekg/dns"
)

const (
	// insideTTL is short, as devices and private apps come and go.
	insideTTL = 10
	// tunnelIdle is how long a client may keep a socket with no question.
	tunnelIdle = 3 * time.Second
	// tunnelSize fits in one packet of the tunnel.
	tunnelSize = 1200
)

// Tunnel is the resolver inside a private network. A phone sends it every
// question, so it passes on those that are not about its own names.
type Tunnel struct {
	Zones    *Zones
	Upstream lookup.Resolver
	// Inside returns the address that a name has in the network, if it has one.
	Inside func(name string) (netip.Addr, bool)
}

// Serve answers one client until it falls silent. A net.PacketConn is taken for UDP.
func (t Tunnel) Serve(ctx context.Context, conn net.Conn) {
	_, isUDP := conn.(net.PacketConn)
	client := &dns.Conn{Conn: conn, UDPSize: udpSize}
	for {
		if err := conn.SetDeadline(time.Now().Add(tunnelIdle)); err != nil {
			return
		}
		query, err := client.ReadMsg()
		if err != nil || query.Response || len(query.Question) != 1 {
			return
		}
		m := t.answer(ctx, query, isUDP)
		m.RecursionAvailable = true
		m.Truncate(tunnelAnswerSize(query, isUDP))
		if err := conn.SetDeadline(time.Now().Add(tunnelIdle)); err != nil {
			return
		}
		if err := client.WriteMsg(m); err != nil {
			return
		}
	}
}

func tunnelAnswerSize(query *dns.Msg, isUDP bool) int {
	if !isUDP {
		return dns.MaxMsgSize
	}
	if opt := query.IsEdns0(); opt != nil {
		return min(int(opt.UDPSize()), tunnelSize)
	}
	return dns.MinMsgSize
}

func (t Tunnel) answer(ctx context.Context, query *dns.Msg, isUDP bool) *dns.Msg {
	q := query.Question[0]
	if ip, ok := t.Inside(strings.TrimSuffix(strings.ToLower(q.Name), ".")); ok {
		m := new(dns.Msg).SetReply(query)
		if q.Qtype == dns.TypeA {
			m.Answer = []dns.RR{&dns.A{Hdr: zone.Header(q.Name, dns.TypeA, insideTTL), A: ip.AsSlice()}}
		}
		return m
	}
	// dodo's own zones answer before they are delegated. An alias or referral needs a real resolver.
	own := t.Zones.answer(query)
	if own.Authoritative && (len(own.Answer) == 0 || own.Answer[0].Header().Rrtype != dns.TypeCNAME) {
		return own
	}
	m, err := t.forward(ctx, query, isUDP)
	if err != nil {
		return new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
	}
	return m
}

// forward passes a plain question on to the upstream resolver.
func (t Tunnel) forward(ctx context.Context, query *dns.Msg, isUDP bool) (*dns.Msg, error) {
	if query.Opcode != dns.OpcodeQuery || isTransfer(query.Question[0].Qtype) {
		return nil, errors.ErrUnsupported
	}
	addresses, err := t.Upstream.Addresses()
	if err != nil {
		return nil, err
	}
	client := dns.Client{Net: "tcp", Timeout: 3 * time.Second}
	if isUDP {
		client.Net = "udp"
	}
	m, _, err := client.ExchangeContext(ctx, query, addresses[0])
	return m, err
}
