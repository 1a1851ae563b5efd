// Package lookuptest is a resolver for tests, which answers from the records that it is given.
package lookuptest

import (
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"dodo/store/util/expect"
)

// Resolver knows of no name server, so all questions come to it.
type Resolver struct {
	// Address is HOST:PORT.
	Address string

	t       testing.TB
	records atomic.Pointer[[]dns.RR]
}

// Start returns one that runs until the test ends.
func Start(t testing.TB, lines ...string) *Resolver {
	t.Helper()
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	expect.Must(t, err)
	r := &Resolver{Address: packets.LocalAddr().String(), t: t}
	r.Set(lines...)
	server := dns.Server{PacketConn: packets, Handler: r}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { _ = packets.Close() })
	return r
}

// Set replaces all records with some lines of a zone file.
func (r *Resolver) Set(lines ...string) {
	r.t.Helper()
	var records []dns.RR
	for _, line := range lines {
		rr, err := dns.NewRR(line)
		expect.Must(r.t, err)
		records = append(records, rr)
	}
	r.records.Store(&records)
}

// ServeDNS takes a wildcard for the names one label below it that have no record.
func (r *Resolver) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	m, q, records := new(dns.Msg).SetReply(query), query.Question[0], *r.records.Load()
	name := q.Name
	if !slices.ContainsFunc(records, func(rr dns.RR) bool { return rr.Header().Name == name }) {
		_, above, _ := strings.Cut(name, ".")
		name = "*." + above
	}
	for _, rr := range records {
		if h := rr.Header(); h.Name == name && (h.Rrtype == q.Qtype || h.Rrtype == dns.TypeCNAME) {
			rr = dns.Copy(rr)
			rr.Header().Name = q.Name
			m.Answer = append(m.Answer, rr)
		}
	}
	_ = w.WriteMsg(m) // the client has gone
}
