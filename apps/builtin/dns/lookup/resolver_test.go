package lookup

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// startResolver answers with a code, and with those of some records that have the name that is asked for.
func startResolver(t *testing.T, rcode int, lines ...string) string {
	t.Helper()
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	expect.Must(t, err)
	all := new(dns.Msg)
	for _, line := range lines {
		rr, err := dns.NewRR(line)
		expect.Must(t, err)
		all.Answer = append(all.Answer, rr)
	}
	server := dns.Server{PacketConn: packets, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		m := new(dns.Msg).SetRcode(query, rcode)
		m.Answer = answerIn(all, query.Question[0].Name, query.Question[0].Qtype)
		_ = w.WriteMsg(m)
	})}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { _ = packets.Close() })
	return packets.LocalAddr().String()
}

func TestWhatAStubResolverHidesIsAskedOfThoseBehindIt(t *testing.T) {
	failing, denying := startResolver(t, dns.RcodeServerFailure), startResolver(t, dns.RcodeNameError)
	upstream := startResolver(t, dns.RcodeSuccess, "test. NS ns1.test.", "test. NS ns2.test.")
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

func TestTheResolverAnswersWhereANamesOwnServersAreUnknown(t *testing.T) {
	world := &World{Resolver: Resolver(startResolver(t, dns.RcodeSuccess,
		"www.a.test. CNAME Shop.a.test.", "shop.a.test. CNAME b.test.", "b.test. A 192.0.2.1",
		`b.test. TXT "in two " "parts"`, "loop.a.test. CNAME loop.a.test."))}
	answer, err := world.Resolve(t.Context(), "www.a.test", dns.TypeA)
	expect.Must(t, err)
	expect.Equal(t, "aliases", answer.Aliases, []string{"shop.a.test", "b.test"})
	expect.Equal(t, "addresses", fmt.Sprint(AddressesIn(answer.Records)), "[192.0.2.1]")

	_, err = world.Resolve(t.Context(), "loop.a.test", dns.TypeA)
	expect.Refused(t, err, errs.Invalid, "form a loop")

	for name, want := range map[string]bool{"b.test": true, "shop.a.test": false} {
		has, err := world.HasText(t.Context(), name, []string{"in two parts"})
		expect.Must(t, err)
		expect.Equal(t, "the text at "+name, has, want)
	}
}
