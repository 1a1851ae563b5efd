package setup

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"regexp"
	"syscall"

	"dodo/store/util/errs"
)

const (
	sshPort  = 2222 // the machine's own sshd has 22
	dnsPort  = 53
	httpPort = 8280
	vpnPort  = 51820
)

// permanentInterface leaves out bridges and tunnels, such as k3s's cni0. They
// come late or never after a boot, and dodo must start without them.
var permanentInterface = regexp.MustCompile(`^(en|eth|bond|vlan)`)

// network is two of this machine's own addresses.
type network struct {
	// external is where the internet's packets arrive: the public address or, behind NAT, the one that it leads to.
	external netip.Addr
	// private is a private address, if there is one.
	private netip.Addr
}

func findNetwork(public netip.Addr) (network, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return network{}, err
	}
	var n network
	for _, card := range interfaces {
		permanent := card.Flags&net.FlagUp != 0 && permanentInterface.MatchString(card.Name)
		addrs, _ := card.Addrs() // it may have gone meanwhile
		for _, addr := range addrs {
			prefix, _ := netip.ParsePrefix(addr.String()) // any other kind of address matches no case
			switch ip := prefix.Addr(); {
			case ip == public:
				n.external = ip
			case permanent && !n.private.IsValid() && ip.IsPrivate() && ip.Is4():
				n.private = ip
			}
		}
	}
	if !n.external.IsValid() {
		n.external, err = sourceAddressFor(public)
		if err != nil {
			return network{}, err
		}
	}
	if n.external.IsPrivate() {
		n.private = n.external // k3s gives the node that address, so every pod reaches it
	}
	return n, nil
}

// sourceAddressFor only asks the kernel for a route, and sends nothing.
func sourceAddressFor(public netip.Addr) (netip.Addr, error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(public, dnsPort)))
	if err != nil {
		return netip.Addr{}, errs.Invalid.
			Errorf("--public-ip: %s is no address of this machine, and there is no route to it", public).
			Hint("check it against `ip address`")
	}
	defer func() { _ = conn.Close() }()
	return netip.MustParseAddrPort(conn.LocalAddr().String()).Addr(), nil
}

// listener is an address that the service is to listen on.
type listener struct {
	setting   string
	addr      netip.AddrPort
	protocols []string
}

// chooseListeners fills in the addresses that the settings lack, and returns those.
func (n network) chooseListeners(s *settings) []listener {
	web := netip.AddrPortFrom(n.private, httpPort)
	if !n.private.IsValid() {
		web = netip.AddrPortFrom(n.external, httpPort)
		if !s.has("HTTP_LISTEN") {
			s.suggest("ADVERTISE_URL", "https://"+web.String())
		}
	}
	defaults := []listener{
		{"SSH_LISTEN", netip.AddrPortFrom(netip.IPv4Unspecified(), sshPort), []string{"tcp"}},
		// All addresses would include systemd-resolved's 127.0.0.53.
		{"DNS_LISTEN", netip.AddrPortFrom(n.external, dnsPort), []string{"udp", "tcp"}},
		{"HTTP_LISTEN", web, []string{"tcp"}},
		{"VPN_LISTEN", netip.AddrPortFrom(netip.IPv4Unspecified(), vpnPort), []string{"udp"}},
	}
	var chosen []listener
	for _, l := range defaults {
		if s.get(l.setting) == "" {
			s.set(l.setting, l.addr.String())
			chosen = append(chosen, l)
		}
	}
	return chosen
}

// checkFree names each address on which another program listens.
func checkFree(listeners []listener) error {
	var problems []error
	for _, l := range listeners {
		if l.isTaken() {
			problems = append(problems, errs.Conflict.Errorf("another program listens on %s", l.addr).
				Hint("stop it (`ss -lntup` names it), or set DODO_%s in %s", l.setting, SettingsPath))
		}
	}
	return errors.Join(problems...)
}

func (l listener) isTaken() bool {
	for _, protocol := range l.protocols {
		socket, err := listen(protocol, l.addr.String())
		if errors.Is(err, syscall.EADDRINUSE) {
			return true
		}
		if err != nil {
			continue // the service may have a right that this process lacks
		}
		_ = socket.Close()
	}
	return false
}

func listen(protocol, address string) (io.Closer, error) {
	if protocol == "udp" {
		return net.ListenPacket(protocol, address)
	}
	return net.Listen(protocol, address)
}
