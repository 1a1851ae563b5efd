package setup

import (
	"net"
	"net/netip"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestChoosingListeners(t *testing.T) {
	public, private := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("10.0.0.5")
	for name, c := range map[string]struct {
		network              network
		given                []string
		dns, http, advertise string
		chosen               int
	}{
		"only a public address": {network{public, netip.Addr{}}, nil,
			"192.0.2.1:53", "192.0.2.1:8280", "https://192.0.2.1:8280", 4},
		"a private one too": {network{public, private}, nil,
			"192.0.2.1:53", "10.0.0.5:8280", "", 4},
		"behind NAT": {network{private, private}, nil,
			"10.0.0.5:53", "10.0.0.5:8280", "", 4},
		"the operator's own": {network{public, netip.Addr{}}, []string{"DODO_HTTP_LISTEN=127.0.0.1:80"},
			"192.0.2.1:53", "127.0.0.1:80", "", 3},
	} {
		s := &settings{c.given}
		chosen := c.network.chooseListeners(s)
		got := [3]string{s.get("DNS_LISTEN"), s.get("HTTP_LISTEN"), s.get("ADVERTISE_URL")}
		if got != [3]string{c.dns, c.http, c.advertise} || len(chosen) != c.chosen {
			t.Errorf("%s: got %q, after choosing %d", name, s.lines, len(chosen))
		}
	}
}

func TestATakenAddressIsNamed(t *testing.T) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	expect.Must(t, err)
	taken := listener{"DNS_LISTEN", netip.MustParseAddrPort(socket.LocalAddr().String()), []string{"udp"}}
	free := listener{"SSH_LISTEN", netip.MustParseAddrPort("127.0.0.1:0"), []string{"tcp"}}
	expect.Must(t, checkFree([]listener{free}))
	err = checkFree([]listener{free, taken})
	expect.Refused(t, err, errs.Conflict, "another program listens on "+taken.addr.String())
	expect.Refused(t, err, errs.Conflict, "set DODO_DNS_LISTEN in /etc/dodo/dodo.env")
	expect.Must(t, socket.Close())
}
