// Package lookup asks the world's DNS: through a resolver, or at a name's own servers.
package lookup

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
)

// Resolver is where dodo starts to look at the world's DNS, as HOST:PORT. Empty
// is this machine's.
type Resolver string

// udpSize fits in one packet on any path.
const udpSize = 1232

var reservedDomains = []string{
	"test", "example", "invalid", "localhost", "local", "internal", "home.arpa",
	"example.com", "example.net", "example.org",
}

// Asks reports whether there is anybody to ask about a domain. No registrar has reserved names.
func (r Resolver) Asks(domain string) bool {
	return r != "" || !IsReserved(domain)
}

// IsReserved reports whether a name is kept for tests, examples or a LAN.
func IsReserved(name string) bool {
	holdsIt := func(reserved string) bool { return dns.IsSubDomain(reserved+".", dns.Fqdn(name)) }
	return slices.ContainsFunc(reservedDomains, holdsIt)
}

// resolverFiles name this machine's resolvers. The second has those behind systemd-resolved, which itself sends a
// question about a top-level domain to the LAN by LLMNR, and so gets no answer.
var resolverFiles = []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"}

const (
	// maxResolvers are taken from each of those files, as the C library does.
	maxResolvers = 3
	// maxServers are asked of those that a zone names.
	maxServers = 4
)

// Addresses returns at least one, in the order in which to ask them.
func (r Resolver) Addresses() ([]string, error) {
	if r != "" {
		return []string{string(r)}, nil
	}
	if list := resolversIn(resolverFiles...); len(list) > 0 {
		return list, nil
	}
	return nil, errs.Unavailable.Errorf("this machine has no resolver").Hint("give dodo one with --dns-resolver")
}

func resolversIn(files ...string) (addresses []string) {
	for _, file := range files {
		config, err := dns.ClientConfigFromFile(file)
		if err != nil {
			continue
		}
		for _, server := range config.Servers[:min(len(config.Servers), maxResolvers)] {
			if address := net.JoinHostPort(server, config.Port); !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

// LookUp returns a name's records of one type, or else its CNAME. Count on it only for A, AAAA, NS, MX and TXT: stub
// resolvers and routers drop other types, above all those of DNSSEC.
func (r Resolver) LookUp(ctx context.Context, name string, kind uint16) ([]dns.RR, error) {
	addresses, err := r.Addresses()
	if err != nil {
		return nil, err
	}
	return lookUpAt(ctx, addresses, name, kind)
}

// lookUpAt goes on to the next resolver after an empty answer too, which a stub may have made up or remembered.
// It fails only if all of them do.
func lookUpAt(ctx context.Context, resolvers []string, name string, kind uint16) ([]dns.RR, error) {
	var failures []error
	for _, address := range resolvers {
		reply, err := Ask(ctx, address, name, kind, true)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if found := answerIn(reply, name, kind); len(found) > 0 {
			return found, nil
		}
	}
	if len(failures) == len(resolvers) {
		return nil, failures[0]
	}
	return nil, nil
}

// answerIn picks what a reply has at the name itself, and not at the end of its aliases.
func answerIn(reply *dns.Msg, name string, kind uint16) []dns.RR {
	return slices.DeleteFunc(OfType[dns.RR](reply, name), func(rr dns.RR) bool {
		return rr.Header().Rrtype != kind && rr.Header().Rrtype != dns.TypeCNAME
	})
}

// ZoneServers returns the closest zone at or above a name, and the addresses of some of its servers.
func (r Resolver) ZoneServers(ctx context.Context, name string) (zone string, servers []netip.Addr, err error) {
	for zone = name; zone != ""; zone = Parent(zone) {
		found, err := r.LookUp(ctx, zone, dns.TypeNS)
		if err != nil {
			return "", nil, err
		}
		for _, rr := range found[:min(len(found), maxServers)] {
			if ns, ok := rr.(*dns.NS); ok {
				servers = append(servers, r.ServerAddresses(ctx, ns.Ns)...)
			}
		}
		if len(servers) > 0 {
			return zone, servers, nil
		}
	}
	return "", nil, errors.New("the resolver knows none")
}

// ServerAddresses returns those of both kinds of IP, as this machine may have only one.
func (r Resolver) ServerAddresses(ctx context.Context, name string) (ips []netip.Addr) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		found, _ := r.LookUp(ctx, name, kind) // another name may do
		ips = append(ips, AddressesIn(found)...)
	}
	return ips
}

// AddressesIn returns the values of the A and AAAA records among some.
func AddressesIn(records []dns.RR) (ips []netip.Addr) {
	for _, rr := range records {
		var raw net.IP
		switch rr := rr.(type) {
		case *dns.A:
			raw = rr.A.To4()
		case *dns.AAAA:
			raw = rr.AAAA
		}
		if ip, ok := netip.AddrFromSlice(raw); ok {
			ips = append(ips, ip)
		}
	}
	return ips
}

// Parent returns a name without its first label. That of a top-level name is empty.
func Parent(name string) string {
	next, _ := dns.NextLabel(name, 0)
	return name[next:]
}

// Ask puts one question to one server, and fails unless that says what there is or that there is nothing.
func Ask(ctx context.Context, server, name string, kind uint16, recurse bool) (*dns.Msg, error) {
	query := new(dns.Msg).SetQuestion(name, kind).SetEdns0(udpSize, false)
	query.RecursionDesired = recurse
	reply, err := exchange(ctx, server, query)
	if err == nil && (reply.Rcode == dns.RcodeFormatError || reply.Rcode == dns.RcodeNotImplemented) {
		query.Extra = nil // an old router knows no EDNS
		reply, err = exchange(ctx, server, query)
	}
	if err != nil {
		return reply, err
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return reply, errs.Unavailable.Errorf("it answers %s for %s", dns.RcodeToString[reply.Rcode], name)
	}
	return reply, nil
}

func exchange(ctx context.Context, server string, query *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Timeout: 3 * time.Second}
	reply, _, err := client.ExchangeContext(ctx, query, server)
	if err == nil && reply.Truncated {
		client.Net = "tcp"
		reply, _, err = client.ExchangeContext(ctx, query, server)
	}
	return reply, err
}

// OfType picks a name's records from anywhere in a reply; with no name, anybody's.
func OfType[T dns.RR](reply *dns.Msg, name string) (found []T) {
	if reply == nil {
		return nil
	}
	for _, rr := range slices.Concat(reply.Answer, reply.Ns, reply.Extra) {
		if typed, ok := rr.(T); ok && (name == "" || strings.EqualFold(rr.Header().Name, name)) {
			found = append(found, typed)
		}
	}
	return found
}
