package certificates

import (
	"slices"
	"testing"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

// withWebsites gives the fixture a public CA, a domain that its DNS host points here, and an app with some hosts.
func (f fixture) withWebsites(hosts ...string) {
	f.Directory, f.Domains.World.Resolver = "a public CA", "192.0.2.53:53"
	storetest.Update(f.t, f.Store, func(tx *store.Tx) {
		store.Pointed.Put(tx, domain, true)
		app := store.App{Name: "shop"}
		for _, host := range hosts {
			app.Applied.URLs = append(app.Applied.URLs, "https://"+host)
			store.Hosts.Put(tx, store.Key("home", host), store.Host{Name: host, Reach: store.ReachHTTP})
		}
		store.Apps.Put(tx, "home/shop", app)
	})
}

// trust gives a subject a certificate that is due at a time.
func (f fixture) trust(subject certs.Subject, renewAt time.Time) {
	pair, err := certs.SelfSigned(subject.Name)
	expect.Must(f.t, err)
	storetest.Update(f.t, f.Store, func(tx *store.Tx) {
		_, err := certs.SaveTrusted(tx, subject, pair)
		expect.Must(f.t, err)
		store.Orders.Put(tx, subject.Key(), store.Order{Directory: f.Directory, RenewAt: renewAt})
	})
}

func TestNoTwoCertificatesAtTheIngressShareAName(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.withWebsites(domain, "a.b."+domain, "unproved.test")
	f.trust(certs.ForHost(home, domain), time.Now())
	d, err := f.planIssued(home)
	expect.Must(t, err)
	var names []string
	for _, cert := range slices.Concat(d.Domains, d.Hosts) {
		leaf, err := certs.Pair{Chain: cert.Chain, Key: cert.Key}.Leaf()
		expect.Must(t, err)
		names = append(names, leaf.DNSNames...)
	}
	expect.Equal(t, "the names", names, []string{"*." + domain, "a.b." + domain, domain})
	expect.Equal(t, "the challenges", d.Challenges, []string{"a.b." + domain, domain, "portal." + domain})

	// A trusted wildcard stays, for the names that have no certificate of their own yet.
	f.trust(certs.ForDomain(domain), time.Now())
	d, err = f.planIssued(home)
	expect.Must(t, err)
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		wildcard, _ := certs.Trusted(tx, certs.ForDomain(domain))
		expect.Equal(t, "the domain's certificate", d.Domains[0].Chain, wildcard.Chain)
	})
}

func TestANameGetsItsOwnCertificateOnlyOnceTheWildcardIsDue(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.withWebsites("shop." + domain)
	orderable := func() (names []string) {
		storetest.Update(t, f.Store, func(tx *store.Tx) {
			for _, o := range f.orderables(tx) {
				names = append(names, o.subject.Name)
			}
		})
		return names
	}
	f.trust(certs.ForDomain(domain), time.Now().Add(time.Hour))
	expect.Equal(t, "while it serves", orderable(), nil)
	f.trust(certs.ForDomain(domain), time.Now())
	expect.Equal(t, "once it is due", orderable(), []string{"shop." + domain})
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Delegated.Put(tx, domain, true) })
	expect.Equal(t, "once it can be renewed", orderable(), []string{domain})
}

func TestAProxyThatKeepsDodoOutDoesNotKeepTheCAOutForEver(t *testing.T) {
	host := store.Host{Reach: store.ReachProxy, Since: time.Now()}
	expect.Equal(t, "at first", mayOrder(host), false)
	host.Since = host.Since.Add(-proxyGrace - time.Second)
	expect.Equal(t, "after an hour", mayOrder(host), true)
	host.Reach = ""
	expect.Equal(t, "with another fault", mayOrder(host), false)
}

func TestOneEnvironmentsManyNamesDoNotKeepAnothersWaiting(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Directory = "a public CA"
	other := store.Env{ID: "id2"}
	want := []certs.Subject{
		certs.ForHost(home, "a.x.test"), certs.ForHost(other, "z.x.test"), certs.ForHost(home, "b.x.test"),
	}
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		for minute, i := range []int{0, 2, 1} {
			queued := time.Now().Add(time.Duration(minute) * time.Minute)
			store.Orders.Put(tx, want[i].Key(), store.Order{Queued: queued})
		}
		expect.Equal(t, "the line", f.lineOf(tx, "x.test").waiting, want)
	})
}
