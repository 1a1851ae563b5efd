package privatenet

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/web"
	"dodo/provision/appops"
	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// Forward connects an SSH user to a port in a private network, or of [SERVICE.]APP.ENV, and to nothing else.
func (s *Service) Forward(ctx context.Context, actor *authz.Actor, host string, port uint16) (net.Conn, error) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	env, to, err := s.findInside(actor, host)
	if err != nil {
		return nil, err
	}
	if to.IsValid() {
		actor.RelyOnPods(env)
		from := client{
			PrivateClient: web.PrivateClient{Env: env, From: actor.Caller().From},
			identify:      func(tx *store.Tx) auth.Identity { return auth.IdentifyUser(tx, env, actor.Name()) },
		}
		return s.dial(ctx, from, netip.AddrPortFrom(to, port))
	}
	labels := strings.Split(host, ".")
	if len(labels) == 2 {
		labels = append([]string{""}, labels...)
	}
	if len(labels) != 3 {
		return nil, errs.Invalid.Errorf("dodo forwards only to apps").
			Hint("name one as APP.ENV or NAME.p.DOMAIN, as in ssh -N -L 5432:postgresql.home:5432 dodo")
	}
	return s.Apps.Dial(ctx, actor, appops.Request{Target: target.EnvNamed(labels[2]), App: labels[1]}, labels[0], port)
}

// findInside returns the address that a host has in the network of one of the actor's environments, if it has one.
func (s *Service) findInside(actor *authz.Actor, host string) (env store.Env, to netip.Addr, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		found, addr, ok := locate(tx, host)
		if !ok || actor.Role(tx, found.Name) == "" {
			return nil
		}
		env, err = actor.EnvIn(tx, found.Name, store.Read)
		to = addr
		return err
	})
	return env, to, err
}

// locate takes a private name, a portal's, or the address that one of these resolves to.
func locate(tx *store.Tx, host string) (store.Env, netip.Addr, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		name, _ := store.Ranges.Get(tx, netip.PrefixFrom(addr, 24).Masked().String())
		env, ok := store.Envs.Get(tx, name)
		return env, addr, ok
	}
	env, ok := store.EnvOfHost(tx, host)
	if !ok {
		return env, netip.Addr{}, false
	}
	addr, ok := resolve(tx, env, host)
	return env, addr, ok
}
