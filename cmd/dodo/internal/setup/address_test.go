package setup

import (
	"io"
	"net/netip"
	"strings"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// machineWith has those sources of its default routes, either of which may be empty.
func machineWith(ipv4, ipv6 string) (r routes) {
	r.ipv4, _ = netip.ParseAddr(ipv4)
	r.ipv6, _ = netip.ParseAddr(ipv6)
	return r
}

// typing returns a console at which somebody types those lines, and its screen.
func typing(lines ...string) (Console, *strings.Builder) {
	var screen strings.Builder
	return NewConsole(strings.NewReader(strings.Join(lines, "\n")), &screen), &screen
}

func TestWhichAddressIsThePublicOne(t *testing.T) {
	for name, c := range map[string]struct {
		machine routes
		want    string
	}{
		"a rented server":           {machineWith("192.0.2.1", "2001:db8::1"), "192.0.2.1"},
		"behind NAT":                {machineWith("172.31.5.1", ""), ""},
		"at home, with IPv6":        {machineWith("192.168.1.5", "2001:db8::1"), ""},
		"behind the provider's NAT": {machineWith("100.64.0.7", ""), ""},
		"only IPv6":                 {machineWith("", "2001:db8::1"), "2001:db8::1"},
		"only private IPv6":         {machineWith("", "fd00::1"), ""},
		"no network":                {machineWith("", ""), ""},
	} {
		got, ok := c.machine.public()
		if ok != (c.want != "") || ok && got.String() != c.want {
			t.Errorf("%s: got %s (%v), want %q", name, got, ok, c.want)
		}
	}
}

var behindNAT = machineWith("172.31.5.1", "")

func TestBehindNATTheAddressIsAskedFor(t *testing.T) {
	console, screen := typing("", "example.org", "127.0.0.1", " 192.0.2.7\r")
	ip, _, err := findPublicIP(&settings{}, behindNAT, console)
	expect.Must(t, err)
	expect.Equal(t, "the address", ip.String(), "192.0.2.7")
	expect.Contains(t, screen.String(), "behind NAT, as 172.31.5.1", `"127.0.0.1" is not an address that visitors`)
	expect.Equal(t, "questions", strings.Count(screen.String(), "Public address:"), 4)

	console, _ = typing()
	_, _, err = findPublicIP(&settings{}, behindNAT, console)
	expect.Refused(t, err, errs.Canceled, "nothing was changed")
	_, _, err = findPublicIP(&settings{}, behindNAT, NewConsole(nil, io.Discard))
	expect.Refused(t, err, errs.Usage, "behind NAT", "--public-ip")
}

func TestAnEarlierAddressStays(t *testing.T) {
	s := &settings{[]string{"DODO_PUBLIC_IP=192.0.2.9"}}
	ip, from, err := findPublicIP(s, behindNAT, NewConsole(nil, io.Discard))
	expect.Must(t, err)
	expect.Equal(t, "the address", ip.String()+" "+from, "192.0.2.9 from /etc/dodo/dodo.env")
}
