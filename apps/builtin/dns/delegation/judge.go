package delegation

import (
	"net/netip"
	"slices"
	"strings"

	miekg "github.com/miekg/dns"

	"dodo/apps/builtin/dns"
)

const (
	// A parent can name any number of servers, and each that is silent costs seconds.
	maxOutsiders         = 8
	maxOutsiderAddresses = 4
)

// judge decides whether what a parent has works. That may be less than dodo asks for, or go by other names.
type judge struct {
	Findings
	origin     string
	want       []dns.Record
	own        []netip.Addr
	key, other *dns.PublicKey
	// addressesOf and hasCopy ask the world about a name server outside the domain.
	addressesOf func(name string) []netip.Addr
	hasCopy     func(netip.Addr) bool
	// outsiders are the verdicts on those so far.
	outsiders map[string]bool
}

func newJudge(z Zone) *judge {
	return &judge{
		Findings: Findings{Exact: true}, origin: miekg.Fqdn(z.Domain), want: z.Servers.Delegation(z.Domain),
		own: slices.Concat(z.Servers.Public, z.Servers.Secondaries), key: z.Key, other: z.Other,
		outsiders: map[string]bool{},
	}
}

// weigh adds the findings on one server of the parent.
func (j *judge) weigh(have referral) {
	var digests []*dns.DS
	works, count := false, 0
	for _, rr := range have.records {
		switch rr := rr.(type) {
		case *dns.DS:
			digests = append(digests, rr)
			continue
		case *miekg.NS:
			works = j.weighServer(rr, have.records) || works
		}
		count++
		j.Begun = j.Begun || works || among(j.want, rr)
		j.Exact = j.Exact && among(j.want, rr)
	}
	j.Exact = j.Exact && count == len(j.want)
	if !works {
		j.missing(j.want, have.records)
	}
	j.weighDigests(digests, have.parentIsSigned)
}

func (j *judge) missing(want, have []dns.Record) {
	for _, rr := range want {
		if !among(have, rr) {
			j.problem("missing: " + dns.Spell(rr))
		}
	}
}

// weighServer reports whether an NS record leads to dodo's zone.
func (j *judge) weighServer(ns *miekg.NS, have []dns.Record) bool {
	name := strings.ToLower(ns.Ns)
	glue := addressesAt(have, name)
	stray := slices.DeleteFunc(slices.Clone(glue), func(rr dns.Record) bool {
		ip, _ := netip.ParseAddr(dns.Value(rr)) // what is no address is none of dodo's
		return slices.Contains(j.own, ip)
	})
	isInside := miekg.IsSubDomain(j.origin, name)
	switch {
	case isInside && len(glue) > 0 && len(stray) == 0, !isInside && j.outsiderWorks(name):
		return true
	case among(j.want, ns):
		j.missing(addressesAt(j.want, name), have)
		for _, rr := range stray {
			j.problem("wrong; remove it: " + dns.Spell(rr))
		}
	default:
		j.problem("wrong; remove it: " + dns.Spell(ns))
	}
	return false
}

// outsiderWorks reports whether a name server outside the domain is dodo, or has a copy of its zone.
func (j *judge) outsiderWorks(name string) bool {
	if works, ok := j.outsiders[name]; ok || len(j.outsiders) == maxOutsiders {
		return works
	}
	ips := j.addressesOf(name)
	others := slices.DeleteFunc(slices.Clone(ips), func(ip netip.Addr) bool { return slices.Contains(j.own, ip) })
	// One answer will do, as this machine may lack the other kind of IP.
	isCopy := slices.ContainsFunc(others[:min(len(others), maxOutsiderAddresses)], j.hasCopy)
	if isCopy {
		j.warn(name + " has the zone but is no --dns-secondary, so an order for a certificate does not wait for it")
	}
	j.outsiders[name] = isCopy || len(ips) > 0 && len(others) == 0
	return j.outsiders[name]
}

func (j *judge) weighDigests(have []*dns.DS, parentIsSigned bool) {
	if j.key == nil {
		return
	}
	// A registrar that is given the key may publish another kind of digest.
	isOwn := func(ds *dns.DS) bool { return isDigestOf(j.key, ds) || j.other != nil && isDigestOf(j.other, ds) }
	if !slices.ContainsFunc(have, isOwn) {
		j.Exact = false
		if parentIsSigned {
			j.LacksDS = true
			j.warn("DNSSEC is off until the parent has: " + dns.Spell(j.key.ToDS(miekg.SHA256)))
		} else {
			j.warn("DNSSEC is off, as the zone above is not signed; the DS record can be left out")
		}
	}
	for _, ds := range slices.DeleteFunc(slices.Clone(have), isOwn) {
		j.Exact = false
		// A resolver may look at only one algorithm, and one kind of digest.
		isCovered := slices.ContainsFunc(have, func(other *dns.DS) bool {
			return isOwn(other) && other.Algorithm == ds.Algorithm && other.DigestType == ds.DigestType
		})
		if isCovered {
			j.warn("this DS is not of dodo's key, and can be removed: " + dns.Spell(ds))
		} else {
			j.problem("stale DS, with which resolvers refuse the whole domain; remove it: " + dns.Spell(ds))
		}
	}
}

// addressesAt picks the A and AAAA records of a name.
func addressesAt(records []dns.Record, name string) []dns.Record {
	return slices.DeleteFunc(slices.Clone(records), func(rr dns.Record) bool {
		return !strings.EqualFold(rr.Header().Name, name) || dns.Type(rr) != "A" && dns.Type(rr) != "AAAA"
	})
}
