package isolation

import (
	"reflect"
	"testing"

	"dodo/deploy/tenancy"
	"dodo/provision/domains"
	"dodo/store"
)

func TestOnlyTheHolderOfTheBaseDomainIsKeptOffOthersHosts(t *testing.T) {
	st, err := store.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = st.Close() }()
	main := store.Env{Name: "main", Domain: "dodo.test"}
	home := store.Env{Name: "home", Domain: "home.dodo.test", More: []string{"corp.test"}, Quota: store.Quota{CPU: "3"}}
	err = st.Update(func(tx *store.Tx) error {
		for _, env := range []store.Env{main, home} {
			for _, domain := range env.Domains() {
				store.Domains.Put(tx, store.DomainKey(domain), env.Name)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	s := Service{Store: st, Domains: &domains.Service{Store: st, Base: "dodo.test"}}
	for env, want := range map[*store.Env]tenancy.Policy{
		&main: {Domains: []string{"dodo.test"}, Portal: "portal.dodo.test", ForeignHosts: []string{"home.dodo.test"}},
		&home: {Domains: []string{"home.dodo.test", "corp.test"}, Portal: "portal.home.dodo.test", Quota: home.Quota},
	} {
		if got, err := PolicyOf(s.Domains, *env); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s has the policy %+v, %v", env.Name, got, err)
		}
	}
}

func TestTheStepIsSpelledAsInStoredJobs(t *testing.T) {
	step := BuildTask(store.Env{ID: "id1", Name: "home"})
	if step.Kind != "env.walls" || string(step.Args) != `{"env":"home","id":"id1"}` {
		t.Errorf("got %s with %s", step.Kind, step.Args)
	}
}
