package domains

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// wantServed checks that a zone has, or lacks, a record with all of some words.
func wantServed(t *testing.T, s *Service, domain string, want bool, words ...string) {
	t.Helper()
	expect.Must(t, s.Store.View(func(tx *store.Tx) error {
		lines := append(s.Content(tx, domain).Lines(), s.Zones.Delegations(tx, domain)...)
		matches := func(line string) bool {
			lacks := func(word string) bool { return !slices.Contains(strings.Fields(line), word) }
			return !slices.ContainsFunc(words, lacks)
		}
		if slices.ContainsFunc(lines, matches) != want {
			t.Errorf("want %v to be served: %v, and the zone is\n%s", words, want, strings.Join(lines, "\n"))
		}
		return nil
	}))
}

func TestAZoneLeadsToItsClusterAndHasOnlyItsOwnRecords(t *testing.T) {
	t.Parallel()
	s := newService(t)
	addEnv(t, s, "home", "home.dodo.test", "corp.test")
	setRecord(t, s, "home", "note.corp.test")
	wantServed(t, s, "corp.test", true, "note.corp.test.", "TXT")
	wantServed(t, s, "home.dodo.test", false, "note.corp.test.")
	wantServed(t, s, "corp.test", true, "*.corp.test.", "192.0.2.1")

	edge := store.Cluster{Name: "edge", PublicIPs: []netip.Addr{netip.MustParseAddr("192.0.2.2")}}
	storetest.Update(t, s.Store, func(tx *store.Tx) {
		store.Clusters.Put(tx, "edge", edge)
		store.Envs.Edit(tx, "home", func(env *store.Env) { env.Cluster = "edge" })
	})
	wantServed(t, s, "corp.test", true, "*.corp.test.", "192.0.2.2")
	wantServed(t, s, "corp.test", true, "ns1.corp.test.", "192.0.2.1")
}

func TestTheBaseDomainDelegatesToAnEnvironmentUntilThatIsRemoved(t *testing.T) {
	t.Parallel()
	s := newService(t)
	home, main := addEnv(t, s, "home", "home.dodo.test", "corp.test"), addEnv(t, s, "main", s.Base)
	expect.Must(t, s.Start()) // as after an upgrade
	wantServed(t, s, s.Base, true, "home.dodo.test.", "DS")
	wantServed(t, s, s.Base, false, "corp.test.")
	storetest.Update(t, s.Store, func(tx *store.Tx) {
		s.RemoveZones(tx, home.Domains())
		s.RemoveZones(tx, main.Domains())
		if s.Zones.HasKey(tx, "corp.test") || !s.Zones.HasKey(tx, s.Base) {
			t.Error("an environment's key is kept, or the one that the registrar knows is not")
		}
	})
	wantServed(t, s, s.Base, false, "home.dodo.test.")
}

func TestADelegationHidesNoWebsiteOfTheBaseDomain(t *testing.T) {
	t.Parallel()
	s := newService(t)
	addEnv(t, s, "main", s.Base)
	storetest.Update(t, s.Store, func(tx *store.Tx) {
		store.Hosts.Put(tx, "main/shop.eu.dodo.test", store.Host{Name: "shop.eu.dodo.test", Added: true})
		s.Publish(tx, s.Base)
	})
	wantServed(t, s, s.Base, false, "shop.eu.dodo.test.")
	addEnv(t, s, "home", "home.eu.dodo.test")
	storetest.Update(t, s.Store, func(tx *store.Tx) { s.Publish(tx, "home.eu.dodo.test") })
	wantServed(t, s, s.Base, true, "shop.eu.dodo.test.", "192.0.2.1")
}

func TestADelegationIsTheRegisteredDomainsAndLapsesWithDodosAddresses(t *testing.T) {
	t.Parallel()
	s := newService(t)
	d, err := s.CheckDelegation(t.Context(), "home.dodo.test")
	expect.Must(t, err)
	prepared, err := Prepare(s.Store, s.Base, s.servers())
	expect.Must(t, err)
	if d.Registered != s.Base || d.Asked || !slices.Equal(d.Records, prepared) {
		t.Errorf("got %+v, want the records %v", d, prepared)
	}

	found := s.NextChange(time.Hour)
	expect.Must(t, s.record(s.Base, map[store.Table[bool]]bool{store.Delegated: true}))
	<-found
	expect.Must(t, s.Start())
	if !s.IsDelegated("home.dodo.test") || s.IsDelegated("corp.test") {
		t.Error("the delegation covers the wrong domains")
	}
	s.GivenIPs = []netip.Addr{netip.MustParseAddr("192.0.2.9")}
	expect.Must(t, s.Start())
	if s.IsDelegated(s.Base) {
		t.Error("the old glue still counts")
	}
}

func TestAZoneFileKeepsToItsOwnNames(t *testing.T) {
	t.Parallel()
	s := newService(t)
	home, main := target.OfEnv(addEnv(t, s, "home", "home.dodo.test")), target.OfEnv(addEnv(t, s, "main", s.Base))
	repos, err := repo.Open(s.Store.Dir())
	expect.Must(t, err)
	expect.Must(t, repos.Get("any").Init())
	for _, c := range []struct {
		at     target.Target
		file   string
		code   errs.Code
		reason string
	}{
		{home, "www A 192.0.2.5\n", "", ""},
		{main, "www A 192.0.2.5\n", "", ""},
		{target.Fleet, "; nothing\n", "", ""},
		{home, "\nwww.dodo.test. A 192.0.2.5\n", errs.Invalid, "dns.zone:2: www.dodo.test. is outside the zone"},
		{home, "www A nowhere\n", errs.Invalid, "dns.zone:1: "},
		{main, "www.home A 192.0.2.5\n", errs.Invalid, "www.home.dodo.test. belongs to another environment"},
		{target.Fleet, "www A 192.0.2.5\n", errs.Conflict, "the environment main holds the base domain"},
	} {
		tree, err := repos.Get("any").At("")
		expect.Must(t, err)
		tree.Write(ZonePath, []byte(c.file))
		_, err = s.CheckZoneFile(c.at, tree, false)
		expect.Refused(t, err, c.code, c.reason)
	}
}

func TestACommandFindsOnlyAZoneThatItsActorMayUse(t *testing.T) {
	t.Parallel()
	s := newService(t)
	addEnv(t, s, "home", "home.dodo.test", "corp.test")
	storetest.Update(t, s.Store, func(tx *store.Tx) {
		store.Users.Put(tx, "ana", store.User{Name: "ana"})
		store.Keys.Put(tx, "key", store.SSHKey{Fingerprint: "key", User: "ana"})
		store.Grants.Put(tx, "home/ana", store.Read)
	})
	rights := authz.Service{Store: s.Store, Audit: audit.NewLog(t.Context(), s.Store)}
	ana, err := rights.As(authz.Caller{Key: "key"})
	expect.Must(t, err)
	for zone, want := range map[Zone][]string{
		{Env: "home"}:                       {"home.dodo.test", "corp.test"},
		{Env: "home", Domain: "CORP.test."}: {"corp.test"},
	} {
		_, list, err := s.FindZone(ana, zone, store.Read)
		expect.Must(t, err)
		if got := zone.Chosen(list); !slices.Equal(got, want) {
			t.Errorf("%+v means %v", zone, got)
		}
	}
	_, _, err = s.FindZone(ana, Zone{Env: "home", Domain: "dodo.test"}, store.Read)
	expect.Refused(t, err, errs.NotFound, `home has no domain "dodo.test"; it has home.dodo.test, corp.test`)
	_, _, err = s.FindZone(ana, Zone{Env: "home"}, store.Write)
	expect.Refused(t, err, errs.Denied, "this needs write access")
	_, _, err = s.FindZone(ana, Zone{}, store.Read)
	expect.Refused(t, err, errs.Denied, "only a server admin")
}
