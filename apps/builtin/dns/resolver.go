package dns

import (
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
)

// Resolver is where dodo starts to look at the world's DNS, as HOST:PORT. Empty
// is this machine's.
type Resolver string

var reservedDomains = []string{
	"test", "example", "invalid", "localhost", "local", "internal", "home.arpa",
	"example.com", "example.net", "example.org",
}

// Asks reports whether there is anybody to ask about a domain. No registrar has reserved names.
func (r Resolver) Asks(domain string) bool {
	return r != "" || ZoneOf(dns.Fqdn(domain), reservedDomains) == ""
}

// resolverFiles name this machine's resolvers. The second has those behind systemd-resolved, which itself sends a
// question about a top-level domain to the LAN by LLMNR, and so gets no answer.
var resolverFiles = []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"}

// maxResolvers are taken from each of those files, as the C library does.
const maxResolvers = 3

// addresses returns at least one, in the order in which to ask them.
func (r Resolver) addresses() ([]string, error) {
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

// lookUp returns a name's records of one type. Ask it only for A, AAAA, NS, MX and TXT: stub resolvers and routers
// drop other types, above all those of DNSSEC.
func (r Resolver) lookUp(ctx context.Context, name string, kind uint16) ([]Record, error) {
	addresses, err := r.addresses()
	if err != nil {
		return nil, err
	}
	return lookUpAt(ctx, addresses, name, kind)
}

// lookUpAt goes on to the next resolver after an empty answer too, which a stub may have made up or remembered.
// It fails only if all of them do.
func lookUpAt(ctx context.Context, resolvers []string, name string, kind uint16) ([]Record, error) {
	var failures []error
	for _, address := range resolvers {
		reply, err := ask(ctx, address, name, kind, true)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		found := slices.DeleteFunc(ofType[Record](reply, name), func(rr Record) bool {
			return rr.Header().Rrtype != kind
		})
		if len(found) > 0 {
			return found, nil
		}
	}
	if len(failures) == len(resolvers) {
		return nil, failures[0]
	}
	return nil, nil
}

func ask(ctx context.Context, server, name string, kind uint16, recurse bool) (*dns.Msg, error) {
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

// ofType picks a name's records from anywhere in a reply; with no name, anybody's.
func ofType[T dns.RR](reply *dns.Msg, name string) (found []T) {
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
