package domains

import (
	"net/netip"
	"strings"
	"testing"

	"dodo/apps/builtin/dns"
	"dodo/store"
	"dodo/store/util/errs"
)

// newService serves dodo.test. All domains here are reserved ones, about which no name server is asked.
func newService(t *testing.T) *Service {
	t.Helper()
	st := openStore(t)
	zones, err := dns.Open(st, dns.Secondaries{})
	must(t, err)
	s := &Service{Store: st, Zones: zones, Base: "dodo.test", PublicIPs: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}
	must(t, st.Update(s.RecordBase))
	must(t, s.Start())
	return s
}

// addEnv gives an environment its domains, with their keys.
func addEnv(t *testing.T, s *Service, name string, domains ...string) store.Env {
	t.Helper()
	env := store.Env{
		ID: "id-" + name, Name: name, Domain: domains[0], More: domains[1:], State: store.EnvReady,
		Range: netip.MustParsePrefix("10.160.0.0/24"),
	}
	update(t, s.Store, func(tx *store.Tx) {
		store.Envs.Put(tx, name, env)
		for _, domain := range domains {
			store.Domains.Put(tx, store.DomainKey(domain), name)
		}
	})
	must(t, s.generateKeys(t.Context(), nil, env))
	return env
}

// setRecord gives a repository's zone file one TXT record.
func setRecord(t *testing.T, s *Service, repository, name string) {
	t.Helper()
	rr, err := dns.NewRecord(name+".", s.Base, "TXT", "hello", 0)
	must(t, err)
	update(t, s.Store, func(tx *store.Tx) { store.Records.Put(tx, repository, dns.Lines([]dns.Record{rr})) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) *store.Store {
	t.Helper()
	st, err := store.Open(t.TempDir(), "")
	must(t, err)
	t.Cleanup(func() { must(t, st.Close()) })
	return st
}

func update(t *testing.T, st *store.Store, change func(*store.Tx)) {
	t.Helper()
	must(t, st.Update(func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}

// wantRefusal checks an error's code and reason. With no code, it wants no error.
func wantRefusal(t *testing.T, err error, code errs.Code, reason string) {
	t.Helper()
	if code == "" && err == nil {
		return
	}
	if err == nil || errs.CodeOf(err) != code || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v (%s), want %q (%s)", err, errs.CodeOf(err), reason, code)
	}
}
