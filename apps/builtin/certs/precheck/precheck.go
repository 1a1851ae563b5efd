// Package precheck tries a name as a CA would, before the CA is asked. A try of dodo's own counts against no rate
// limit, and can name the record at fault.
package precheck

import (
	"context"
	"crypto/rand"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store"
	"dodo/store/util/errs"

	"github.com/miekg/dns"
)

// maxAddresses of a name are tried.
const maxAddresses = 8

// Addresses are where a host name leads.
type Addresses struct {
	// Owner is the name that has the records: the host, or the end of its aliases.
	Owner string
	// IPs has those of IPv4 first.
	IPs []netip.Addr
}

// FindAddresses looks up a host. For a wildcard, it asks about a name that only the wildcard covers.
func FindAddresses(ctx context.Context, world *lookup.World, host string) (Addresses, error) {
	name := Sample(host)
	v4, err := world.Resolve(ctx, name, dns.TypeA)
	if err != nil {
		return Addresses{}, errs.Unavailable.Errorf("cannot look up %s: %w", host, err)
	}
	v6, err := world.Resolve(ctx, v4.Owner(name), dns.TypeAAAA)
	if err != nil {
		return Addresses{}, errs.Unavailable.Errorf("cannot look up the AAAA record of %s: %w", host, err)
	}
	found := Addresses{Owner: v4.Owner(host), IPs: lookup.AddressesIn(slices.Concat(v4.Records, v6.Records))}
	slices.SortFunc(found.IPs, netip.Addr.Compare)
	return found, nil
}

// CheckResolves asks a resolver about a name that its own servers have. Only that shows whether DNSSEC is broken.
func CheckResolves(ctx context.Context, world *lookup.World, host string) error {
	if _, err := world.LookUp(ctx, Sample(host)+".", dns.TypeA); err != nil {
		return errs.Unavailable.Errorf("%s has its records, but the resolver fails (%w)", host, err).
			Hint("look for a stale DS record at the domain's registrar")
	}
	return nil
}

// Sample returns a name that a host serves: itself, or one below a wildcard that nobody gives a record of its own.
func Sample(host string) string { return strings.Replace(host, "*.", "dodo-check.", 1) }

// Record spells the record that gives one of the addresses.
func (a Addresses) Record(ip netip.Addr) string {
	if ip.Is4() {
		return a.Owner + ". A " + ip.String()
	}
	return a.Owner + ". AAAA " + ip.String()
}

// Site is a host name that is to answer HTTP-01.
type Site struct {
	Host string
	// Ingress are the addresses at which the world reaches its cluster.
	Ingress []netip.Addr
	// Answer returns what dodo says to a token.
	Answer func(token string) (string, error)
	// Dial connects to an address, or refuses one that a tenant must not reach through dodo.
	Dial func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	// IsLocal reports whether an address is this machine's, so that no router stands in between.
	IsLocal func(netip.Addr) bool
}

// Try fetches a challenge at each of a name's addresses. The error says what is wrong.
func (s Site) Try(ctx context.Context, at Addresses) (store.Reach, error) {
	ips := at.IPs[:min(len(at.IPs), maxAddresses)]
	fetches := make([]fetched, len(ips))
	var all sync.WaitGroup
	for i, ip := range ips {
		all.Go(func() { fetches[i] = s.fetch(ctx, "http", ip) })
	}
	all.Wait()
	reach, isProxied := store.ReachHTTP, false
	for i, ip := range ips {
		f, isOwn := fetches[i], slices.Contains(s.Ingress, ip)
		switch {
		case f.err == nil:
			isProxied = isProxied || !isOwn && ip.Is4()
		case isOwn && (s.IsLocal(ip) || s.fetch(ctx, "https", ip).err == nil):
			return "", errs.Unavailable.Errorf("%s is right, but port 80 there does not lead to dodo (%v)",
				at.Record(ip), f.err).Hint("open port 80 in the firewall, and forward it to the cluster")
		case isOwn:
			// A router with no hairpin NAT drops the request, or shows its own page.
			reach = store.ReachUntested
		case isProxied && ip.Is6() && f.noRoute():
			// This machine has no IPv6, and the proxy has both kinds.
		default:
			return s.explain(at, ip, f)
		}
	}
	return reach, nil
}

// explain says what to do about an address that is not dodo's, and at which the challenge was not to be had.
func (s Site) explain(at Addresses, ip netip.Addr, f fetched) (store.Reach, error) {
	record := at.Record(ip)
	if f.proxy != "" {
		return store.ReachProxy, errs.Unavailable.
			Errorf("%s leads to a proxy (%s), which does not pass the challenge on to dodo (%v)",
				record, f.proxy, f.err).
			Hint("have it pass %s on over plain HTTP, or turn it off until the certificate is there, "+
				"or use `dns provider`", store.ChallengePath)
	}
	i := slices.IndexFunc(s.Ingress, func(own netip.Addr) bool { return own.Is4() == ip.Is4() })
	cause := errs.Conflict.Errorf("%s does not lead to dodo (%v)", record, f.err)
	switch {
	case i >= 0 && slices.Contains(at.IPs, s.Ingress[i]):
		return "", cause.Hint("remove that record")
	case i >= 0:
		return "", cause.Hint("change it to %s", s.Ingress[i])
	case ip.Is6():
		return "", cause.Hint("remove that record, as the CA and many visitors try IPv6 first")
	}
	return "", cause.Hint("remove that record, as dodo has no IPv4 address")
}

// IsLocal is a Site's IsLocal for this machine.
func IsLocal(ip netip.Addr) bool {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, 0)))
	if err != nil {
		return false
	}
	_ = socket.Close()
	return true
}

// NewToken returns one that no cache on the way has an answer to.
func NewToken() string { return "dodo-check-" + rand.Text() }
