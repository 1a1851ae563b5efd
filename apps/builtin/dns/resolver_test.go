package dns

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// startResolver passes on the answers of some zones, but for the questions to which filter gives a code.
func startResolver(t *testing.T, zs *Zones, filter func(query *dns.Msg) (rcode int)) string {
	t.Helper()
	packets, stream, err := listenBoth("127.0.0.1:0")
	expect.Must(t, err)
	expect.Must(t, stream.Close())
	server := dns.Server{PacketConn: packets, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		m := zs.answer(query)
		if rcode := filter(query); rcode != dns.RcodeSuccess {
			m = new(dns.Msg).SetRcode(query, rcode)
		}
		_ = w.WriteMsg(m)
	})}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { _ = packets.Close() })
	return packets.LocalAddr().String()
}

func answering(rcode int) func(*dns.Msg) int { return func(*dns.Msg) int { return rcode } }

func dsOf(z *zone) *DS {
	return z.nodes[z.origin][dns.TypeDNSKEY].records[0].(*dns.DNSKEY).ToDS(dns.SHA256)
}

func TestAResolverThatPassesOnlyOrdinaryQuestionsShowsADelegation(t *testing.T) {
	zs := newZones(t)
	ds := dsOf(publish(t, zs, "a.test", nil, netip.Addr{}))
	router := Resolver(startResolver(t, zs, func(query *dns.Msg) int {
		switch {
		case query.IsEdns0() != nil:
			return dns.RcodeFormatError
		case !slices.Contains([]uint16{dns.TypeA, dns.TypeTXT}, query.Question[0].Qtype):
			return dns.RcodeServerFailure
		}
		return dns.RcodeSuccess
	}))
	expect.Must(t, router.Reaches(t.Context(), ds))

	// Another dodo's zone of that name, with a wildcard that answers every question.
	other := newZones(t)
	wildcard, err := NewRecord("*.a.test.", "a.test", "TXT", "v=spf1 -all", 0)
	expect.Must(t, err)
	publish(t, other, "a.test", []Record{wildcard}, netip.Addr{})
	elsewhere := Resolver(startResolver(t, other, answering(dns.RcodeSuccess)))
	expect.Refused(t, elsewhere.Reaches(t.Context(), ds), errs.Conflict, "not delegated to dodo")

	broken := Resolver(startResolver(t, zs, answering(dns.RcodeServerFailure)))
	expect.Refused(t, broken.Reaches(t.Context(), ds), errs.Unavailable, "it answers SERVFAIL")
}

func TestAZoneThatAnOlderDodoSignedGetsItsMark(t *testing.T) {
	zs := newZones(t)
	z := publish(t, zs, "a.test", nil, netip.Addr{})
	wire, err := pack(slices.DeleteFunc(slices.Clone(z.records), func(rr Record) bool {
		return strings.HasPrefix(rr.Header().Name, "_dodo-")
	}))
	expect.Must(t, err)
	storetest.Update(t, zs.store, func(tx *store.Tx) {
		table.Edit(tx, z.origin, func(stored *storedZone) { stored.Wire, stored.Marked = wire, false })
	})
	zs, err = Open(zs.store, Secondaries{})
	expect.Must(t, err)
	expect.Must(t, Resolver(startResolver(t, zs, answering(dns.RcodeSuccess))).Reaches(t.Context(), dsOf(z)))
}

func TestWhatAStubResolverHidesIsAskedOfThoseBehindIt(t *testing.T) {
	zs := newZones(t)
	publish(t, zs, "test", nil, netip.Addr{})
	failing := startResolver(t, zs, answering(dns.RcodeServerFailure))
	denying := startResolver(t, zs, answering(dns.RcodeNameError))
	upstream := startResolver(t, zs, answering(dns.RcodeSuccess))
	found, err := lookUpAt(t.Context(), []string{failing, denying, upstream}, "test.", dns.TypeNS)
	expect.Must(t, err)
	expect.Equal(t, "name servers", len(found), 2)
	found, err = lookUpAt(t.Context(), []string{failing, denying}, "test.", dns.TypeNS)
	expect.Must(t, err)
	expect.Equal(t, "name servers", len(found), 0)

	dir := t.TempDir()
	stub, behind := filepath.Join(dir, "stub"), filepath.Join(dir, "behind")
	expect.Must(t, os.WriteFile(stub, []byte("nameserver 127.0.0.53\nnameserver 192.0.2.1\n"), 0o600))
	expect.Must(t, os.WriteFile(behind, []byte("nameserver 192.0.2.1\nnameserver fe80::1%2\n"), 0o600))
	expect.Equal(t, "resolvers", strings.Join(resolversIn(stub, filepath.Join(dir, "none"), behind), " "),
		"127.0.0.53:53 192.0.2.1:53 [fe80::1%2]:53")
}
