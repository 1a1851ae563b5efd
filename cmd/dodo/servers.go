package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/provision"
	"dodo/sshapp"
	"dodo/store"
)

// stopTimeout leaves a margin within the ten seconds that service managers allow.
const stopTimeout = 8 * time.Second

// servers are the running parts of dodo. They stop in the reverse order of their start.
type servers struct {
	stops []func(context.Context)
	// failed gets the error of each server that ends: SSH, HTTP and metrics.
	failed chan error
}

func newServers() *servers { return &servers{failed: make(chan error, 3)} }

// start starts all servers. Even after an error, stop must follow.
func (s *servers) start(f *serveFlags, config provision.Config, st *store.Store) error {
	// All addresses are taken first, so that no job starts if one cannot be.
	sockets, err := f.listen()
	if err != nil {
		return err
	}
	zones, nameServer, err := s.startDNS(&f.dns, st)
	if err != nil {
		return err
	}
	if err := ensureAdmin(st, f.adminKey); err != nil {
		return err
	}

	config.VPN = sockets.vpn
	config.AdvertiseURL = cmp.Or(f.advertiseURL, "http://"+sockets.http.Addr().String())
	config.Listening = sockets.public(nameServer.Addr())
	service, err := provision.Start(config, st, zones)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, service.Stop)

	sshConfig := f.sshConfig(sockets.ssh.Addr())
	sshServer, err := sshapp.New(sshConfig, st, &service.Services)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, sshServer.Shutdown)
	if sockets.metrics != nil {
		s.startMetrics(sockets.metrics, collector{service.Metrics, nameServer, sshServer})
	}

	fmt.Printf("dodo %s is listening: ssh %s, dns %s, http %s\nWireGuard: %s\nHost key: %s\n\n",
		version, sockets.ssh.Addr(), nameServer.Addr(), sockets.http.Addr(),
		sockets.vpn.LocalAddr(), sshServer.Fingerprint())
	printSSHConfig(sshConfig, generatedKeyPath(st))
	go func() { s.failed <- sshServer.Serve(sockets.ssh) }()
	go func() { s.failed <- service.ServeWeb(sockets.http) }()
	return nil
}

func (s *servers) startDNS(f *dnsFlags, st *store.Store) (*dns.Zones, *dns.Server, error) {
	secondaries, err := f.readSecondaries()
	if err != nil {
		return nil, nil, err
	}
	zones, err := dns.Open(st, secondaries)
	if err != nil {
		return nil, nil, err
	}
	server, err := dns.Listen(f.listen, zones, int(f.rate))
	if err != nil {
		return nil, nil, listenError("dns-listen", err)
	}
	s.stops = append(s.stops, func(ctx context.Context) { _ = server.Shutdown(ctx) })
	return zones, server, nil
}

func (s *servers) startMetrics(listener net.Listener, c collector) {
	server := &http.Server{Handler: metricsHandler(c), ReadHeaderTimeout: 10 * time.Second}
	s.stops = append(s.stops, func(context.Context) { _ = server.Close() })
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	}()
}

func (s *servers) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	for _, stop := range slices.Backward(s.stops) {
		stop(ctx)
	}
}

func printSSHConfig(config sshapp.Config, generatedKey string) {
	fmt.Printf("Paste this into ~/.ssh/config, then try `ssh dodo help`:\n\n%s", config.SSHConfig())
	if _, err := os.Stat(generatedKey); err == nil {
		fmt.Printf("  IdentityFile %q\n", generatedKey)
	}
	fmt.Println()
}
