package dnssync

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/provider"
	"dodo/apps/builtin/dns/provider/providertest"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const domain = "home.dodo.test"

var home = store.Env{
	ID: "id1", Name: "home", Domain: domain, Owner: "tenant", State: store.EnvReady, Revision: "abc",
	Range: netip.MustParsePrefix("10.160.0.0/24"),
}

// fixture has a tenant's environment under a base domain whose provider is Cloudflare.
type fixture struct {
	*Service
	t   *testing.T
	api *providertest.API
}

func newFixture(t *testing.T, theirs ...string) fixture {
	t.Helper()
	t.Parallel()
	api := &providertest.API{Zone: "dodo.test"}
	for _, line := range theirs {
		expect.Must(t, api.Enter(line, false))
	}
	server := httptest.NewServer(api.Handler("cloudflare"))
	t.Cleanup(server.Close)
	st := storetest.Open(t)
	zones, err := dns.Open(st, dns.Secondaries{})
	expect.Must(t, err)
	expect.Must(t, zones.GenerateKey(domain))
	sealed, err := json.Marshal(provider.Credentials{Secret: providertest.Secret, Endpoint: server.URL})
	expect.Must(t, err)
	storetest.Update(t, st, func(tx *store.Tx) {
		store.Envs.Put(tx, "home", home)
		store.Domains.Put(tx, store.DomainKey(domain), "home")
		account := store.Provider{Name: "cloudflare", Zone: "dodo.test", ZoneID: providertest.ZoneID, Anywhere: true}
		store.Providers.Put(tx, "dodo.test", account)
		tx.Seal(credentialsName("dodo.test"), sealed)
	})
	d := &domains.Service{Store: st, Zones: zones, Base: "dodo.test", GivenIPs: ip("192.0.2.1")}
	return fixture{&Service{Store: st, Domains: d}, t, api}
}

func ip(spelled string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(spelled)} }

func (f fixture) want(lines ...string) {
	f.t.Helper()
	expect.Must(f.t, f.Sync(f.t.Context(), domain))
	expect.Equal(f.t, "the provider's records", f.api.Lines(), lines)
}

func TestARecordOfTheUsersStaysTheirsEvenIfDodoWantsTheSame(t *testing.T) {
	f := newFixture(t, "home.dodo.test. A 192.0.2.1")
	f.want("*.home.dodo.test A 192.0.2.1", "*.p.home.dodo.test A 10.160.0.1", "home.dodo.test A 192.0.2.1")

	f.Domains.GivenIPs = ip("192.0.2.2")
	f.want("*.home.dodo.test A 192.0.2.2", "*.p.home.dodo.test A 10.160.0.1", "home.dodo.test A 192.0.2.1")
	state, _ := f.StateOf(domain)
	expect.Contains(t, state.Omitted[0].String(), "dodo did not make home.dodo.test A 192.0.2.1")

	expect.Must(t, target.EditEnv(f.Store, home, func(env *store.Env) { env.State = store.EnvDeleting }))
	f.want("home.dodo.test A 192.0.2.1")
}

func TestATenantGetsNothingAtANameThatTheAdminUses(t *testing.T) {
	f := newFixture(t, "imap.home.dodo.test.\t300\tIN\tA\t192.0.2.25")
	// Neither a copy of the admin's record helps, nor what the tenant's own endpoint has once claimed.
	theirs := provider.Record{Name: "imap." + domain, Type: "A", Value: "192.0.2.25"}
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		store.Records.Put(tx, "home", []string{"imap.home.dodo.test. A 192.0.2.25"})
		claimed := State{Provider: "cloudflare", Zone: "dodo.test", Started: true, Made: []provider.Record{theirs}}
		states.Put(tx, stateKey(domain, domain), claimed)
	})
	expect.Refused(t, f.Sync(t.Context(), domain), errs.Exists, "that dodo did not make, so it writes none")
	expect.Equal(t, "the provider's records", len(f.api.Lines()), 1)
}

func TestALongRateLimitIsKeptAndWhatWasBegunIsFinishedAfterIt(t *testing.T) {
	f := newFixture(t)
	f.api.Throttle(1, "300")
	for range 2 {
		expect.Refused(t, f.Sync(t.Context(), domain), errs.Limit, "takes no more requests for now")
	}
	f.limits.Clear()
	// As after a crash between noting a record and making it, and one between making it and the next.
	expect.Must(t, f.api.Enter("home.dodo.test. 300 A 192.0.2.7", false))
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		states.Edit(tx, stateKey(domain, "dodo.test"), func(state *State) {
			state.Until, state.Made = time.Time{}, []provider.Record{
				{Name: domain, Type: "A", Value: "192.0.2.7", TTL: 300},
				{Name: "*." + domain, Type: "A", Value: "192.0.2.1", TTL: 300},
			}
		})
	})
	f.want("*.home.dodo.test A 192.0.2.1", "*.p.home.dodo.test A 10.160.0.1", "home.dodo.test A 192.0.2.1")
}

func TestOnlySoManyOfATenantsRecordsAreWritten(t *testing.T) {
	f := newFixture(t)
	lines := []string{"quoted.home.dodo.test.\t300\tIN\tTXT\t" + `"say \"hi\""`}
	for i := range maxOwn {
		lines = append(lines, fmt.Sprintf("n%d.home.dodo.test.\t300\tIN\tA\t192.0.2.5", i))
	}
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Records.Put(tx, "home", lines) })
	expect.Must(t, f.Sync(t.Context(), domain))
	state, _ := f.StateOf(domain)
	expect.Contains(t, fmt.Sprint(state.Omitted), "no quote or backslash",
		"n99.home.dodo.test A 192.0.2.5; dodo writes only")
	expect.Equal(t, "the provider's records", len(f.api.Lines()), 3+maxOwn-1)
}
