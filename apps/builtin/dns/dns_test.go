package dns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

func newZones(t testing.TB) *Zones {
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	t.Cleanup(func() { _ = st.Close() })
	zs, err := Open(st, Secondaries{})
	expect.Must(t, err)
	return zs
}

// snapshot is a zone as a secondary gets it.
type snapshot struct {
	origin  string
	records []Record
}

func transferred(t testing.TB, zs *Zones, domain string) snapshot {
	t.Helper()
	z := snapshot{origin: domain + "."}
	for rr, err := range zs.whole(z.origin) {
		expect.Must(t, err)
		z.records = append(z.records, rr)
	}
	return z
}

func (z snapshot) serial() uint32 { return z.records[0].(*dns.SOA).Serial }

func (z snapshot) keys() []*PublicKey {
	return lookup.OfType[*PublicKey](&dns.Msg{Answer: z.records}, z.origin)
}

func (z snapshot) signatures() []*dns.RRSIG {
	return lookup.OfType[*dns.RRSIG](&dns.Msg{Answer: z.records}, "")
}

// verifies reports whether one of some keys has made a signature of this zone.
func (z snapshot) verifies(sig *dns.RRSIG, keys ...*PublicKey) bool {
	set := slices.DeleteFunc(slices.Clone(z.records), func(rr Record) bool {
		return rr.Header().Name != sig.Hdr.Name || rr.Header().Rrtype != sig.TypeCovered
	})
	return slices.ContainsFunc(keys, func(key *PublicKey) bool { return sig.Verify(key, set) == nil })
}

func publish(t testing.TB, zs *Zones, domain string, own []Record, private netip.Addr) snapshot {
	t.Helper()
	public := []netip.Addr{netip.MustParseAddr("192.0.2.1")}
	content := Content{
		Servers: Servers{Public: public}, Ingress: public, Domain: domain, Own: Lines(own), Private: private,
	}
	expect.Must(t, zs.GenerateKey(domain))
	storetest.Update(t, zs.store, func(tx *store.Tx) { zs.Publish(tx, domain, content.Lines()) })
	return transferred(t, zs, domain)
}

func TestSignaturesOutliveSixtyDaysAndAnEdit(t *testing.T) {
	zs, now := newZones(t), time.Now()
	zs.now = func() time.Time { return now }
	var serial uint32
	check := func(z snapshot) {
		t.Helper()
		for _, sig := range z.signatures() {
			if !z.verifies(sig, z.keys()...) || !sig.ValidityPeriod(now.Add(20*24*time.Hour)) {
				t.Errorf("%s is not valid for 20 days from %s", sig, now)
			}
		}
		if z.serial() <= serial {
			t.Errorf("the serial went from %d to %d", serial, z.serial())
		}
		serial = z.serial()
	}
	check(publish(t, zs, "a.test", nil, netip.Addr{}))
	now = now.AddDate(0, 0, 60)
	check(transferred(t, zs, "a.test"))
	now = now.AddDate(0, 0, 6)
	rr, err := NewRecord("x.a.test.", "a.test", "TXT", "new", 0)
	expect.Must(t, err)
	check(publish(t, zs, "a.test", []Record{rr}, netip.Addr{}))
}

func randomName(r *rand.Rand, domain string, labels ...string) string {
	name := domain + "."
	for range r.IntN(4) {
		name = labels[r.IntN(len(labels))] + "." + name
	}
	return name
}

// randomRecords keeps those that the rules allow. With few labels, wildcards,
// aliases, cuts and empty names meet often.
func randomRecords(r *rand.Rand, domain string) []Record {
	rules := Rules{Domains: []string{domain}}
	file := &File{domains: []string{domain}}
	for range 14 {
		name, target := randomName(r, domain, "a", "b", "c"), randomName(r, domain, "a", "b", "c", "d")
		if r.IntN(4) == 0 {
			name = "*." + name
		}
		values := []string{
			"A 192.0.2.7", "TXT hi", "MX 1 mail.example.net.", "CNAME " + target, "CNAME out.example.net.",
			"NS ns.example.net.", "DS 1 13 2 " + strings.Repeat("AB", 32),
		}
		kind, value, _ := strings.Cut(values[r.IntN(len(values))], " ")
		rr, err := NewRecord(name, domain, kind, value, 0)
		if err != nil {
			continue
		}
		file.Add(rr)
		if err := rules.Check(file); err != nil {
			file.Remove(func(other Record) bool { return other == rr })
		}
	}
	return file.Records()
}

const nsdConfig = `server:
 ip-address: %s
 username: ""
 zonesdir: %[2]q
 xfrdir: %[2]q
 database: ""
 pidfile: ""
 zonelistfile: list
 xfrdfile: ""
 minimal-responses: yes
 rrl-ratelimit: 0
remote-control:
 control-enable: no
`

func startNSD(t *testing.T, zones []snapshot) (address string) {
	peers := cmp.Or(os.Getenv("TEST_PEERS"), fmt.Sprint("/var/tmp/dodo-test-peers-", os.Getuid()))
	program := filepath.Join(peers, "usr/sbin/nsd")
	if _, err := os.Stat(program); err != nil && os.Getenv("CI") == "" {
		t.Skip("NSD is missing; make test fetches it on Debian")
	}
	packets, stream, err := listenBoth("127.0.0.1:0")
	expect.Must(t, err)
	address = packets.LocalAddr().String()
	expect.Must(t, errors.Join(packets.Close(), stream.Close()))
	dir := t.TempDir()
	config := fmt.Sprintf(nsdConfig, strings.Replace(address, ":", "@", 1), dir)
	for _, z := range zones {
		config += fmt.Sprintf("zone:\n name: %s\n zonefile: %[1]szone\n", z.origin)
		content := strings.Join(Lines(z.records), "\n") + "\n"
		expect.Must(t, os.WriteFile(filepath.Join(dir, z.origin+"zone"), []byte(content), 0o600))
	}
	expect.Must(t, os.WriteFile(filepath.Join(dir, "conf"), []byte(config), 0o600))
	nsd := exec.Command(program, "-d", "-c", filepath.Join(dir, "conf"))
	expect.Must(t, nsd.Start())
	t.Cleanup(func() { _, _ = nsd.Process.Signal(syscall.SIGTERM), nsd.Wait() })
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for {
		if _, err := lookup.Ask(ctx, address, zones[0].origin, dns.TypeSOA, false); err == nil {
			return address
		}
		expect.Must(t, ctx.Err())
	}
}

func spellReply(m *dns.Msg) string {
	section := func(records []dns.RR) string {
		return strings.ToLower(strings.Join(slices.Compact(slices.Sorted(slices.Values(Lines(records)))), "\n"))
	}
	return fmt.Sprintf("%s, authoritative %v\nanswer:\n%s\nauthority:\n%s",
		dns.RcodeToString[m.Rcode], m.Authoritative, section(m.Answer), section(m.Ns))
}

func TestAnswersEqualNSDs(t *testing.T) {
	zs, r := newZones(t), rand.New(rand.NewPCG(5, 6))
	var zones []snapshot
	for i := range 30 {
		domain, private := fmt.Sprintf("z%d.test", i), netip.Addr{}
		if i%2 == 0 {
			private = netip.MustParseAddr("10.160.0.1")
		}
		publish(t, zs, domain, randomRecords(r, domain), private) // so that the zone that answers has been edited
		zones = append(zones, publish(t, zs, domain, randomRecords(r, domain), private))
	}
	own, err := Listen("127.0.0.1:0", zs, 0)
	expect.Must(t, err)
	defer func() { _ = own.Shutdown(t.Context()) }()
	peer, client, differing := startNSD(t, zones), dns.Client{Net: "tcp"}, 0
	kinds := []uint16{dns.TypeA, dns.TypeTXT, dns.TypeMX, dns.TypeCNAME, dns.TypeNS, dns.TypeDS, dns.TypeAAAA}
	for i := 0; i < 4000 && differing < 3; i++ {
		name := randomName(r, strings.TrimSuffix(zones[i%len(zones)].origin, "."), "a", "b", "C", "d", "p", "*")
		query := new(dns.Msg).SetQuestion(name, kinds[r.IntN(len(kinds))]).SetEdns0(udpSize, r.IntN(4) > 0)
		got, err := dns.Exchange(query, own.Addr().String())
		expect.Must(t, err)
		if got.Truncated {
			got, _, err = client.Exchange(query, own.Addr().String())
			expect.Must(t, err)
		}
		want, _, err := client.Exchange(query, peer)
		expect.Must(t, err)
		if spellReply(got) != spellReply(want) {
			differing++
			t.Errorf("%s\ndodo: %s\nNSD: %s", &query.Question[0], spellReply(got), spellReply(want))
		}
	}
}

// A client takes an answer only from the address that it asked.
func TestUDPAnswersComeFromTheAddressThatWasAsked(t *testing.T) {
	zs := newZones(t)
	publish(t, zs, "a.test", nil, netip.Addr{})
	server, err := Listen("0.0.0.0:0", zs, 0)
	expect.Must(t, err)
	defer func() { _ = server.Shutdown(t.Context()) }()
	address := fmt.Sprint("127.0.0.9:", netip.MustParseAddrPort(server.Addr().String()).Port())
	// The second is handed on to the library.
	for kind, want := range map[uint16]int{dns.TypeA: dns.RcodeSuccess, dns.TypeIXFR: dns.RcodeRefused} {
		m, err := dns.Exchange(new(dns.Msg).SetQuestion("a.test.", kind), address)
		expect.Must(t, err)
		if m.Rcode != want {
			t.Errorf("got:\n%s", m)
		}
	}
}
