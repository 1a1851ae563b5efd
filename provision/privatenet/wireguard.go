package privatenet

import (
	"context"
	"io"
	"net"
	"net/netip"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/vpn"
	"dodo/apps/builtin/web"
	"dodo/store"
)

// Answer serves what a device asks of dodo's addresses in its network. It returns nil to refuse.
func (s *Service) Answer(ctx context.Context, call vpn.Call) func(net.Conn) {
	if call.To == netip.AddrPortFrom(vpn.Gateway(call.Env), 53) {
		resolver := s.resolverFor(call.Env)
		return func(conn net.Conn) { resolver.Serve(ctx, conn) }
	}
	if call.UDP {
		return nil
	}
	from := client{
		PrivateClient: web.PrivateClient{Env: call.Env, From: call.Device.Address.String()},
		identify: func(tx *store.Tx) auth.Identity {
			who, _ := auth.Identify(tx, call.Env, call.Device.Member)
			return who
		},
	}
	app, err := s.dial(ctx, from, call.To)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = app.Close() })
	return func(device net.Conn) {
		go sendTo(app, device)
		_, _ = io.Copy(device, app) // either way, the connection has ended
	}
}

// sendTo leaves the app's side open if it can, as it may still have things to say after the device has finished.
func sendTo(app, device net.Conn) {
	_, err := io.Copy(app, device)
	if half, ok := app.(interface{ CloseWrite() error }); ok && err == nil {
		if err := half.CloseWrite(); err == nil {
			return
		}
	}
	_ = app.Close()
}

func (s *Service) resolverFor(env store.Env) dns.Tunnel {
	inside := func(name string) (ip netip.Addr, ok bool) {
		err := s.Store.View(func(tx *store.Tx) error {
			ip, ok = resolve(tx, env, name)
			return nil
		})
		return ip, ok && err == nil
	}
	return dns.Tunnel{Zones: s.Domains.Zones, Upstream: s.Domains.World.Resolver, Inside: inside}
}
