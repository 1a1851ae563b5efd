// Package delegation finds out whether the zone above a domain has delegated it to dodo, and what is wrong if not.
package delegation

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	miekg "github.com/miekg/dns"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/lookup"
	"dodo/store/util/errs"
)

// ErrElsewhere means that a resolver answers for a domain, and not from dodo's zone.
var ErrElsewhere error = errs.Conflict.Errorf("it is not delegated to dodo yet")

// Reaches returns why a resolver does not get dodo's answers for a domain, or nil if it does.
func Reaches(ctx context.Context, r lookup.Resolver, ds *dns.DS) error {
	want := dns.Mark(ds)
	found, err := r.LookUp(ctx, want.Header().Name, miekg.TypeTXT)
	if err != nil {
		return errs.Unavailable.Errorf("the resolver fails: %w", err)
	}
	if !among(found, want) {
		return ErrElsewhere
	}
	return nil
}

// IsReferred reports whether the servers above a domain lead to dodo's zone, even if resolvers refuse its answers.
func IsReferred(ctx context.Context, world *lookup.World, ds *dns.DS) bool {
	want := dns.Mark(ds)
	found, _ := world.At(ctx, want.Header().Name, miekg.TypeTXT) // they then do not
	return among(found, want)
}

func isDigestOf(key *dns.PublicKey, ds *dns.DS) bool {
	own := key.ToDS(ds.DigestType)
	return own != nil && strings.EqualFold(dns.Value(own), dns.Value(ds))
}

// Findings are how a delegation stands.
type Findings struct {
	// Problems keep it from working. Warnings are what it lacks besides, or what delegating would lose.
	Problems, Warnings []string
	// LacksDS means that the zone above is signed, and does not vouch for this one.
	LacksDS bool
	// Begun means that the parent has some of the wanted records, so that somebody means to delegate.
	Begun bool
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

// Zone is what dodo has of a domain.
type Zone struct {
	Domain  string
	Servers dns.Servers
	// Key signs it. During a rollover, a DS of Other does as well.
	Key, Other *dns.PublicKey
	// Own are the user's records.
	Own []dns.Record
}

// Records are the domain's entry at its parent: NS, glue and DS.
func (z Zone) Records() []dns.Record {
	records := z.Servers.Delegation(z.Domain)
	if z.Key != nil {
		records = append(records, z.Key.ToDS(miekg.SHA256))
	}
	return records
}

// Check asks the servers of a domain's parent whether they delegate it to dodo, under whatever names.
func Check(ctx context.Context, r lookup.Resolver, z Zone) (Findings, error) {
	referrals, err := askParent(ctx, r, z.Domain)
	if err != nil {
		return Findings{}, err
	}
	j := newJudge(z)
	j.addressesOf = func(name string) []netip.Addr { return r.ServerAddresses(ctx, name) }
	j.hasCopy = func(ip netip.Addr) bool { return z.Key != nil && hasCopy(ctx, lookup.Port53(ip), z.Key) }
	for _, have := range referrals {
		j.weigh(have)
	}
	if len(j.Problems) > 0 {
		j.Warnings = append(j.Warnings, wouldLose(ctx, r, j.origin, z.Own)...)
	}
	return j.Findings, nil
}

// Vouches reports whether any server of a domain's parent has a DS of a key, and the longest TTL of the domain's DS
// records there.
func Vouches(ctx context.Context, r lookup.Resolver, domain string, key *dns.PublicKey) (bool, time.Duration, error) {
	referrals, err := askParent(ctx, r, domain)
	var found bool
	var ttl time.Duration
	for _, have := range referrals {
		for _, rr := range have.records {
			if ds, ok := rr.(*dns.DS); ok {
				found, ttl = found || isDigestOf(key, ds), max(ttl, time.Duration(ds.Hdr.Ttl)*time.Second)
			}
		}
	}
	return found, ttl, err
}

func askParent(ctx context.Context, r lookup.Resolver, domain string) (referrals []referral, err error) {
	origin := miekg.Fqdn(domain)
	above, servers, err := r.ZoneServers(ctx, lookup.Parent(origin))
	if err != nil {
		return nil, errs.Unavailable.Errorf("cannot find the servers of the zone above %s: %w", domain, err)
	}
	for _, server := range servers {
		// One may be reachable only over the other kind of IP.
		if have, err := referralAt(ctx, lookup.Port53(server), above, origin); err == nil {
			referrals = append(referrals, have)
		}
	}
	if len(referrals) == 0 {
		return nil, errs.Unavailable.Errorf("none of the servers of the zone above %s answers", domain).
			Hint("try again later")
	}
	return referrals, nil
}

// referral is what one server of the parent has about a domain.
type referral struct {
	// records are NS, glue and DS.
	records        []dns.Record
	parentIsSigned bool
}

func referralAt(ctx context.Context, server, above, origin string) (referral, error) {
	names, err := lookup.Ask(ctx, server, origin, miekg.TypeNS, false)
	if err != nil {
		return referral{}, err
	}
	digests, err := lookup.Ask(ctx, server, origin, miekg.TypeDS, false)
	if err != nil {
		return referral{}, err
	}
	keys, _ := lookup.Ask(ctx, server, above, miekg.TypeDNSKEY, false) // one that knows no such type has no key
	have := referral{parentIsSigned: len(lookup.OfType[*dns.PublicKey](keys, above)) > 0}
	for _, ns := range lookup.OfType[*miekg.NS](names, origin) {
		have.records = append(have.records, ns)
		have.records = append(have.records, addressesAt(lookup.OfType[dns.Record](names, ""), ns.Ns)...)
	}
	for _, ds := range lookup.OfType[*dns.DS](digests, origin) {
		have.records = append(have.records, ds)
	}
	return have, nil
}

// hasCopy reports whether a server answers for the zone that is signed with key.
func hasCopy(ctx context.Context, server string, key *dns.PublicKey) bool {
	want := dns.Mark(key.ToDS(miekg.SHA256))
	reply, err := lookup.Ask(ctx, server, want.Header().Name, miekg.TypeTXT, false)
	return err == nil && reply.Authoritative && among(reply.Answer, want)
}

func among(list []dns.Record, rr dns.Record) bool {
	isSame := func(other dns.Record) bool { return strings.EqualFold(dns.Spell(other), dns.Spell(rr)) }
	return slices.ContainsFunc(list, isSame)
}

// wouldLose finds the mail and verification records that the world sees now, and dodo lacks.
func wouldLose(ctx context.Context, r lookup.Resolver, origin string, served []dns.Record) (warnings []string) {
	for _, q := range []miekg.Question{
		{Name: origin, Qtype: miekg.TypeMX},
		{Name: origin, Qtype: miekg.TypeTXT},
		{Name: "_dmarc." + origin, Qtype: miekg.TypeTXT},
	} {
		live, _ := r.LookUp(ctx, q.Name, q.Qtype) // what does not resolve cannot be lost
		for _, rr := range live {
			isSame := func(own dns.Record) bool { return dns.Same(own, rr) }
			if rr.Header().Rrtype == q.Qtype && !slices.ContainsFunc(served, isSame) {
				warnings = append(warnings, "live now, and lost by delegating unless you add it here: "+dns.Spell(rr))
			}
		}
	}
	return warnings
}
