package dns

import (
	"context"
	"errors"
	"fmt"
	"net"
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
	if !slices.ContainsFunc(found, func(rr Record) bool { return dns.IsDuplicate(rr, want) }) {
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
	// Problems are what is missing or wrong at the parent. Warnings are what delegating would lose.
	Problems, Warnings []string
	// Reachable means that only DNSSEC is missing, if anything.
	Reachable bool
}

// Check asks the servers of a domain's parent whether they have the wanted NS,
// glue and DS records. served are the domain's records in dodo.
func (r Resolver) Check(ctx context.Context, domain string, key *PublicKey, want, served []Record) (Findings, error) {
	origin := dns.Fqdn(domain)
	servers, err := r.parentServers(ctx, origin)
	if err != nil {
		return Findings{}, errs.Unavailable.Errorf("cannot find the servers of the zone above %s: %w", domain, err)
	}
	f, answered := Findings{Reachable: true}, false
	for _, server := range servers {
		have, err := delegationAt(ctx, server, origin, key, want)
		if err != nil {
			continue // one may be reachable only over the other kind of IP
		}
		answered = true
		f.compare(want, have)
	}
	if !answered {
		return Findings{}, errs.Unavailable.Errorf("none of the servers of the zone above %s answers", domain).
			Hint("try again later")
	}
	if !f.Reachable {
		f.Warnings = r.wouldLose(ctx, origin, served)
	}
	return f, nil
}

// delegationAt returns the NS, glue and DS records that a server of the parent has at the wanted names.
func delegationAt(ctx context.Context, server, origin string, key *PublicKey, want []Record) ([]Record, error) {
	referral, err := ask(ctx, server, origin, dns.TypeNS, false)
	if err != nil {
		return nil, err
	}
	keys, err := ask(ctx, server, origin, dns.TypeDS, false)
	if err != nil {
		return nil, err
	}
	var have []Record
	for _, rr := range slices.Concat(ofType[dns.RR](referral, ""), keys.Answer) {
		sameName := func(w Record) bool { return strings.EqualFold(w.Header().Name, rr.Header().Name) }
		if !slices.ContainsFunc(want, sameName) || !slices.Contains([]string{"NS", "A", "AAAA", "DS"}, Type(rr)) {
			continue
		}
		// A registrar that is given the key may publish another kind of digest.
		if ds, ok := rr.(*DS); ok && key != nil && isDigestOf(key, ds) {
			rr = key.ToDS(dns.SHA256)
		}
		have = append(have, rr)
	}
	return have, nil
}

// Spell writes a record on one line, as a registrar wants it.
func Spell(rr Record) string { return rr.Header().Name + " " + Type(rr) + " " + Value(rr) }

// compare adds what one server of the parent lacks, or should not have.
func (f *Findings) compare(want, have []Record) {
	among := func(list []Record, rr Record) bool {
		return slices.ContainsFunc(list, func(other Record) bool { return strings.EqualFold(Spell(other), Spell(rr)) })
	}
	for _, rr := range want {
		if among(have, rr) {
			continue
		}
		f.add("missing: " + Spell(rr))
		if Type(rr) != "DS" {
			f.Reachable = false
		}
	}
	for _, rr := range have {
		if among(want, rr) {
			continue
		}
		f.Reachable = false
		if Type(rr) == "DS" {
			f.add("stale DS, with which resolvers refuse the whole domain; remove it: " + Spell(rr))
		} else {
			f.add("wrong; remove it: " + Spell(rr))
		}
	}
}

func (f *Findings) add(problem string) {
	if !slices.Contains(f.Problems, problem) {
		f.Problems = append(f.Problems, problem)
	}
}

func (r Resolver) parentServers(ctx context.Context, origin string) (servers []string, err error) {
	for zone := parent(origin); zone != ""; zone = parent(zone) {
		names, err := r.lookUp(ctx, zone, dns.TypeNS)
		if err != nil {
			return nil, err
		}
		for _, ns := range names[:min(len(names), 3)] {
			servers = append(servers, r.serverAddresses(ctx, Value(ns))...)
		}
		if len(servers) > 0 {
			return servers, nil
		}
	}
	return nil, errors.New("the resolver knows none")
}

// serverAddresses returns those of both kinds of IP, as this machine may have only one.
func (r Resolver) serverAddresses(ctx context.Context, name string) (servers []string) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		found, _ := r.lookUp(ctx, name, kind) // another name may do
		for _, rr := range found {
			servers = append(servers, net.JoinHostPort(Value(rr), "53"))
		}
	}
	return servers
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
