package dns

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAZoneThatAnOlderDodoSignedReachesSecondariesWithItsMark(t *testing.T) {
	zs := newZones(t)
	before := publish(t, zs, "a.test", nil, netip.Addr{})
	var want Record
	storetest.Update(t, zs.store, func(tx *store.Tx) {
		table.Edit(tx, before.origin, func(stored *storedZone) { stored.Marked = false })
		want = Mark(zs.DS(tx, "a.test"))
	})
	expect.Must(t, zs.Renew())
	after := transferred(t, zs, "a.test")
	expect.Equal(t, "the serial has risen", after.serial() > before.serial(), true)
	expect.Equal(t, "the mark is there", slices.Contains(Lines(after.records), want.String()), true)
}

// unsigned spells a zone in order, without the bytes of its signatures, which differ each time.
func unsigned(z snapshot) (lines []string) {
	for _, rr := range z.records {
		if sig, ok := rr.(*dns.RRSIG); ok {
			bare := *sig
			bare.Signature, rr = "", &bare
		}
		lines = append(lines, rr.String())
	}
	slices.Sort(lines)
	return lines
}

func TestAnEditedZoneEqualsOneThatIsReadAnew(t *testing.T) {
	zs, r := newZones(t), rand.New(rand.NewPCG(7, 8))
	servers := Servers{Public: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}
	own := randomRecords(r, "a.test")
	for range 150 {
		if r.IntN(10) == 0 {
			own = randomRecords(r, "a.test")
		}
		some := slices.DeleteFunc(slices.Clone(own), func(Record) bool { return r.IntN(4) == 0 })
		publish(t, zs, "a.test", some, netip.Addr{})
		inner := []string{"x.a.test", "y.a.test", "x.z.a.test", "y.z.a.test"}[r.IntN(4)]
		below := map[string][]Record{inner: servers.Delegation(inner)[:4*r.IntN(2)]}
		storetest.Update(t, zs.store, func(tx *store.Tx) { zs.Delegate(tx, "a.test", below) })

		fresh, err := Open(zs.store, Secondaries{})
		expect.Must(t, err)
		edited := transferred(t, zs, "a.test")
		expect.Equal(t, "the zone", unsigned(edited), unsigned(transferred(t, fresh, "a.test")))
		for _, sig := range edited.signatures() {
			if !edited.verifies(sig, edited.keys()...) {
				t.Errorf("%s does not verify", sig)
			}
		}
		if t.Failed() {
			return
		}
	}
}

func TestAnEditSignsOnlyWhatItTouches(t *testing.T) {
	zs := newZones(t)
	var own []Record
	for i := range 201 {
		own = append(own, Addresses(fmt.Sprintf("n%d.a.test.", i), netip.MustParseAddr("192.0.2.7"))...)
	}
	before := Lines(publish(t, zs, "a.test", own[1:], netip.Addr{}).records)
	var covered []string
	for _, sig := range publish(t, zs, "a.test", own, netip.Addr{}).signatures() {
		if !slices.Contains(before, sig.String()) {
			covered = append(covered, dns.TypeToString[sig.TypeCovered])
		}
	}
	slices.Sort(covered)
	expect.Equal(t, "new signatures", covered, []string{"A", "NSEC3", "NSEC3", "SOA"})
}

func TestEveryCommitIsAnsweredAtOnceWhileOthersAsk(t *testing.T) {
	zs := newZones(t)
	publish(t, zs, "a.test", nil, netip.Addr{})
	ask := func(name string) *dns.Msg {
		return zs.answer(new(dns.Msg).SetQuestion(name, dns.TypeA).SetEdns0(udpSize, true))
	}
	ctx, stop := context.WithCancel(t.Context())
	var askers sync.WaitGroup
	defer askers.Wait()
	defer stop()
	askers.Go(func() {
		for ctx.Err() == nil {
			zs.unload(nameOf("a.test"))
			ask("other.a.test.")
		}
	})
	servers := Servers{Public: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}
	for i := range 100 {
		inner := fmt.Sprintf("e%d.a.test", i)
		storetest.Update(t, zs.store, func(tx *store.Tx) {
			zs.Delegate(tx, "a.test", map[string][]Record{inner: servers.Delegation(inner)})
		})
		if m := ask(inner + "."); len(lookup.OfType[*dns.NS](&dns.Msg{Answer: m.Ns}, inner+".")) != 2 {
			t.Fatalf("no referral:\n%s", m)
		}
	}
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
func validates(ds *DS, keysFrom, recordsFrom snapshot) bool {
	keys := keysFrom.keys()
	isOther := func(key *PublicKey) bool { return !Same(key.ToDS(dns.SHA256), ds) }
	vouched := slices.DeleteFunc(slices.Clone(keys), isOther)
	trusted := slices.ContainsFunc(keysFrom.signatures(), func(sig *dns.RRSIG) bool {
		return sig.TypeCovered == dns.TypeDNSKEY && keysFrom.verifies(sig, vouched...)
	})
	valid := map[string]bool{}
	for _, sig := range recordsFrom.signatures() {
		set := fmt.Sprint(sig.Hdr.Name, sig.TypeCovered)
		valid[set] = valid[set] || recordsFrom.verifies(sig, keys...)
	}
	return trusted && !slices.Contains(slices.Collect(maps.Values(valid)), false)
}

func TestEveryMixOfCachedAnswersValidatesThroughARollover(t *testing.T) {
	zs := newZones(t)
	long, err := NewRecord("x.a.test.", "a.test", "TXT", "kept for a day", 86400)
	expect.Must(t, err)
	stages := []snapshot{publish(t, zs, "a.test", []Record{long}, netip.Addr{})}
	var digests []*DS
	var linger time.Duration
	for _, change := range []func(*store.Tx, string) error{zs.AddKey, zs.SwitchKeys, zs.DropOldKey} {
		storetest.Update(t, zs.store, func(tx *store.Tx) {
			expect.Must(t, change(tx, "a.test"))
			state, _ := zs.Rollover(tx, "a.test")
			digests, linger = append(digests, zs.DS(tx, "a.test")), max(linger, state.Linger)
		})
		stages = append(stages, transferred(t, zs, "a.test"))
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
