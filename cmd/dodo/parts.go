package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/provision"
	"dodo/sshapp"
	"dodo/store"
)

// stopTimeout leaves a margin within the ten seconds that service managers allow.
const stopTimeout = 8 * time.Second

// parts are the servers that make up dodo.
type parts struct {
	stops  []func(context.Context)
	failed chan error
}

func listenError(flag string, err error) error {
	return fmt.Errorf("%w; choose another address with --%s", err, flag)
}

func (p *parts) start(f *serveFlags, config provision.Config, st *store.Store) error {
	// All addresses are taken first, so that no job starts if one cannot be.
	sshListener, err := net.Listen("tcp", f.sshListen)
	if err != nil {
		return listenError("ssh-listen", err)
	}
	httpListener, err := net.Listen("tcp", f.httpListen)
	if err != nil {
		return listenError("http-listen", err)
	}
	packets, err := net.ListenPacket("udp", f.vpnListen)
	if err != nil {
		return listenError("vpn-listen", err)
	}
	var metricsListener net.Listener
	if f.metricsListen != "" {
		if metricsListener, err = net.Listen("tcp", f.metricsListen); err != nil {
			return listenError("metrics-listen", err)
		}
	}
	config.VPN, config.AdvertiseURL = packets.(*net.UDPConn), cmp.Or(f.advertise, "http://"+httpListener.Addr().String())
	secondaries, err := f.dns.readSecondaries()
	if err != nil {
		return err
	}
	zones, err := dns.Open(st, secondaries)
	if err != nil {
		return err
	}
	nameServer, err := dns.Listen(f.dns.listen, zones, int(f.dns.rate))
	if err != nil {
		return listenError("dns-listen", err)
	}
	p.stops = append(p.stops, func(ctx context.Context) { _ = nameServer.Shutdown(ctx) })

	config.Listening = map[string]netip.AddrPort{}
	for flag, addr := range map[string]net.Addr{"ssh-listen": sshListener.Addr(), "dns-listen": nameServer.Addr(), "vpn-listen": packets.LocalAddr()} {
		config.Listening[flag] = netip.MustParseAddrPort(addr.String())
	}
	if err := ensureAdmin(st, f.adminKey); err != nil {
		return err
	}
	service, err := provision.Start(config, st, zones)
	if err != nil {
		return err
	}
	p.stops = append(p.stops, service.Stop)

	reach := f.reach(sshListener.Addr())
	front, err := sshapp.New(reach, st, service)
	if err != nil {
		return err
	}
	p.stops = append(p.stops, front.Shutdown)
	if metricsListener != nil {
		p.serveMetrics(metricsListener, metrics{service, nameServer, front})
	}

	fmt.Printf("dodo %s is listening: ssh %s, dns %s, http %s\nWireGuard: %s\nHost key: %s\n\nPaste this into ~/.ssh/config, then try `ssh dodo help`:\n\n%s",
		version, sshListener.Addr(), nameServer.Addr(), httpListener.Addr(), packets.LocalAddr(), front.Fingerprint(), reach.SSHConfig())
	if _, err := os.Stat(madeKey(st)); err == nil {
		fmt.Printf("  IdentityFile %q\n", madeKey(st))
	}
	fmt.Println()
	go func() { p.failed <- front.Serve(sshListener) }()
	go func() { p.failed <- service.ServeWeb(httpListener) }()
	return nil
}

func (p *parts) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	for i := len(p.stops) - 1; i >= 0; i-- {
		p.stops[i](ctx)
	}
}
