package main

import (
	"net"
	"net/netip"

	"dodo/store/util/errs"
)

// listeners are dodo's sockets, but for those of DNS, which the name server opens itself.
type listeners struct {
	ssh, http net.Listener
	vpn       *net.UDPConn
	// metrics is nil unless --metrics-listen is given.
	metrics net.Listener
}

func listenError(flag string, err error) error {
	return errs.Unavailable.Errorf("%w", err).Hint("choose another address with --%s", flag)
}

// listen closes nothing after an error, as the process then ends.
func (f *serveFlags) listen() (listeners, error) {
	ssh, err := net.Listen("tcp", f.sshListen)
	if err != nil {
		return listeners{}, listenError("ssh-listen", err)
	}
	http, err := net.Listen("tcp", f.httpListen)
	if err != nil {
		return listeners{}, listenError("http-listen", err)
	}
	vpn, err := net.ListenPacket("udp", f.vpnListen)
	if err != nil {
		return listeners{}, listenError("vpn-listen", err)
	}
	sockets := listeners{ssh: ssh, http: http, vpn: vpn.(*net.UDPConn)}
	if f.metricsListen != "" {
		sockets.metrics, err = net.Listen("tcp", f.metricsListen)
		if err != nil {
			return listeners{}, listenError("metrics-listen", err)
		}
	}
	return sockets, nil
}

// public returns the addresses that the internet must reach, by the names of their flags.
func (l listeners) public(dns net.Addr) map[string]netip.AddrPort {
	return map[string]netip.AddrPort{
		"ssh-listen": netip.MustParseAddrPort(l.ssh.Addr().String()),
		"dns-listen": netip.MustParseAddrPort(dns.String()),
		"vpn-listen": netip.MustParseAddrPort(l.vpn.LocalAddr().String()),
	}
}
