package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/vpn"
	"dodo/apps/builtin/web"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/store"
)

// insider is someone in an environment's private network, by a device or by ssh.
type insider struct {
	web.PrivateClient
	// identify returns who they are at the time.
	identify func(*store.Tx) auth.Identity
	who      auth.Identity
	// apps are the environment's private ones.
	apps []store.App
}

func privateApps(tx *store.Tx, env store.Env) []store.App {
	return slices.DeleteFunc(store.Apps.List(tx, store.Key(env.Name, "")), func(app store.App) bool { return !app.Applied.Access.Private })
}

// answerDevice serves what a device asks of dodo's addresses in its network.
func (s *Service) answerDevice(ctx context.Context, call vpn.Call) func(net.Conn) {
	if call.To == netip.AddrPortFrom(vpn.Gateway(call.Env), 53) {
		resolver := dns.Tunnel{Zones: s.zones, Upstream: s.config.Resolver, Inside: func(name string) (ip netip.Addr, ok bool) {
			err := s.store.View(func(tx *store.Tx) error {
				ip, ok = resolveInside(tx, call.Env, name)
				return nil
			})
			return ip, ok && err == nil
		}}
		return func(conn net.Conn) { resolver.Serve(ctx, conn) }
	}
	in := insider{PrivateClient: web.PrivateClient{Env: call.Env, From: call.Device.Address.String()}}
	in.identify = func(tx *store.Tx) auth.Identity {
		who, _ := auth.Identify(tx, call.Env, call.Device.Member)
		return who
	}
	if call.UDP || s.store.View(func(tx *store.Tx) error {
		in.who, in.apps = in.identify(tx), privateApps(tx, call.Env)
		return nil
	}) != nil {
		return nil
	}
	target, err := s.dialInside(ctx, in, call.To)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = target.Close() })
	return func(conn net.Conn) {
		go func() {
			_, err := io.Copy(target, conn)
			// One side may still have things to say after the other has finished.
			if half, ok := target.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
				_ = target.Close()
			}
		}()
		_, _ = io.Copy(conn, target) // either way, the connection has ended
	}
}

// resolveInside gives each private app an address of its own, so that two can have the same port.
func resolveInside(tx *store.Tx, env store.Env, name string) (netip.Addr, bool) {
	label, domain, _ := strings.Cut(name, ".p.")
	if name == env.Portal() {
		return vpn.Gateway(env), true
	} else if !slices.Contains(env.Domains(), domain) {
		return netip.Addr{}, false
	}
	for _, app := range privateApps(tx, env) {
		if app.Name == label || slices.ContainsFunc(app.Applied.Access.Sites, func(site store.Site) bool { return site.Host == name }) {
			return cmp.Or(app.Address, vpn.Gateway(env)), true
		}
	}
	device, _ := store.Devices.Get(tx, env.Key(label))
	return cmp.Or(device.Address, vpn.Gateway(env)), true
}

// dialInside connects to one of dodo's addresses in a network. At the gateway,
// where public DNS leads all private names, a port is that of the one app that has it.
func (s *Service) dialInside(ctx context.Context, in insider, to netip.AddrPort) (net.Conn, error) {
	isGateway := to.Addr() == vpn.Gateway(in.Env)
	here := slices.DeleteFunc(in.apps, func(app store.App) bool { return !isGateway && app.Address != to.Addr() })
	if port := to.Port(); (port == 443 || port == 80) && (isGateway || len(here) > 0 && len(here[0].Applied.Access.Sites) > 0) {
		near, far := net.Pipe()
		go s.web.ServePrivate(far, in.PrivateClient, port == 443)
		return near, nil
	}
	var conn net.Conn
	var stillOpen func(*store.Tx) error
	err := s.withPods(ctx, in.Env, func(ctx context.Context, c *cluster, space kube.Namespace) (err error) {
		var found []ingress.Backend
		for _, app := range here {
			if deployed, err := c.Helm.Serving(ctx, space, app.Name); err == nil && in.who.MayOpen(app.Applied.Access) {
				if backend, ok := openPort(deployed, app, to.Port()); ok {
					found, stillOpen = append(found, backend), in.mayStay(deployed, app.Name, to.Port())
				}
			}
		}
		if len(found) != 1 {
			return fmt.Errorf("no one private app that is open to you has port %d there", to.Port())
		}
		conn, err = c.Ingress.Dial(ctx, space, found[0])
		return err
	})
	if err == nil {
		allowed := s.while(ctx, make(chan struct{}, 1), func() error { return s.store.View(stillOpen) })
		context.AfterFunc(allowed, func() { _ = conn.Close() })
	}
	return conn, err
}

// mayStay returns the check of an open connection to an app's port.
func (in insider) mayStay(deployed *manifest.Manifest, name string, port uint16) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		app, _ := store.Apps.Get(tx, store.Key(in.Env.Name, name))
		if _, open := openPort(deployed, app, port); !open || !app.Applied.Access.Private || !in.identify(tx).MayOpen(app.Applied.Access) {
			return ErrRevoked
		}
		return nil
	}
}

// openPort finds a port of an app. That of a guarded website would lead around the gate.
func openPort(deployed *manifest.Manifest, app store.App, port uint16) (ingress.Backend, bool) {
	backend, err := ingress.FindTCPBackend(deployed, app.Name, "", strconv.Itoa(int(port)))
	access := app.Applied.Access
	return backend, err == nil && (access.Auth == "" || !slices.ContainsFunc(access.Sites, func(site store.Site) bool {
		guarded, err := ingress.FindTCPBackend(deployed, app.Name, site.Service, site.Port)
		return err != nil || ingress.SharePort(deployed, guarded, backend)
	}))
}

var errNotInside = errors.New("the host is in no private network")

// dialPrivate is ssh's way into an environment's network, by a private name, the
// portal's, or the address that one of these resolves to.
func (a *Actor) dialPrivate(ctx context.Context, host string, port uint16) (net.Conn, error) {
	in, to := insider{PrivateClient: web.PrivateClient{From: a.caller.From}}, netip.Addr{}
	err := a.store.View(func(tx *store.Tx) (err error) {
		var ok bool
		if to, err = netip.ParseAddr(host); err == nil {
			name, _ := store.Ranges.Get(tx, netip.PrefixFrom(to, 24).Masked().String())
			in.Env, ok = store.Envs.Get(tx, name)
		} else if in.Env, ok = store.EnvOfHost(tx, host); ok {
			to, ok = resolveInside(tx, in.Env, host)
		}
		if !ok || a.role(tx, in.Env.Name) == "" {
			return errNotInside
		}
		in.identify = func(tx *store.Tx) auth.Identity { return auth.IdentifyUser(tx, in.Env, a.user.Name) }
		in.who, in.apps = in.identify(tx), privateApps(tx, in.Env)
		_, err = a.envIn(tx, in.Env.Name, store.Read)
		return err
	})
	if err != nil {
		return nil, err
	}
	a.rely(reliance{env: refTo(in.Env), pods: true})
	return a.dialInside(ctx, in, netip.AddrPortFrom(to, port))
}
