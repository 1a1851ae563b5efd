package provision

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"dodo/apps/builtin/certs"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// A cluster's door is how its ingress and pods reach dodo, for the portal and sign-in.

// CheckAdvertiseURL refuses what is not http://HOST[:PORT] or the same with https.
func CheckAdvertiseURL(typed string) error {
	u, err := url.Parse(typed)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.User != nil || u.RawQuery != "" {
		return fmt.Errorf("%q is not where an ingress can reach dodo; write it like http://192.0.2.7:8280, or with https across the internet", text.Shorten(typed, 80))
	}
	return nil
}

func (s *Service) advertiseURL(record store.Cluster) string {
	return cmp.Or(record.AdvertiseURL, s.config.AdvertiseURL)
}

func isLoopbackURL(address string) bool {
	u, _ := url.Parse(address) // it has been checked
	ip, _ := netip.ParseAddr(u.Hostname())
	return ip.IsLoopback()
}

func doorKeyName(cluster string) string { return store.Key("cluster", cluster, "door-key") }

func (s *Service) doorCertificate() (pair certs.Pair, err error) {
	data, err := s.store.SecretOnce("door/certificate", func() ([]byte, error) {
		pair, err := certs.SelfSigned(ingress.CallbackHost(s.id))
		if err != nil {
			return nil, err
		}
		return json.Marshal(pair)
	})
	if err == nil {
		err = json.Unmarshal(data, &pair)
	}
	return pair, err
}

// clusterOf checks an ingress's credential, which starts with its cluster's name.
func (s *Service) clusterOf(key string) (string, bool) {
	name, _, _ := strings.Cut(key, ":")
	want, err := s.store.Secret(doorKeyName(name))
	return name, err == nil && want != nil && subtle.ConstantTimeCompare(want, []byte(key)) == 1
}

func (s *Service) useDoor(c *cluster, door store.Callback) error {
	key, err := s.store.Secret(doorKeyName(c.name))
	var pair certs.Pair
	if err == nil && strings.HasPrefix(door.URL, "https:") {
		pair, err = s.doorCertificate()
	}
	if err == nil {
		c.Ingress.UseCallback(ingress.Callback{Server: s.id, Addr: door.Addr, Key: string(key), Certificate: pair.Chain})
	}
	return err
}

// locate finds the address behind a URL. One that stands for all of this
// machine's becomes the one that the cluster is most likely to reach.
func (s *Service) locate(ctx context.Context, c *cluster, address string) (netip.AddrPort, error) {
	u, err := url.Parse(address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s does not resolve", u.Hostname())
	}
	ip := ips[max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))].Unmap()
	if ip.IsUnspecified() {
		if ip, err = c.Kube.LocalNodeAddress(ctx); err != nil {
			return netip.AddrPort{}, err
		} else if !ip.IsValid() {
			ip = s.addressToward(c.Kube.APIHost())
		}
	}
	if ip.IsLoopback() {
		return netip.AddrPort{}, errors.New("to a pod, that address is the pod itself")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 16)
	return netip.AddrPortFrom(ip, uint16(port)), err
}

func (s *Service) addressToward(host string) netip.Addr {
	// This only asks the kernel for a route, and sends nothing.
	if conn, err := net.Dial("udp", net.JoinHostPort(host, "443")); err == nil {
		defer func() { _ = conn.Close() }()
		if ip := netip.MustParseAddrPort(conn.LocalAddr().String()).Addr(); !ip.IsLoopback() {
			return ip.Unmap()
		}
	}
	return s.config.PublicIPs[0]
}

// openDoor brings a cluster's door up to date. It has the ingress try it if it
// has changed or, with retry, if it did not work before.
func (s *Service) openDoor(ctx context.Context, c *cluster, retry bool) (door store.Callback, err error) {
	c.opening.Lock()
	defer c.opening.Unlock()
	record, _, err := store.Clusters.Read(s.store, c.name)
	if err != nil || record.Leaving {
		return door, err
	}
	before := record.Callback
	door = store.Callback{URL: s.advertiseURL(record), CallbackProblem: before.CallbackProblem}
	var problem error
	if door.Addr, problem = s.locate(ctx, c, door.URL); ctx.Err() != nil {
		return door, problem
	} else if problem != nil && door.URL == before.URL && before.Addr.IsValid() {
		door.Addr, problem = before.Addr, nil // a resolver's bad moment must not close it
	}
	if err = s.useDoor(c, door); err != nil {
		return door, err
	}
	refusal := c.Kube.Do(ctx, func(ctx context.Context) (err error) {
		door.Objects, door.Service, err = c.Ingress.ApplyCallback(ctx, before)
		return err
	})
	if refusal != nil {
		if ctx.Err() != nil || c.Kube.Unreachable() != nil || errors.As(refusal, new(*kube.UnreachableError)) || errors.As(refusal, new(kube.TransientError)) {
			return door, refusal
		}
		door.Objects, door.Service = before.Objects, before.Service
		door.Problem = fmt.Sprintf("cluster %s refuses what leads its ingress to dodo (%v); the cluster's admin must allow that, or upgrade its Traefik", c.name, refusal)
	}
	changed := !slices.Equal(door.Objects, before.Objects) || door.URL != before.URL || door.Addr != before.Addr
	if problem == nil && refusal == nil && (changed || retry && door.Problem != "") {
		door.Problem, problem = "", c.Ingress.ProbeCallback(ctx)
	}
	if problem != nil {
		door.Problem = fmt.Sprintf("the ingress of cluster %s does not reach dodo at %s (%v); the server's operator must set --http-listen, or --advertise-url of `dodo serve` or `cluster set`, to an address that pods can reach",
			c.name, door.URL, problem)
	}
	if err = ctx.Err(); err == nil && (changed || door.Problem != before.Problem) {
		err = s.store.Update(func(tx *store.Tx) error {
			store.Clusters.Edit(tx, c.name, func(record *store.Cluster) { record.Callback = door })
			return nil
		})
	}
	if c.doorKnown.Store(c.doorKnown.Load() || err == nil); door.Addr != before.Addr {
		c.patrol.mark(kube.AllEnvs) // it is in every environment's walls
	}
	if mayMend(door) {
		nudge(c.patrol.doorFailed)
	}
	return door, err
}

// mayMend reports whether a door that does not work could begin to by itself.
func mayMend(door store.Callback) bool { return door.Problem != "" && door.Addr.IsValid() }

// retryDoor tries a door for as long as it may mend, as no watch tells when
// Traefik or the network is ready. A probe is slow, so repairs do not wait for it.
func (p *patrol) retryDoor() {
	for p.await(p.doorFailed) {
		for round := 0; p.pause(firstPause << min(round, maxDoubling)); round++ {
			if record, _, err := store.Clusters.Read(p.store, p.cluster.name); err != nil || !mayMend(record.Callback) {
				break
			}
			_ = p.cluster.Kube.Do(p.life, func(ctx context.Context) error { // the record keeps its problem
				_, err := p.openDoor(ctx, p.cluster, true)
				return err
			})
		}
	}
}

// checkDoor is the bootstrap's step. All else works without a door, so it does not fail for want of one.
func (s *Service) checkDoor(ctx context.Context, run *task.Run, c *cluster) error {
	door, err := s.openDoor(ctx, c, true)
	if err == nil {
		run.Note(cmp.Or(door.Problem, "it does, at "+door.Addr.String()))
	}
	return err
}

func needsDoor(access store.Access) bool {
	return len(access.Callbacks) > 0 || access.Auth != "" && !access.Private
}

// doorFor returns the door, or refuses an app that begins to need one that does not work.
func (s *Service) doorFor(ctx context.Context, c *cluster, a *app, known store.App) (store.Callback, error) {
	record, _, err := store.Clusters.Read(s.store, c.name)
	door := record.Callback
	if err != nil || !needsDoor(a.revision.Access) || needsDoor(known.Applied.Access) {
		return door, err
	}
	if door.Problem != "" || !c.doorKnown.Load() {
		if door, err = s.openDoor(ctx, c, true); err != nil || door.Problem == "" {
			return door, err
		}
		without := "--auth off"
		if len(a.revision.Access.Callbacks) > 0 {
			without = "--oidc none"
		}
		return door, noDoorError{fmt.Errorf("%s needs sign-in, and %s. To do without sign-in, add %s", a.name, door.Problem, without)}
	}
	return door, nil
}

type noDoorError struct{ error }

// issuerFor returns what an app's pods need to reach its OpenID provider, if it has a client.
func (s *Service) issuerFor(a *app, door store.Callback) (issuer store.Issuer, err error) {
	if len(a.revision.Access.Callbacks) == 0 || !door.Service.IsValid() {
		return issuer, nil
	}
	err = s.store.View(func(tx *store.Tx) error {
		ca, _ := certs.CA(tx, a.site.env.Domain)
		issuer = store.Issuer{Host: a.site.env.Portal(), Address: door.Service, CA: string(ca)}
		return nil
	})
	return issuer, err
}
