package dns

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
)

// mark is the record by which dodo knows its own zone in a resolver's answer. It is of the type that a CA asks for.
func mark(ds *DS) Record {
	name := fmt.Sprintf("_dodo-%d.%s", ds.KeyTag, ds.Hdr.Name)
	return &dns.TXT{Hdr: header(name, dns.TypeTXT, negativeTTL), Txt: []string{strings.ToLower(ds.Digest)}}
}

// Reaches returns why a resolver does not get dodo's answers for a domain, or nil if it does.
func (r Resolver) Reaches(ctx context.Context, ds *DS) error {
	want := mark(ds)
	found, err := r.lookUp(ctx, want.Header().Name, dns.TypeTXT)
	if err != nil {
		return errs.Unavailable.Errorf("the resolver fails: %w", err)
	}
	if !among(found, want) {
		return errs.Conflict.Errorf("it is not delegated to dodo yet")
	}
	return nil
}

func isDigestOf(key *PublicKey, ds *DS) bool {
	own := key.ToDS(ds.DigestType)
	return own != nil && strings.EqualFold(Value(own), Value(ds))
}

// Findings are how a delegation stands.
type Findings struct {
	// Problems keep it from working. Warnings are what it lacks besides, or what delegating would lose.
	Problems, Warnings []string
	// LacksDS means that the zone above is signed, and does not vouch for this one.
	LacksDS bool
	// Exact means that the parent has the wanted records, and no others.
	Exact bool
}

func (f *Findings) problem(text string) { f.Problems = appendNew(f.Problems, text) }
func (f *Findings) warn(text string)    { f.Warnings = appendNew(f.Warnings, text) }

// appendNew adds a finding once, however many servers of the parent give rise to it.
func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

// Check asks the servers of a domain's parent whether they delegate it to dodo, under whatever names.
// served are the domain's records in dodo.
func (r Resolver) Check(ctx context.Context, domain string, own Servers, key *PublicKey, served []Record) (
	Findings, error,
) {
	origin := dns.Fqdn(domain)
	above, servers, err := r.parentServers(ctx, origin)
	if err != nil {
		return Findings{}, errs.Unavailable.Errorf("cannot find the servers of the zone above %s: %w", domain, err)
	}
	j := newJudge(domain, own, key)
	j.addressesOf = func(name string) []netip.Addr { return r.serverAddresses(ctx, name) }
	j.hasCopy = func(ip netip.Addr) bool { return key != nil && hasCopy(ctx, port53(ip), key) }
	answered := false
	for _, server := range servers {
		have, err := referralAt(ctx, port53(server), above, origin)
		if err != nil {
			continue // one may be reachable only over the other kind of IP
		}
		answered = true
		j.weigh(have)
	}
	if !answered {
		return Findings{}, errs.Unavailable.Errorf("none of the servers of the zone above %s answers", domain).
			Hint("try again later")
	}
	if len(j.Problems) > 0 {
		j.Warnings = append(j.Warnings, r.wouldLose(ctx, origin, served)...)
	}
	return j.Findings, nil
}

func port53(ip netip.Addr) string { return netip.AddrPortFrom(ip, 53).String() }

// referral is what one server of the parent has about a domain.
type referral struct {
	// records are NS, glue and DS.
	records        []Record
	parentIsSigned bool
}

func referralAt(ctx context.Context, server, above, origin string) (referral, error) {
	names, err := ask(ctx, server, origin, dns.TypeNS, false)
	if err != nil {
		return referral{}, err
	}
	digests, err := ask(ctx, server, origin, dns.TypeDS, false)
	if err != nil {
		return referral{}, err
	}
	keys, _ := ask(ctx, server, above, dns.TypeDNSKEY, false) // one that knows no such type has no key
	have := referral{parentIsSigned: len(ofType[*PublicKey](keys, above)) > 0}
	for _, ns := range ofType[*dns.NS](names, origin) {
		have.records = append(have.records, ns)
		have.records = append(have.records, addressesAt(ofType[Record](names, ""), ns.Ns)...)
	}
	for _, ds := range ofType[*DS](digests, origin) {
		have.records = append(have.records, ds)
	}
	return have, nil
}

// hasCopy reports whether a server answers for the zone that is signed with key.
func hasCopy(ctx context.Context, server string, key *PublicKey) bool {
	want := mark(key.ToDS(dns.SHA256))
	reply, err := ask(ctx, server, want.Header().Name, dns.TypeTXT, false)
	return err == nil && reply.Authoritative && among(reply.Answer, want)
}

// Spell writes a record on one line, as a registrar wants it.
func Spell(rr Record) string { return rr.Header().Name + " " + Type(rr) + " " + Value(rr) }

func among(list []Record, rr Record) bool {
	return slices.ContainsFunc(list, func(other Record) bool { return strings.EqualFold(Spell(other), Spell(rr)) })
}

// parentServers returns the closest zone above origin, and the addresses of some of its servers.
func (r Resolver) parentServers(ctx context.Context, origin string) (zone string, servers []netip.Addr, err error) {
	for zone = parent(origin); zone != ""; zone = parent(zone) {
		names, err := r.lookUp(ctx, zone, dns.TypeNS)
		if err != nil {
			return "", nil, err
		}
		for _, ns := range names[:min(len(names), 3)] {
			servers = append(servers, r.serverAddresses(ctx, Value(ns))...)
		}
		if len(servers) > 0 {
			return zone, servers, nil
		}
	}
	return "", nil, errors.New("the resolver knows none")
}

// serverAddresses returns those of both kinds of IP, as this machine may have only one.
func (r Resolver) serverAddresses(ctx context.Context, name string) (ips []netip.Addr) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		found, _ := r.lookUp(ctx, name, kind) // another name may do
		for _, rr := range found {
			if ip, err := netip.ParseAddr(Value(rr)); err == nil {
				ips = append(ips, ip)
			}
		}
	}
	return ips
}

// wouldLose finds the mail and verification records that the world sees now, and dodo lacks.
func (r Resolver) wouldLose(ctx context.Context, origin string, served []Record) (warnings []string) {
	for _, q := range []dns.Question{
		{Name: origin, Qtype: dns.TypeMX},
		{Name: origin, Qtype: dns.TypeTXT},
		{Name: "_dmarc." + origin, Qtype: dns.TypeTXT},
	} {
		live, _ := r.lookUp(ctx, q.Name, q.Qtype) // what does not resolve cannot be lost
		for _, rr := range live {
			if !slices.ContainsFunc(served, func(own Record) bool { return Same(own, rr) }) {
				warnings = append(warnings, "live now, and lost by delegating unless you add it here: "+Spell(rr))
			}
		}
	}
	return warnings
}
