package domains

import (
	"net/netip"
	"testing"

	"dodo/apps/builtin/dns"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

// newService serves dodo.test. All domains here are reserved ones, about which no name server is asked.
func newService(t *testing.T) *Service {
	t.Helper()
	st := storetest.Open(t)
	zones, err := dns.Open(st, dns.Secondaries{})
	expect.Must(t, err)
	s := &Service{Store: st, Zones: zones, Base: "dodo.test", GivenIPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}
	expect.Must(t, st.Update(s.RecordBase))
	expect.Must(t, s.Start())
	return s
}

// addEnv gives an environment its domains, with their keys.
func addEnv(t *testing.T, s *Service, name string, domains ...string) store.Env {
	t.Helper()
	env := store.Env{
		ID: "id-" + name, Name: name, Domain: domains[0], More: domains[1:], State: store.EnvReady,
		Range: netip.MustParsePrefix("10.160.0.0/24"),
	}
	storetest.Update(t, s.Store, func(tx *store.Tx) {
		store.Envs.Put(tx, name, env)
		for _, domain := range domains {
			store.Domains.Put(tx, store.DomainKey(domain), name)
		}
	})
	expect.Must(t, s.generateKeys(t.Context(), nil, env))
	return env
}

// setRecord gives a repository's zone file one TXT record.
func setRecord(t *testing.T, s *Service, repository, name string) {
	t.Helper()
	rr, err := dns.NewRecord(name+".", s.Base, "TXT", "hello", 0)
	expect.Must(t, err)
	storetest.Update(t, s.Store, func(tx *store.Tx) { store.Records.Put(tx, repository, dns.Lines([]dns.Record{rr})) })
}
