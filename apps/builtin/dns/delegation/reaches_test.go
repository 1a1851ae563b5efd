package delegation

import (
	"context"
	"net"
	"slices"
	"testing"

	miekg "github.com/miekg/dns"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/lookup"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// serveZone starts a dodo's name server for a.test, and returns its address and the zone's DS.
func serveZone(t *testing.T, own ...string) (address string, ds *dns.DS) {
	t.Helper()
	st := storetest.Open(t)
	zones, err := dns.Open(st, dns.Secondaries{})
	expect.Must(t, err)
	records, err := dns.FromLines(own)
	expect.Must(t, err)
	expect.Must(t, zones.GenerateKey("a.test"))
	storetest.Update(t, st, func(tx *store.Tx) {
		zones.Publish(tx, "a.test", dns.Content{Domain: "a.test", Own: dns.Lines(records)}.Lines())
		ds = zones.DS(tx, "a.test")
	})
	server, err := dns.Listen("127.0.0.1:0", zones, 0)
	expect.Must(t, err)
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	return server.Addr().String(), ds
}

// startResolver passes on a server's answers, but for the questions to which filter gives a code.
func startResolver(t *testing.T, upstream string, filter func(query *miekg.Msg) (rcode int)) lookup.Resolver {
	t.Helper()
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	expect.Must(t, err)
	answer := func(w miekg.ResponseWriter, query *miekg.Msg) {
		m, err := miekg.Exchange(query, upstream)
		if rcode := filter(query); rcode != miekg.RcodeSuccess || err != nil {
			m = new(miekg.Msg).SetRcode(query, rcode)
		}
		_ = w.WriteMsg(m)
	}
	server := miekg.Server{PacketConn: packets, Handler: miekg.HandlerFunc(answer)}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { _ = packets.Close() })
	return lookup.Resolver(packets.LocalAddr().String())
}

func TestAResolverThatPassesOnlyOrdinaryQuestionsShowsADelegation(t *testing.T) {
	own, ds := serveZone(t)
	router := startResolver(t, own, func(query *miekg.Msg) int {
		switch {
		case query.IsEdns0() != nil:
			return miekg.RcodeFormatError
		case !slices.Contains([]uint16{miekg.TypeA, miekg.TypeTXT}, query.Question[0].Qtype):
			return miekg.RcodeServerFailure
		}
		return miekg.RcodeSuccess
	})
	expect.Must(t, Reaches(t.Context(), router, ds))

	// Another dodo's zone of that name, with a wildcard that answers every question.
	other, _ := serveZone(t, `*.a.test. TXT "v=spf1 -all"`)
	expect.Refused(t, Reaches(t.Context(), lookup.Resolver(other), ds), errs.Conflict, "not delegated to dodo")

	broken := startResolver(t, own, func(*miekg.Msg) int { return miekg.RcodeServerFailure })
	expect.Refused(t, Reaches(t.Context(), broken, ds), errs.Unavailable, "it answers SERVFAIL")
}
