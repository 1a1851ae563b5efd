package lookup

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/publicsuffix"

	"dodo/store/util/errs"
)

const (
	// maxHops bounds a chain of aliases or of referrals, which may be a loop.
	maxHops = 8
	// serversLife spares the resolver while many names of one domain are asked about.
	serversLife = 10 * time.Second
	// silenceLife is how long servers that did not answer are left alone, as where a firewall drops port 53.
	silenceLife = time.Minute
)

// World sees names as a CA does, at their own servers. A resolver would remember for up to an hour that a record was
// missing, so it answers only where those servers cannot be asked.
type World struct {
	Resolver

	// servers holds the first servers to ask, by registered domain, and silent those that do not answer.
	servers, silent sync.Map
}

// Answer is what a name leads to.
type Answer struct {
	// Aliases are the targets of the CNAME records on the way, in order, with no final dot.
	Aliases []string
	Records []dns.RR
}

// Owner is the name that has the records: the one that was asked for, or its last alias.
func (a Answer) Owner(asked string) string {
	if len(a.Aliases) == 0 {
		return asked
	}
	return a.Aliases[len(a.Aliases)-1]
}

// Resolve follows a name's aliases to its records of one type. Beside an error, it returns the aliases so far.
func (w *World) Resolve(ctx context.Context, name string, kind uint16) (a Answer, err error) {
	for range maxHops {
		found, err := w.At(ctx, a.Owner(name), kind)
		if err != nil || len(found) == 0 {
			return a, err
		}
		alias, isAlias := found[0].(*dns.CNAME)
		if !isAlias {
			a.Records = found
			return a, nil
		}
		a.Aliases = append(a.Aliases, strings.ToLower(strings.TrimSuffix(alias.Target, ".")))
	}
	return a, errs.Invalid.Errorf("the CNAME records of %s form a loop, or a chain of more than %d", name, maxHops)
}

// At returns a name's own records of one type, or else its CNAME.
func (w *World) At(ctx context.Context, name string, kind uint16) ([]dns.RR, error) {
	views, err := w.views(ctx, dns.Fqdn(name), kind, false)
	if err != nil {
		return nil, err
	}
	return views[0], nil
}

// HasText reports whether each server of a name that answers has all of some TXT values there.
func (w *World) HasText(ctx context.Context, name string, values []string) (bool, error) {
	views, err := w.views(ctx, dns.Fqdn(name), dns.TypeTXT, true)
	if err != nil {
		return false, err
	}
	for _, view := range views {
		have := TextsIn(view)
		if slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(have, value) }) {
			return false, nil
		}
	}
	return true, nil
}

// TextsIn returns the values of the TXT records among some.
func TextsIn(records []dns.RR) (texts []string) {
	for _, rr := range records {
		if txt, ok := rr.(*dns.TXT); ok {
			texts = append(texts, strings.Join(txt.Txt, ""))
		}
	}
	return texts
}

// views returns at least one server's answer.
func (w *World) views(ctx context.Context, name string, kind uint16, all bool) (views [][]dns.RR, err error) {
	servers := w.firstServers(ctx, name)
	for range maxHops {
		replies := w.askAll(ctx, servers, name, kind, all)
		for _, reply := range replies {
			if reply.Authoritative {
				views = append(views, answerIn(reply, name, kind))
			}
		}
		if len(views) > 0 {
			return views, nil
		}
		if len(replies) == 0 {
			break
		}
		servers = w.referred(ctx, replies[0])
	}
	found, err := w.LookUp(ctx, name, kind)
	return [][]dns.RR{found}, err
}

// firstServers begins at the registered domain. The resolver is thus never asked about a name that is yet to be made.
func (w *World) firstServers(ctx context.Context, name string) []netip.Addr {
	registered, err := publicsuffix.EffectiveTLDPlusOne(strings.TrimSuffix(name, "."))
	if err != nil {
		return nil
	}
	if known, ok := w.servers.Load(registered); ok {
		return known.([]netip.Addr)
	}
	_, servers, err := w.ZoneServers(ctx, registered+".")
	if err == nil {
		w.servers.Store(registered, servers)
		time.AfterFunc(serversLife, func() { w.servers.Delete(registered) })
	}
	return servers
}

// referred returns the servers to which a reply sends its client.
func (w *World) referred(ctx context.Context, reply *dns.Msg) (servers []netip.Addr) {
	names := OfType[*dns.NS](reply, "")
	for _, ns := range names[:min(len(names), maxServers)] {
		ips := AddressesIn(OfType[dns.RR](reply, ns.Ns))
		if len(ips) == 0 {
			ips = w.ServerAddresses(ctx, ns.Ns)
		}
		servers = append(servers, ips...)
	}
	return servers
}

// askAll returns the first reply, or all that come.
func (w *World) askAll(ctx context.Context, servers []netip.Addr, name string, kind uint16, all bool) []*dns.Msg {
	servers = slices.Compact(slices.SortedFunc(slices.Values(servers), netip.Addr.Compare))
	servers = slices.DeleteFunc(servers[:min(len(servers), 2*maxServers)], func(ip netip.Addr) bool {
		_, isSilent := w.silent.Load(ip)
		return isSilent
	})
	results := make(chan *dns.Msg, len(servers))
	for _, ip := range servers {
		go func() { results <- w.askOne(ctx, ip, name, kind) }()
	}
	var replies []*dns.Msg
	for range servers {
		if reply := <-results; reply != nil {
			replies = append(replies, reply)
		}
		if len(replies) > 0 && !all {
			break
		}
	}
	return replies
}

func (w *World) askOne(ctx context.Context, ip netip.Addr, name string, kind uint16) *dns.Msg {
	reply, err := Ask(ctx, Port53(ip), name, kind, false)
	if errors.Is(err, os.ErrDeadlineExceeded) && ctx.Err() == nil {
		w.silent.Store(ip, true)
		time.AfterFunc(silenceLife, func() { w.silent.Delete(ip) })
	}
	if err != nil {
		return nil
	}
	return reply
}

// Port53 is the address of the name server at an IP.
func Port53(ip netip.Addr) string { return netip.AddrPortFrom(ip, 53).String() }
