package dns

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAZoneThatAnOlderDodoSignedGetsItsMark(t *testing.T) {
	zs := newZones(t)
	z := publish(t, zs, "a.test", nil, netip.Addr{})
	wire, err := pack(slices.DeleteFunc(slices.Clone(z.records), func(rr Record) bool {
		return strings.HasPrefix(rr.Header().Name, "_dodo-")
	}))
	expect.Must(t, err)
	var want Record
	storetest.Update(t, zs.store, func(tx *store.Tx) {
		table.Edit(tx, z.origin, func(stored *storedZone) { stored.Wire, stored.Marked = wire, false })
		want = Mark(zs.DS(tx, "a.test"))
	})
	zs, err = Open(zs.store, Secondaries{})
	expect.Must(t, err)
	got := zs.answer(new(dns.Msg).SetQuestion(want.Header().Name, dns.TypeTXT)).Answer
	expect.Equal(t, "the mark", Lines(got), Lines([]Record{want}))
}

func TestAChallengeHidesNoWebsiteFromTheWildcard(t *testing.T) {
	content := Content{
		Domain: "a.test", Ingress: []netip.Addr{netip.MustParseAddr("192.0.2.1")},
		Private:    netip.MustParseAddr("10.0.0.1"),
		Hosts:      []string{"shop.a.test", "eu.shop.a.test", "*.shop.a.test", "blog.a.test", "x.p.a.test", "b.test"},
		Challenges: map[string][]string{"_acme-challenge.eu.shop.a.test": {"one", "two"}},
	}
	var got []string
	for _, rr := range content.Made() {
		got = append(got, Relative(rr.Header().Name, "a.test")+" "+Type(rr))
	}
	expect.Equal(t, "records", got, []string{
		"@ A", "* A", "shop A", "eu.shop A", "*.shop A", "*.p A",
		"_acme-challenge.eu.shop TXT", "_acme-challenge.eu.shop TXT",
	})
}

// validates reports whether a resolver that trusts a DS, and has one zone's keys, accepts another's records.
func validates(ds *DS, keysFrom, recordsFrom *zone) bool {
	signedBy := func(set *rrset, key *PublicKey) bool {
		verifies := func(sig Record) bool { return sig.(*dns.RRSIG).Verify(key, set.records) == nil }
		return slices.ContainsFunc(set.signatures, verifies)
	}
	keys := keysFrom.nodes[keysFrom.origin][dns.TypeDNSKEY]
	anyKey := func(fits func(*PublicKey) bool) bool {
		return slices.ContainsFunc(keys.records, func(rr Record) bool { return fits(rr.(*PublicKey)) })
	}
	trusted := anyKey(func(key *PublicKey) bool { return Same(key.ToDS(dns.SHA256), ds) && signedBy(keys, key) })
	for _, n := range recordsFrom.nodes {
		for _, set := range n {
			trusted = trusted && anyKey(func(key *PublicKey) bool { return signedBy(set, key) })
		}
	}
	return trusted
}

func TestEveryMixOfCachedAnswersValidatesThroughARollover(t *testing.T) {
	zs := newZones(t)
	long, err := NewRecord("x.a.test.", "a.test", "TXT", "kept for a day", 86400)
	expect.Must(t, err)
	stages := []*zone{publish(t, zs, "a.test", []Record{long}, netip.Addr{})}
	var digests []*DS
	var linger time.Duration
	for _, change := range []func(*store.Tx, string) error{zs.AddKey, zs.SwitchKeys, zs.DropOldKey} {
		storetest.Update(t, zs.store, func(tx *store.Tx) {
			expect.Must(t, change(tx, "a.test"))
			state, _ := zs.Rollover(tx, "a.test")
			digests, linger = append(digests, zs.DS(tx, "a.test")), max(linger, state.Linger)
		})
		z, err := zs.find("a.test.")
		expect.Must(t, err)
		stages = append(stages, z)
	}
	expect.Equal(t, "the old key's stay", linger, 24*time.Hour)
	// A cache is at most one change behind, and the parent changes its DS between the second and the third.
	old, next := digests[0], digests[2]
	for i, trusted := range [][]*DS{{old}, {old, next}, {next}} {
		before, after := stages[i], stages[i+1]
		for _, ds := range trusted {
			if !validates(ds, before, after) || !validates(ds, after, before) || !validates(ds, after, after) {
				t.Errorf("around change %d, the DS %d does not validate", i+1, ds.KeyTag)
			}
		}
	}
	if validates(old, stages[3], stages[3]) || validates(old, stages[0], stages[2]) {
		t.Error("the old key still counts, or the new one never signed")
	}
}

func TestTheCatalogListsTheZonesForHoldersOfTheKey(t *testing.T) {
	key, err := ParseTSIG([]byte("dodo:c2VjcmV0c2VjcmV0c2VjcmV0"))
	expect.Must(t, err)
	zs, err := Open(storetest.Open(t), Secondaries{Key: key})
	expect.Must(t, err)
	storetest.Update(t, zs.store, func(tx *store.Tx) { zs.ServeCatalog(tx, "a.test") })
	server, err := Listen("127.0.0.1:0", zs, 0)
	expect.Must(t, err)
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	const name = "catalog.a.test.invalid."
	transfer := func() (serial uint32, members []string) {
		query := new(dns.Msg).SetAxfr(name).SetTsig(key.name, dns.HmacSHA256, tsigFudge, time.Now().Unix())
		envelopes, err := (&dns.Transfer{TsigSecret: key.secrets()}).In(query, server.Addr().String())
		expect.Must(t, err)
		for envelope := range envelopes {
			expect.Must(t, envelope.Error)
			serial = envelope.RR[0].(*dns.SOA).Serial
			for _, ptr := range lookup.OfType[*dns.PTR](&dns.Msg{Answer: envelope.RR}, "") {
				members = append(members, ptr.Ptr)
			}
		}
		return serial, members
	}
	publish(t, zs, "a.test", nil, netip.Addr{})
	publish(t, zs, "b.test", nil, netip.Addr{})
	first, members := transfer()
	expect.Equal(t, "members", members, []string{"a.test.", "b.test."})
	storetest.Update(t, zs.store, func(tx *store.Tx) { zs.Remove(tx, "b.test") })
	second, members := transfer()
	expect.Equal(t, "members", members, []string{"a.test."})
	expect.Equal(t, "the serial has risen", second > first, true)

	for _, kind := range []uint16{dns.TypeSOA, dns.TypeAXFR} {
		_, err := lookup.Ask(t.Context(), server.Addr().String(), name, kind, false)
		expect.Refused(t, err, errs.Unavailable, "REFUSED")
	}
}
