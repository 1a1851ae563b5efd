package dns

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/miekg/dns"

	"dodo/store/util/expect"
)

func FuzzParseFile(f *testing.F) {
	f.Add([]byte("$TTL 1h\r\n@ MX 10 mail ; mine\r\n  TXT ( \"a;b\"\r\n \"c\" )\r\n" +
		"$ORIGIN dev\r\n* 60 IN A 192.0.2.1\r\n"))
	f.Add([]byte("a HTTPS 1 . alpn=h2\nb CAA 0 issue \"ca.example\"\n_s._tcp SRV 1 2 3 a\nc TYPE999 \\# 1 00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := ParseFile(exampleOrg, data, nil)
		if err != nil {
			if !errors.As(err, new(*LineError)) {
				t.Fatalf("the error names no line: %v", err)
			}
			return
		}
		added, err := NewRecord("added.example.org.", "example.org", "A", "192.0.2.9", 0)
		expect.Must(t, err)
		file.Add(added)
		survives(t, file)
	})
}

// What an import reads is what the zone file then holds.
func FuzzParseExport(f *testing.F) {
	f.Add([]byte("example.org 1 IN MX 10 mx.example.net\n_dmarc TXT v=DMARC1; p=reject\n" +
		"bücher CNAME a.dev\n\\052 A 192.0.2.1\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		export, _, err := ParseExport(exampleOrg, data, nil)
		if err != nil {
			return
		}
		file, err := ParseFile(exampleOrg, nil, nil)
		expect.Must(t, err)
		for _, rr := range export.Records() {
			file.Add(rr)
		}
		survives(t, file)
	})
}

func survives(t *testing.T, file *File) {
	t.Helper()
	again, err := ParseFile(exampleOrg, file.Bytes(), nil)
	if err == nil && !slices.EqualFunc(file.Clone().entries, again.entries, func(a, b entry) bool {
		return a.line == b.line && a.spelled == b.spelled
	}) {
		t.Fatalf("a clone is not what parsing gives:\n%s", file.Bytes())
	}
	if err != nil || !slices.EqualFunc(file.Records(), again.Records(), func(a, b Record) bool {
		return Type(a) == Type(b) && Value(a) == Value(b) && a.Header().Name == b.Header().Name
	}) {
		t.Fatalf("%v did not come back (%v) from:\n%s", file.Records(), err, file.Bytes())
	}
}

// What dns add accepts is what the zone file then holds.
func FuzzNewRecord(f *testing.F) {
	for _, seed := range [][3]string{
		{"@", "mx", "10 mail.example.net"},
		{"*.dev", "TXT", `v=1; "a"`},
		{"bücher", "CAA", "0 issue ca.example"},
		{"a", "CNAME", "b"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, typed, kind, value string) {
		name, err := Name(typed, []string{"example.org"})
		if err != nil {
			return
		}
		if rr, err := NewRecord(name, "example.org", kind, value, 0); err == nil {
			file, err := ParseFile(exampleOrg, nil, nil)
			expect.Must(t, err)
			file.Add(rr)
			survives(t, file)
		}
	})
}

// A key that is accepted can sign.
func FuzzParseTSIG(f *testing.F) {
	f.Add([]byte("\ufeffhmac-sha256:Dodo:AAAAAAAAAAAAAAAAAAAAAAAA\r\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		key, err := ParseTSIG(file)
		if err != nil {
			return
		}
		notify := new(dns.Msg).SetNotify("example.org.").SetTsig(key.name, dns.HmacSHA256, tsigFudge, 0)
		wire, _, err := dns.TsigGenerate(notify, key.secret, "", false)
		expect.Must(t, err)
		var m dns.Msg
		expect.Must(t, m.Unpack(wire))
		if key.secrets()[m.IsTsig().Hdr.Name] == "" {
			t.Fatalf("the key %q signs as %q", key.name, m.IsTsig().Hdr.Name)
		}
	})
}

// The short way gives the answer that the library's types would.
func FuzzPlainQuery(f *testing.F) {
	zs := newZones(f)
	publish(f, zs, "a.test", randomRecords(rand.New(rand.NewPCG(1, 2)), "a.test"), netip.MustParseAddr("10.160.0.1"))
	server := &Server{zones: zs}
	for _, name := range []string{"a.test.", "X.b.A.test.", "a.c.a.test.", `a\.b.p.a.test.`, "b.test.", "."} {
		for _, m := range []*dns.Msg{
			new(dns.Msg).SetQuestion(name, dns.TypeA), new(dns.Msg).SetQuestion(name, dns.TypeDS).SetEdns0(4096, true),
		} {
			packet, err := m.Pack()
			expect.Must(f, err)
			_, isPlain := parsePlain(packet)
			expect.Equal(f, name+" is plain", isPlain, true)
			f.Add(packet)
		}
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		q, isPlain := parsePlain(packet)
		if !isPlain {
			return
		}
		var query, got dns.Msg
		answer := zs.answerPlain(q, nil)
		// The short way does not read the options of EDNS, as it acts on none.
		if err := query.Unpack(packet); answer == nil || err != nil && len(packet) > len(q.head)+optSize {
			return
		}
		expect.Must(t, got.Unpack(answer))
		expect.Equal(t, "the answer", got.String(), server.respond(&query, false).String())
	})
}

func TestAPanicEndsOneAnswer(t *testing.T) {
	// With no store, loading a zone panics.
	zs := newZones(t)
	publish(t, zs, "example.org", nil, netip.Addr{})
	broken, err := Open(zs.store, Secondaries{})
	expect.Must(t, err)
	broken.store = nil
	server, err := Listen("127.0.0.1:0", broken, 0)
	expect.Must(t, err)
	defer func() { expect.Must(t, server.Shutdown(t.Context())) }()
	conn, err := net.Dial("tcp", server.Addr().String())
	expect.Must(t, err)
	client := &dns.Conn{Conn: conn}
	defer func() { expect.Must(t, client.Close()) }()
	for _, name := range []string{"example.org.", "example.net."} {
		expect.Must(t, client.WriteMsg(new(dns.Msg).SetQuestion(name, dns.TypeA)))
	}
	if reply, err := client.ReadMsg(); err != nil || reply.Question[0].Name != "example.net." {
		t.Errorf("got %v, %v", reply, err)
	}
}
