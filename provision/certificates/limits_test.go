package certificates

import (
	"strings"
	"testing"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// withLimit has a CA that gives so many new certificates a week.
func withLimit(t *testing.T, count int) fixture {
	t.Parallel()
	f := newFixture(t)
	f.Directory, f.Limit = refusingCA(t), certs.Limit{Count: count, Period: 7 * 24 * time.Hour}
	return f
}

func (f fixture) addEnv(name string) store.Env {
	f.t.Helper()
	env := store.Env{ID: name, Name: name, Domain: name + ".dodo.test", State: store.EnvReady, Created: time.Now()}
	expect.Must(f.t, f.Domains.Zones.GenerateKey(env.Domain))
	storetest.Update(f.t, f.Store, func(tx *store.Tx) {
		store.Envs.Put(tx, name, env)
		store.Domains.Put(tx, store.DomainKey(env.Domain), name)
	})
	return env
}

func (f fixture) spend(domain string, times int) {
	storetest.Update(f.t, f.Store, func(tx *store.Tx) {
		for range times {
			f.acme().RecordIssued(tx, certs.ForDomain(domain), false, time.Now())
		}
	})
}

func (f fixture) warnings(env store.Env) string {
	f.t.Helper()
	list, err := f.Warnings(env)
	expect.Must(f.t, err)
	return strings.Join(list, "\n")
}

func TestAWarningComesBeforeTheLimit(t *testing.T) {
	f := withLimit(t, 5)
	f.spend("deleted.dodo.test", 1)
	f.addEnv("a")
	expect.Equal(t, "with two to spare", f.warnings(home), "")
	expect.Contains(t, f.warnings(f.addEnv("b")), "5 certificates a week for new names under dodo.test", "has 1 left")
	expect.Contains(t, f.warnings(f.addEnv("c")), "has 0 left; one comes back every 2016 minutes")
	last := f.addEnv("d")
	expect.Contains(t, f.warnings(last), "d.dodo.test waits", "its turn is at about 2", "own CA serves")
	shortages, err := f.Shortages([]store.Env{home, last})
	expect.Must(t, err)
	expect.Equal(t, "shortages", len(shortages), 1)
	expect.Contains(t, shortages[0], "1 order must wait, the last until 2")
}

func TestOrdersTakeTheirTurnsAsTheyCame(t *testing.T) {
	f := withLimit(t, 1)
	first, second := f.addEnv("b"), f.addEnv("a")
	// home is older, but is not delegated yet, and so has not asked.
	expect.Must(t, f.awaitTurn(certs.ForDomain(first.Domain)))
	for _, waiter := range []string{second.Domain, domain, second.Domain} {
		if err := f.awaitTurn(certs.ForDomain(waiter)); !task.RunsAgain(err) {
			t.Fatalf("%s does not wait: %v", waiter, err)
		}
	}
	expect.Equal(t, "days to the third", time.Until(f.listed().TurnAt).Round(time.Hour).Hours()/24, 14)

	// An order that fails has cost nothing, and gives up its place.
	_ = f.recordFailure(certs.ForDomain(first.Domain), errs.Failed.Errorf("refused"))
	expect.Must(t, f.awaitTurn(certs.ForDomain(second.Domain)))
	expect.Equal(t, "days to the second", time.Until(f.listed().TurnAt).Round(time.Hour).Hours()/24, 7)
}

func TestAnEnvironmentThatIsMadeAnewIsHeldOnlyByItsOwnNames(t *testing.T) {
	f := withLimit(t, 1)
	f.spend(domain, 4)
	expect.Must(t, f.awaitTurn(certs.ForDomain(domain)))
	f.spend(domain, 1)
	if err := f.awaitTurn(certs.ForDomain(domain)); !task.RunsAgain(err) {
		t.Fatalf("the sixth does not wait: %v", err)
	}
	expect.Contains(t, f.warnings(home), "5 certificates a week for the same names")

	// A renewal that is due goes to the CA, which exempts it.
	due := store.Order{Directory: f.Directory}
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Orders.Put(tx, domain, due) })
	expect.Must(t, f.awaitTurn(certs.ForDomain(domain)))
}

func TestRenewingByHandLeavesTheLastCertificate(t *testing.T) {
	f := withLimit(t, 50)
	valid := store.Order{Directory: f.Directory, RenewAt: time.Now().UTC().Add(time.Hour)}
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Orders.Put(tx, domain, valid) })
	f.spend(domain, 4)
	_, err := f.Renew(f.as("owner"), "home", 0)
	expect.Refused(t, err, errs.Limit, domain+" is not renewed before 2", "keeps the last one")
	f.wantJobs()

	// Trying another of its domains again leaves this one alone, and says so.
	expect.Must(t, f.Domains.Zones.GenerateKey("more.test"))
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		store.Envs.Edit(tx, "home", func(env *store.Env) { env.More = []string{"more.test"} })
		store.Domains.Put(tx, store.DomainKey("more.test"), "home")
	})
	job, err := f.Renew(f.as("owner"), "home", 0)
	expect.Must(t, err)
	f.wantJobs(task.Failed)
	expect.Contains(t, job.Tasks[0].Note, "keeps the last one")
	expect.Equal(t, "its renewal is as it was", f.storedOrder().RenewAt.Equal(valid.RenewAt), true)
}
