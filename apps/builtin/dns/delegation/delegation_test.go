package delegation

import (
	"net/netip"
	"strings"
	"testing"

	miekg "github.com/miekg/dns"

	"dodo/apps/builtin/dns"

	"dodo/store/util/expect"
)

func ips(list ...string) (all []netip.Addr) {
	for _, ip := range list {
		all = append(all, netip.MustParseAddr(ip))
	}
	return all
}

func newKey(t *testing.T) *dns.PublicKey {
	key := &dns.PublicKey{
		Hdr:   miekg.RR_Header{Name: "a.test.", Rrtype: miekg.TypeDNSKEY, Class: miekg.ClassINET},
		Flags: miekg.ZONE | miekg.SEP, Protocol: 3, Algorithm: miekg.ECDSAP256SHA256,
	}
	_, err := key.Generate(256)
	expect.Must(t, err)
	return key
}

func TestEveryDelegationThatWorksIsAccepted(t *testing.T) {
	key := newKey(t)
	retiring := newKey(t)
	const (
		ns1, glue1 = "a.test. NS ns1.a.test.", "ns1.a.test. A 192.0.2.1"
		ns2, glue2 = "a.test. NS ns2.a.test.", "ns2.a.test. A 192.0.2.1"
		old, stale = "a.test. NS old.b.test.", "a.test. DS 2 13 2 BB"
		refused    = "stale DS, with which resolvers refuse the whole domain; remove it: "
		allMissing = "missing: " + ns1 + "|missing: " + ns2 + "|missing: " + glue1 + "|missing: " + glue2
	)
	ds := dns.Spell(key.ToDS(miekg.SHA256))
	world := map[string][]netip.Addr{
		"dodo.b.test.": ips("192.0.2.1"), "old.b.test.": ips("192.0.2.7"),
		"copy.b.test.": ips("2001:db8::8", "192.0.2.8"), "half.b.test.": ips("192.0.2.1", "192.0.2.7"),
	}
	for name, c := range map[string]struct {
		have               []string
		unsigned, exact    bool
		problems, warnings string
	}{
		"all of it":      {have: []string{ns1, glue1, ns2, glue2, ds}, exact: true},
		"another digest": {have: []string{ns1, glue1, ns2, glue2, dns.Spell(key.ToDS(miekg.SHA384))}, exact: true},
		"in a rollover":  {have: []string{ns1, glue1, dns.Spell(retiring.ToDS(miekg.SHA256))}},
		"one server":     {have: []string{"a.test. NS NS1.A.test.", glue1, ds}},
		"another name":   {have: []string{"a.test. NS dodo.b.test.", ds}},
		"no DS":          {have: []string{ns1, glue1}, warnings: "DNSSEC is off until the parent has: " + ds},
		"an unsigned parent": {have: []string{ns1, glue1}, unsigned: true,
			warnings: "DNSSEC is off, as the zone above is not signed; the DS record can be left out"},
		"a hired secondary": {have: []string{ns1, glue1, "a.test. NS copy.b.test.", ds}, warnings: "copy.b.test. " +
			"has the zone but is no --dns-secondary, so an order for a certificate does not wait for it"},
		"a spare DS": {have: []string{ns1, glue1, ds, stale},
			warnings: "this DS is not of dodo's key, and can be removed: " + stale},

		"nothing":          {have: []string{ds}, problems: allMissing},
		"the old host":     {have: []string{old, ds}, problems: "wrong; remove it: " + old + "|" + allMissing},
		"the old host too": {have: []string{ns1, glue1, old, ds}, problems: "wrong; remove it: " + old},
		"no glue":          {have: []string{ns1, glue1, ns2, ds}, problems: "missing: " + glue2},
		"a stale DS of a stronger digest": {have: []string{ns1, glue1, ds, "a.test. DS 2 13 4 BB"},
			problems: refused + "a.test. DS 2 13 4 BB"},
		"only a stale DS": {have: []string{ns1, glue1, stale}, problems: refused + stale,
			warnings: "DNSSEC is off until the parent has: " + ds},
		"stray glue": {have: []string{ns1, glue1, ns2, "ns2.a.test. A 192.0.2.8", ds},
			problems: "missing: " + glue2 + "|wrong; remove it: ns2.a.test. A 192.0.2.8"},
		"a stray address": {have: []string{ns1, glue1, "a.test. NS half.b.test.", ds},
			problems: "wrong; remove it: a.test. NS half.b.test."},
		"no address": {have: []string{ns1, glue1, "a.test. NS gone.b.test.", ds},
			problems: "wrong; remove it: a.test. NS gone.b.test."},
	} {
		records, err := dns.FromLines(c.have)
		expect.Must(t, err)
		j := newJudge(Zone{Domain: "a.test", Servers: dns.Servers{Public: ips("192.0.2.1")}, Key: key, Other: retiring})
		j.addressesOf = func(name string) []netip.Addr { return world[name] }
		j.hasCopy = func(ip netip.Addr) bool { return ip.String() == "192.0.2.8" }
		// Two servers of the parent say the same.
		j.weigh(referral{records, !c.unsigned})
		j.weigh(referral{records, !c.unsigned})
		if j.Exact != c.exact || strings.Join(j.Problems, "|") != c.problems ||
			strings.Join(j.Warnings, "|") != c.warnings {
			t.Errorf("%s gives %+v", name, j.Findings)
		}
	}
}

func TestAdviceIsGivenWhereTheRecordsMayBeRefused(t *testing.T) {
	alone := dns.Servers{Public: ips("192.0.2.1")}
	with := func(second []netip.Addr) dns.Servers { return dns.Servers{Public: alone.Public, Secondaries: second} }
	advice := func(s dns.Servers, domain string) string { return strings.Join(Advice(s, domain), " ") }
	expect.Contains(t, advice(alone, "example.de"), "The registry of .de refuses", "--dns-secondary",
		"dodo.example.de. NS ns-dodo.example.de. and ns-dodo.example.de. A 192.0.2.1")
	expect.Contains(t, advice(alone, "example.co.uk"), "and .uk's may")
	expect.Contains(t, advice(alone, "home.example.de"), "no addresses below an NS record", "NS ns-home.example.de.")
	expect.Contains(t, advice(with(alone.Public), "example.it"), "The registry of .it refuses")
	expect.Equal(t, "with a secondary", advice(with(ips("198.51.100.7")), "example.de"), "")
	expect.Equal(t, "under org", advice(alone, "example.org"), "")
}
