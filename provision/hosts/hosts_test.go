package hosts_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"dodo/apps/builtin/dns/lookup"
	"dodo/apps/builtin/dns/lookup/lookuptest"
	"dodo/provision"
	"dodo/provision/dnsrecords"
	"dodo/provision/domains"
	"dodo/provision/hosts"
	pt "dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// world is a server with the environments home and rival, and the resolver that it asks.
type world struct {
	*pt.Server
	t   *testing.T
	dns *lookuptest.Resolver
}

func start(t *testing.T) world {
	t.Helper()
	t.Parallel()
	resolver := lookuptest.Start(t)
	s := pt.StartHome(t, func(c *provision.Config) { c.Resolver = lookup.Resolver(resolver.Address) })
	s.CreateEnv("rival")
	return world{s, t, resolver}
}

// ask gives an environment's app some websites, each a host.
func (w world) ask(env string, names ...string) error {
	file := "source: hello\nwebsites:\n"
	for _, name := range names {
		file += fmt.Sprintf("- host: %q\n", name)
	}
	job, err := w.Change(w.Admin, env, pt.Files{"apps/shop.yaml": file})
	if err == nil {
		w.Done(job, nil)
	}
	return err
}

func (w world) check(env, name string) hosts.Status {
	w.t.Helper()
	list, err := w.Hosts.Check(w.t.Context(), w.Env(env), name)
	expect.Must(w.t, err)
	return list[0]
}

func TestOnlyARecordThatNamesTheEnvironmentIsProof(t *testing.T) {
	w := start(t)
	cases := map[string]struct {
		records []string
		proved  bool
		problem string
	}{
		"none.c.test":    {nil, false, ""},
		"alias.c.test":   {[]string{"alias.c.test. CNAME Shop.Home.dodo.test."}, true, ""},
		"chain.c.test":   {[]string{"chain.c.test. CNAME cdn.test.", "cdn.test. CNAME shop.home.dodo.test."}, true, ""},
		"address.c.test": {[]string{"address.c.test. A 127.0.0.1"}, false, "which is no proof"},
		"base.c.test":    {[]string{"base.c.test. CNAME free.dodo.test."}, false, "a name that only home can have"},
		"away.c.test":    {[]string{"away.c.test. CNAME old.test."}, false, "old.test. leads to no name of home"},
		"dot.c.test":     {[]string{"dot.c.test. CNAME shop.home.dodo.test.c.test."}, false, "end that with a dot"},
		"token.c.test":   {[]string{`_dodo.token.c.test. TXT "dodo-verify=0"`}, false, `has "dodo-verify=0", and must`},
		"passed.c.test": {
			[]string{"passed.c.test. CNAME x.rival.dodo.test.", "x.rival.dodo.test. CNAME shop.home.dodo.test."},
			false, "x.rival.dodo.test. is no proof",
		},
		"*.wild.test": {[]string{"*.wild.test. CNAME shop.home.dodo.test."}, true, ""},
		"wild.test":   {nil, false, ""},
		"*.one.test":  {[]string{"dodo-check.one.test. CNAME shop.home.dodo.test."}, false, ""},
	}
	expect.Must(t, w.ask("home", slices.Collect(maps.Keys(cases))...))
	// The wildcard's alias leads the question for the token of the name above it into the tenant's own zone.
	_, token, _ := strings.Cut(w.check("home", "wild.test").Records[1], " ")
	records := []string{"shop.home.dodo.test. A 127.0.0.1", "shop.home.dodo.test. " + token}
	for _, c := range cases {
		records = append(records, c.records...)
	}
	w.dns.Set(records...)
	for name, c := range cases {
		got := w.check("home", name)
		if (got.State != hosts.Unproved) != c.proved || !strings.Contains(got.Problem, c.problem) {
			t.Errorf("%s is %+v", name, got)
		}
	}
}

func TestAProvedNameIsHeldUntilItsHolderGivesItUp(t *testing.T) {
	w := start(t)
	expect.Must(t, w.ask("home", "c.test"))
	expect.Must(t, w.ask("rival", "c.test"))
	ours, theirs := w.check("home", "c.test").Records, w.check("rival", "c.test").Records
	w.dns.Set(ours...)
	expect.Eventually(t, "the name is live with no command", func() bool {
		list, err := w.Hosts.Describe(w.Env("home"), "c.test")
		return err == nil && list[0].State == hosts.Live
	})

	w.dns.Set(theirs...)
	w.Restart()
	held := w.check("rival", "c.test")
	expect.Contains(t, held.Problem, "belongs to another environment")
	expect.Equal(t, "the records that would help", held.Records, nil)
	expect.Must(t, w.ask("rival", "c.test", "more.rival.dodo.test"))

	expect.Must(t, w.ask("home", "shop.home.dodo.test"))
	expect.Eventually(t, "it has passed on", func() bool { return w.check("rival", "c.test").State == hosts.Live })
	expect.Refused(t, w.ask("home", "c.test"), errs.Exists, "c.test belongs to another environment")
	expect.Refused(t, w.ask("home", "*.test"), errs.Invalid, "not a whole host name")
	expect.Refused(t, w.ask("home", "*.dodo.test"), errs.Invalid, "inside one that this server holds")
}

func TestAnEnvironmentHasOnlySoManyNames(t *testing.T) {
	w := start(t)
	var names []string
	for i := range domains.MaxHosts + 1 {
		names = append(names, fmt.Sprintf("n%d.c.test", i))
	}
	expect.Refused(t, w.ask("home", names...), errs.Limit, "would have 501 host names")
}

func TestADomainsWayFollowsItsRecords(t *testing.T) {
	w := start(t)
	check := func() dnsrecords.Check {
		list, err := w.DNS.Check(t.Context(), w.Admin, domains.Zone{Env: "home"})
		expect.Must(t, err)
		return list[0]
	}
	got := check()
	expect.Equal(t, "the way", got.Way, domains.NotConnected)
	expect.Equal(t, "the records", got.AddressRecords, []string{"dodo.test. A 127.0.0.1", "*.dodo.test. A 127.0.0.1"})

	w.dns.Set("*.dodo.test. A 127.0.0.1")
	got = check()
	expect.Equal(t, "the way", got.Way, domains.ByRecords)
	expect.Contains(t, got.Problems[0], "a record at or below home.dodo.test hides *.dodo.test",
		"add: *.home.dodo.test. A 127.0.0.1")

	w.dns.Set("*.dodo.test. A 127.0.0.1", "*.home.dodo.test. A 127.0.0.1", "*.home.dodo.test. AAAA 2001:db8::1")
	expect.Equal(t, "the problems", check().Problems,
		[]string{"not dodo's address; change or remove it: *.home.dodo.test. AAAA 2001:db8::1"})
}

func TestACNAMEIntoADomainThatWasAnotherUsersIsNoProof(t *testing.T) {
	w := start(t)
	rival := w.Env("rival")
	w.Update(func(tx *store.Tx) {
		hosts.RecordFormerOwner(tx, store.Env{Owner: "gone"}, []string{"home.dodo.test"})
		hosts.RecordFormerOwner(tx, rival, []string{"rival.dodo.test"})
	})
	w.dns.Set("*.c.test. CNAME shop.home.dodo.test.", "same.test. CNAME shop.rival.dodo.test.")
	expect.Must(t, w.ask("home", "login.c.test"))
	expect.Must(t, w.ask("rival", "same.test"))
	expect.Contains(t, w.check("home", "login.c.test").Problem, "may be meant for an earlier environment")
	expect.Equal(t, "the same owner's is unproved", w.check("rival", "same.test").State == hosts.Unproved, false)
}

func TestARecordThatTakesAWebsitesNameIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	s.Done(s.Change(s.Admin, "home", pt.Files{
		"apps/shop.yaml": "source: hello\nwebsites: [{subdomain: a}, {subdomain: b}, {subdomain: c}, {subdomain: d}]",
		"dns.zone":       "a A 192.0.2.5\nb CNAME cdn.test.\nc A 127.0.0.1\nd CNAME c\nnas A 192.0.2.6\n",
	}))
	list, err := s.Hosts.Describe(s.Env("home"))
	expect.Must(t, err)
	if len(list) != 2 {
		t.Fatalf("the names are %+v", list)
	}
	expect.Contains(t, list[0].Warning, "a.home.dodo.test. A 192.0.2.5 leads its visitors elsewhere")
	expect.Contains(t, list[1].Warning, "b.home.dodo.test. CNAME cdn.test. leads")
}
