package dns

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var exampleOrg = []string{"example.org"}

func spelled(records []Record) string {
	return strings.ReplaceAll(strings.Join(Lines(records), "\n"), "\t", " ")
}

// Each sample is the same zone, in the layout of one host's export.
func TestExportsOfDNSHostsGiveTheSameZone(t *testing.T) {
	const want = `_dmarc.example.org. 300 IN TXT "v=DMARC1; p=reject"
example.org. 300 IN A 192.0.2.80
example.org. 300 IN MX 10 mx.example.net.
example.org. 300 IN TXT "v=spf1 mx -all"
www.example.org. 300 IN CNAME example.org.`
	paths, _ := filepath.Glob("testdata/exports/*.zone")
	if len(paths) == 0 {
		t.Fatal("there are no samples")
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		expect.Must(t, err)
		file, _, err := ParseExport(exampleOrg, data, nil)
		if err != nil {
			t.Errorf("%s: %v", path, err)
			continue
		}
		file.Remove(Rules{Domains: exampleOrg}.IsManaged)
		records := file.Records()
		slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.String(), b.String()) })
		if got := spelled(records); got != want {
			t.Errorf("%s gives:\n%s", path, got)
		}
	}
}

func TestAStandardFileReadsAsInLDNS(t *testing.T) {
	const zone = `$ORIGIN example.org.
$TTL 1h
@ MX 10 mail ; a "comment" (
  MX 20 box.lab
  1d IN MX 30 api.dev
api.dev 1s A 192.0.2.1
one TXT word ; a comment
two TXT ( "a;b" ; first
          "c \"d\" \195\188" )
three TXT a\;b
My\032Printer._ipp._tcp SRV 0 0 631 .
@ CAA 0 issue "ca.example; accounturi=https://ca.example/1"
@ HTTPS 1 . alpn="h2,h3" port=8443
sip NAPTR 100 10 "S" "SIP+D2U" "" _sip._udp
raw TYPE999 \# 2 abcd
$ORIGIN sub.example.org.
* CNAME www
`
	ldns := exec.Command("ldns-read-zone")
	if ldns.Err != nil && os.Getenv("CI") == "" {
		t.Skip("ldns is missing; it is in Debian's ldnsutils")
	}
	ldns.Stdin = strings.NewReader(zone)
	out, err := ldns.Output()
	expect.Must(t, err)
	want, err := FromLines(strings.Split(strings.TrimSpace(string(out)), "\n"))
	expect.Must(t, err)
	pushed, err := ParseFile(exampleOrg, []byte(zone), nil)
	expect.Must(t, err)
	imported, notes, err := ParseExport(exampleOrg, []byte(zone), nil)
	expect.Must(t, err)
	same := func(a, b Record) bool {
		b = dns.Copy(b)
		b.Header().Name = strings.ToLower(b.Header().Name)
		one, _ := (&dns.Msg{Answer: []Record{a}}).Pack()
		other, err := (&dns.Msg{Answer: []Record{b}}).Pack()
		return err == nil && slices.Equal(one, other)
	}
	for _, file := range []*File{pushed, imported} {
		if !slices.EqualFunc(file.Records(), want, same) || len(notes) > 0 {
			t.Errorf("dodo, with the notes %q:\n%s\nldns:\n%s", notes, spelled(file.Records()), spelled(want))
		}
	}
}

func TestLinesThatAreNotStandard(t *testing.T) {
	// imported and pushed are patterns for the records and notes, or for the error. No pushed means the same.
	for _, c := range []struct{ zone, imported, pushed string }{
		{"@ MX 10 mx.example.net",
			`MX 10 mx.example.net.\nline 1: .*mx.example.net., not mx.example.net.example.org.$`,
			`^error: .*means mx.example.net.example.org.; write that, or mx.example.net. if`},
		{"www.example.org A 192.0.2.1", `^www.example.org. 300`, `^error: .*means www.example.org.example.org.`},
		{"_s._tcp SRV 1 2 3 sip.host.io", ` 3 sip.host.io.\n`, `^error: .*no final dot`},
		{"a CNAME b.example.net.\nc CNAME api.dev",
			`^error: line 2: .*api.dev.example.org.; write that, or api.dev. if`, ""},
		{"*.dev A 192.0.2.9\nc CNAME app.dev", `CNAME app.dev.example.org.(\n|$)`, ""},
		{"c CNAME web.dev.@", `CNAME web.dev.example.org.$`, ""},
		{"www.example.de A 192.0.2.1",
			`\nline 1: .*another domain's.*www.example.de.example.org.$`, `^www.example.de.example.org. `},
		{"$ORIGIN .\nexample.org MX 1 mx.host.io", `^example.org. 300 IN MX 1 mx.host.io.$`, ""},
		{"www.example.com A 192.0.2.1", `^error: .*www.example.com looks like a name of another domain`, ""},
		{"$ORIGIN other.de\n@ SOA a. b. 1 2 3 4 5", `^error: line 2: other.de looks like a name of another domain`, ""},
		{"www CNAME 192.0.2.1", `^error: .*is an address`, ""},
		{"www CNAME https://example.net/", `^error: .*is not a name`, ""},

		{"_dmarc TXT v=DMARC1; p=reject", `TXT "v=DMARC1; p=reject"\nline 1: text with no quotes`,
			`^error: .*write it as "v=DMARC1; p=reject"$`},
		{"@ TXT v=spf1 mx -all ; mail", `TXT "v=spf1 mx -all"\n`, `^error: .*write it as "v=spf1 mx -all"$`},
		{"@ TXT v=spf1\u00a0-all", `TXT "v=spf1 -all"\n`, `^error: .*write it as "v=spf1 -all"$`},
		{"k TXT v=DKIM1;p=" + strings.Repeat("A", 300), `TXT "v=DKIM1;p=A{245}" "A{55}"\n`, `^error: .*no quotes`},
		{"@ CAA 0 issue ca.example; account=1", `issue "ca.example; account=1"\n`, `^error: .*no quotes`},
		{"_dmarc TXT v=DMARC1 ; p=reject", `^error: .*not clear where the text`, ""},
		{"a TXT word; or a comment", `^error: .*not clear where the text`, ""},
		{"@ TXT ( v=spf1 mx -all )", `^error: .*not clear where the text`, ""},
		{`@ TXT ""v=spf1 mx -all""`, `^error: .*not clear where the text`, ""},
		{`@ TXT "v=spf1 mx -all`, `^error: .*not clear where the text`, ""},
		{"@ TXT “v=spf1 mx -all”", `^error: .*straight double quotes`, ""},

		{"a 1 IN A 192.0.2.1\nb 1 IN A 192.0.2.1",
			`^a.example.org. 300 .*\nb.* 300 .*\nline 1: .*automatic.*1 more case`, `^a.example.org. 300 `},
		{"Bücher CNAME bu\u0308cher.example.net.",
			`^xn--bcher-kva.example.org. 300 IN CNAME xn--bcher-kva.example.net.$`, ""},
		{"www\u00a0A\u00a0192.0.2.1", `^www.example.org. 300 IN A 192.0.2.1$`, ""},
		{`\052.example.org. A 192.0.2.1`, `^\*.example.org. `, ""},
		{"@ 300 IN ALIAS lb.example.net.", `^error: .*ALIAS is a feature of some DNS hosts.*A and AAAA`, ""},
		{"@ 86400 AWS ALIAS A lb.example.net. Z1 false", `^error: .*ALIAS is a feature`, ""},
		{"@ 600 IN A Parked\nwww URL https://example.net",
			`^error: line 1: "Parked" .*leave the record out.*\nline 2: .*redirect`, ""},
		{"\x1b[31mwww\x1b[0m A 192.0.2.1", `^error: .*colour code`, ""},
		{"\x1b[01;31mwww\x1b[0m A 192.0.2.1", `^error: .*colour code`, ""},
		{"www CNAME \x1b[1mbox", `^error: .*colour code`, ""},
		{`\027[31mwww A 192.0.2.1`, `^error: .*is not a name`, ""},
		{"$ORIGIN \x1b[1msub\nwww A 192.0.2.1", `^error: .*colour code`, ""},
		{"#old A 192.0.2.1", `^error: .*a comment in a zone file starts with ;`, ""},
		{"IN MX 10 mail", `^error: .*has no name`, ""},
		{"  www A 192.0.2.1", `^error: .*remove the space before it`, ""},
		{"@ 300 10 MX mail", `^error: .*two numbers`, ""},
		{"@ MX mail", `^error: .*not a value for a record of type MX.*like 10 mail`, ""},
	} {
		check := func(how, want string, file *File, notes []string, err error) {
			got := fmt.Sprint("error: ", err)
			if err == nil {
				got = strings.Join(append([]string{spelled(file.Records())}, notes...), "\n")
			}
			if !regexp.MustCompile(want).MatchString(got) {
				t.Errorf("%q, %s, gives:\n%s\nwant: %s", c.zone, how, got, want)
			}
		}
		file, notes, err := ParseExport(exampleOrg, []byte(c.zone), nil)
		check("imported", c.imported, file, notes, err)
		file, err = ParseFile(exampleOrg, []byte(c.zone), nil)
		check("pushed", cmp.Or(c.pushed, c.imported), file, nil, err)
	}
}

func TestServedRecordsKeepTheirMeaning(t *testing.T) {
	const zone = "@ MX 10 mx.example.net\n  TXT v=spf1 mx\nbücher 1 A 192.0.2.1\n\x1b[1mx A 192.0.2.2\n"
	served := []string{
		"example.org.\t300\tIN\tMX\t10 mx.example.net.example.org.",
		"example.org.\t300\tIN\tTXT\t\"v=spf1\" \"mx\"",
		"b\\195\\188cher.example.org.\t1\tIN\tA\t192.0.2.1",
		"\\027[1mx.example.org.\t300\tIN\tA\t192.0.2.2",
	}
	file, err := ParseFile(exampleOrg, []byte(zone), served)
	expect.Must(t, err)
	if got := Lines(file.Records()); !slices.Equal(got, served) {
		t.Errorf("got %q", got)
	}
	_, err = ParseFile(exampleOrg, []byte(zone+"@ MX 20 mx2.example.net\n"), served)
	if err == nil || !strings.HasPrefix(err.Error(), "line 5: mx2.example.net has no final dot") {
		t.Errorf("a new line of that kind gives: %v", err)
	}
}

// What a command adds must mean the same when the file is read again.
func TestTypedRecords(t *testing.T) {
	for _, c := range []struct{ name, kind, value, want string }{
		{"@", "mx", "10 mx.example.net", "example.org. 1 IN MX 10 mx.example.net."},
		{"BÜCHER", "CNAME", "bücher.example.net", "xn--bcher-kva.example.org. 1 IN CNAME xn--bcher-kva.example.net."},
		{"shop.net", "CNAME", "www", "shop.net.example.org. 1 IN CNAME www.example.org."},
		{"a.example.org.example.org.", "A", "192.0.2.1", "a.example.org.example.org. 1 IN A 192.0.2.1"},
		{"_dmarc", "TXT", "v=DMARC1; p=reject", `_dmarc.example.org. 1 IN TXT "v=DMARC1; p=reject"`},
		{"a", "TXT", `"a" "b"`, `a.example.org. 1 IN TXT "a" "b"`},
		{"a", "TXT", `"a"; b="c"`, `a.example.org. 1 IN TXT "\"a\"; b=\"c\""`},
		{"\x1b[31mwww", "A", "192.0.2.1", "colour code"},
		{"www", "TXT", "\x1b[31mred", "colour code"},
		{"www", "MX", "10 192.0.2.1", "is an address"},
	} {
		got, err := func() (string, error) {
			name, err := Name(c.name, exampleOrg)
			if err != nil {
				return "", err
			}
			rr, err := NewRecord(name, "example.org", c.kind, c.value, 1)
			if err != nil {
				return "", err
			}
			file := &File{domains: exampleOrg}
			file.Add(rr)
			file, err = ParseFile(exampleOrg, file.Bytes(), nil)
			expect.Must(t, err)
			return spelled(file.Records()), nil
		}()
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q %s %q gives %q, %v", c.name, c.kind, c.value, got, err)
		}
	}
}

func TestARecordThatAZoneFileWouldNotKeepIsRefused(t *testing.T) {
	_, err := NewRecord("example.org.", "example.org", "CAA", `0 issue a\.b`, 0)
	expect.Refused(t, err, errs.Invalid, "would not be the same in a zone file")
	_, err = NewRecord("//a.example.org.", "example.org", "A", "192.0.2.1", 0)
	expect.Refused(t, err, errs.Invalid, "would not be the same in a zone file")
	_, _, err = ParseExport(exampleOrg, []byte(`www CNAME \!`), nil)
	expect.Refused(t, err, errs.Invalid, "would not be the same in a zone file")
}
