package certificates

import (
	"context"
	"testing"

	"dodo/apps/builtin/dns"
	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

const domain = "home.dodo.test"

var home = store.Env{ID: "id1", Name: "home", Domain: domain, State: store.EnvReady, Revision: "abc"}

// fixture has the environment home, on no cluster, with a certificate of its own CA. Its users are owner and writer.
type fixture struct {
	*Service
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	st := storetest.Open(t)
	zones, err := dns.Open(st, dns.Secondaries{})
	expect.Must(t, err)
	expect.Must(t, zones.GenerateKey(domain))
	storetest.Update(t, st, func(tx *store.Tx) {
		store.Envs.Put(tx, "home", home)
		store.Domains.Put(tx, store.DomainKey(domain), "home")
		for name, role := range map[string]store.Role{"owner": store.Admin, "writer": store.Write} {
			store.Users.Put(tx, name, store.User{Name: name})
			store.Keys.Put(tx, name, store.SSHKey{Fingerprint: name, User: name})
			store.Grants.Put(tx, store.Key("home", name), role)
		}
	})
	engine := task.New(st, task.Options{})
	s := &Service{
		Store: st, Engine: engine, Jobs: &jobs.Service{Store: st, Engine: engine}, Clusters: new(clusters.Registry),
		Domains: &domains.Service{Store: st, Zones: zones, Base: "dodo.test"},
	}
	s.Register()
	expect.Must(t, engine.Start())
	t.Cleanup(func() { engine.Stop(context.Background()) })
	expect.Must(t, s.issue(t.Context(), nil, home))
	return fixture{s, t}
}

func (f fixture) as(user string) *authz.Actor {
	f.t.Helper()
	rights := authz.Service{Store: f.Store, Audit: audit.NewLog(f.t.Context(), f.Store)}
	actor, err := rights.As(authz.Caller{Key: user})
	expect.Must(f.t, err)
	return actor
}

// wantJobs checks how all jobs so far end, newest first.
func (f fixture) wantJobs(want ...task.State) {
	f.t.Helper()
	list, err := f.Engine.List("", 100)
	if err != nil || len(list) != len(want) {
		f.t.Fatalf("the jobs are %+v, %v", list, err)
	}
	for i, job := range list {
		job, err := f.Engine.Follow(f.t.Context(), job.ID, func(task.Job) bool { return true })
		if err != nil || job.State != want[i] {
			f.t.Fatalf("got %+v, %v", job, err)
		}
	}
}

func (f fixture) listed() Certificate {
	f.t.Helper()
	list, err := f.List(f.as("writer"), "home")
	expect.Must(f.t, err)
	return list[0]
}

func (f fixture) storedOrder() store.Order {
	f.t.Helper()
	order, _, err := store.Orders.Read(f.Store, domain)
	expect.Must(f.t, err)
	return order
}
