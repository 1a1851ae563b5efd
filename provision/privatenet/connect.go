package privatenet

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/vpn"
	"dodo/apps/builtin/web"
	"dodo/deploy/ingress"
	"dodo/deploy/manifest"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// client is someone in an environment's private network, by a device or by ssh.
type client struct {
	web.PrivateClient
	// identify returns who they are at the time.
	identify func(*store.Tx) auth.Identity
}

func privateApps(tx *store.Tx, env store.Env) []store.App {
	return slices.DeleteFunc(target.Apps(tx, target.OfEnv(env)), func(app store.App) bool {
		return !app.Applied.Access.Private
	})
}

// resolve gives each private app an address of its own, so that two can have the same port.
func resolve(tx *store.Tx, env store.Env, name string) (netip.Addr, bool) {
	if name == env.Portal() {
		return vpn.Gateway(env), true
	}
	domain := env.DomainOf(name)
	if domain == "" {
		return resolveOutside(tx, env, name)
	}
	label, isPrivate := strings.CutSuffix(name, ".p."+domain)
	if !isPrivate {
		return netip.Addr{}, false
	}
	for _, app := range privateApps(tx, env) {
		if app.Name == label || hasWebsite(app, name) {
			return cmp.Or(app.Address, vpn.Gateway(env)), true
		}
	}
	device, _ := store.Devices.Get(tx, env.Key(label))
	return cmp.Or(device.Address, vpn.Gateway(env)), true
}

// resolveOutside leads a proved name to the private app that has it.
func resolveOutside(tx *store.Tx, env store.Env, name string) (netip.Addr, bool) {
	for _, host := range []string{name, store.WildcardOver(name)} {
		if !store.MayServe(tx, env, host) {
			continue
		}
		for _, app := range privateApps(tx, env) {
			if hasWebsite(app, host) {
				return cmp.Or(app.Address, vpn.Gateway(env)), true
			}
		}
		break // a public website has the name
	}
	return netip.Addr{}, false
}

func hasWebsite(app store.App, host string) bool {
	return slices.ContainsFunc(app.Applied.Access.Sites, func(site store.Site) bool { return site.Host == host })
}

// dial connects to one of dodo's addresses in a network. At the gateway, where public DNS leads all private names, a
// port is that of the one app that has it.
func (s *Service) dial(ctx context.Context, from client, to netip.AddrPort) (net.Conn, error) {
	isGateway := to.Addr() == vpn.Gateway(from.Env)
	var who auth.Identity
	var here []store.App
	err := s.Store.View(func(tx *store.Tx) error {
		who = from.identify(tx)
		here = slices.DeleteFunc(privateApps(tx, from.Env), func(app store.App) bool {
			return !isGateway && app.Address != to.Addr()
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	hasWebsites := isGateway || len(here) > 0 && len(here[0].Applied.Access.Sites) > 0
	if hasWebsites && (to.Port() == 443 || to.Port() == 80) {
		near, far := net.Pipe()
		go s.Web.ServePrivate(far, from.PrivateClient, to.Port() == 443)
		return near, nil
	}
	open := slices.DeleteFunc(here, func(app store.App) bool { return !who.MayOpen(app.Applied.Access) })
	return s.dialPort(ctx, from, open, to.Port())
}

// appPort is a port of a private app's release.
type appPort struct {
	app     string
	port    uint16
	release *manifest.Manifest
}

// backend finds its pods. The port of a guarded website is closed, as it would lead around the gate.
func (p appPort) backend(access store.Access) (ingress.Backend, bool) {
	backend, err := ingress.FindTCPBackend(p.release, p.app, "", strconv.Itoa(int(p.port)))
	if err != nil {
		return backend, false
	}
	isGuarded := access.Auth != "" && slices.ContainsFunc(access.Sites, func(site store.Site) bool {
		guarded, err := ingress.FindTCPBackend(p.release, p.app, site.Service, site.Port)
		return err != nil || ingress.SharePort(p.release, guarded, backend)
	})
	return backend, !isGuarded
}

// dialPort connects to the one app among some that has a port open, for as long as the client may.
func (s *Service) dialPort(ctx context.Context, from client, apps []store.App, port uint16) (conn net.Conn, err error) {
	var chosen appPort
	namespace := clusters.EnvNamespace(from.Env)
	err = s.Clusters.WithPods(ctx, target.OfEnv(from.Env), func(ctx context.Context, c *clusters.Cluster) error {
		var found []ingress.Backend
		for _, app := range apps {
			serving, err := c.Helm.Serving(ctx, namespace, app.Name)
			if err != nil {
				continue // it has no port now
			}
			candidate := appPort{app.Name, port, serving}
			if backend, ok := candidate.backend(app.Applied.Access); ok {
				found, chosen = append(found, backend), candidate
			}
		}
		if len(found) != 1 {
			return errs.NotFound.Errorf("no one private app that is open to you has port %d there", port)
		}
		app := target.RefToApp(target.OfEnv(from.Env), chosen.app)
		conn, err = s.Apps.Sleep.Dial(ctx, app, func() (net.Conn, error) {
			return c.Ingress.Dial(ctx, namespace, found[0])
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	allowed := s.Revocations.While(ctx, func() error {
		return s.Store.View(func(tx *store.Tx) error { return from.checkStillOpen(tx, chosen) })
	})
	context.AfterFunc(allowed, func() { _ = conn.Close() })
	return conn, nil
}

func (from client) checkStillOpen(tx *store.Tx, p appPort) error {
	app, _ := store.Apps.Get(tx, store.Key(from.Env.Name, p.app))
	access := app.Applied.Access
	if _, open := p.backend(access); !open || !access.Private || !from.identify(tx).MayOpen(access) {
		return authz.ErrRevoked
	}
	return nil
}
