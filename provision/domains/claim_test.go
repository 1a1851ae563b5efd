package domains

import (
	"strings"
	"testing"

	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func checkFree(s *Service, domain string, forAdmin bool) error {
	return s.Store.View(func(tx *store.Tx) error { return s.CheckFree(tx, domain, "new", forAdmin) })
}

func TestADomainOverlapsNoOther(t *testing.T) {
	t.Parallel()
	s := newService(t)
	addEnv(t, s, "hidden", "home.dodo.test", "a.b.corp.test")
	setRecord(t, s, baseRecords, "mail.office.dodo.test")
	for _, c := range []struct {
		domain string
		code   errs.Code
		reason string
	}{
		{"shop.dodo.test", "", ""},
		{"myhome.dodo.test", "", ""},
		{"hom.dodo.test", "", ""},
		{"c.b.corp.test", "", ""},
		{"portal.corp.test", "", ""},
		{"mydodo.test", "", ""},
		{"home.dodo.test", errs.Exists, "is taken"},
		{"a.b.corp.test", errs.Exists, "is taken"},
		{"x.y.home.dodo.test", errs.Conflict, "is inside one that is taken"},
		{"b.corp.test", errs.Conflict, "is above one that is taken"},
		{"corp.test", errs.Conflict, "is above one that is taken"},
		{"dodo.test", errs.Conflict, "would hold this server's base domain"},
		{"test", errs.Conflict, "would hold this server's base domain"},
		{"ns1.dodo.test", errs.Invalid, "is reserved for dodo itself"},
		{"x.p.dodo.test", errs.Invalid, "is reserved for dodo itself"},
		{"mail.office.dodo.test", errs.Exists, "is taken"},
		{"office.dodo.test", errs.Exists, "is taken"},
		{"x.mail.office.dodo.test", errs.Exists, "is taken"},
	} {
		err := checkFree(s, c.domain, false)
		expect.Refused(t, err, c.code, "the domain "+c.domain+" "+c.reason)
		if err != nil && strings.Contains(err.Error(), "hidden") {
			t.Errorf("the refusal names the holder: %v", err)
		}
	}
}

func TestAnAdminsEnvironmentMayHoldTheBaseDomain(t *testing.T) {
	t.Parallel()
	s := newService(t)
	addEnv(t, s, "home", "home.dodo.test")
	setRecord(t, s, baseRecords, "dodo.test")
	expect.Refused(t, checkFree(s, s.Base, true), errs.Conflict, "has records of its own")
	storetest.Update(t, s.Store, func(tx *store.Tx) { store.Records.Delete(tx, baseRecords) })
	expect.Must(t, checkFree(s, s.Base, true))

	addEnv(t, s, "main", s.Base)
	setRecord(t, s, "main", "dodo.test")
	blog := store.App{Applied: store.Revision{URLs: []string{"https://blog.dodo.test"}}}
	storetest.Update(t, s.Store, func(tx *store.Tx) { store.Apps.Put(tx, "main/blog", blog) })
	expect.Must(t, checkFree(s, "shop.dodo.test", false))
	expect.Refused(t, checkFree(s, "blog.dodo.test", false), errs.Exists, "is taken")
	expect.Refused(t, checkFree(s, s.Base, true), errs.Exists, "is taken")
}

func TestADomainOutsideTheBaseNeedsConsent(t *testing.T) {
	s := Service{Base: "dodo.test"}
	ana := store.User{Name: "ana", Allowance: store.Allowance{Domains: []string{"ana.test"}}}
	for _, domain := range []string{"x.dodo.test", "ana.test", "x.y.ana.test"} {
		expect.Must(t, s.CheckAllowed(ana, domain))
	}
	for _, domain := range []string{"banana.test", "mydodo.test", "dodo.test"} {
		expect.Must(t, s.CheckAllowed(store.User{Admin: true}, domain))
		err := s.CheckAllowed(ana, domain)
		expect.Refused(t, err, errs.Denied, "needs a server admin's consent")
		if hint := errs.HintOf(err); hint != "ssh dodo user set ana --domain ana.test --domain "+domain {
			t.Errorf("the hint is %q", hint)
		}
	}
}

func TestTheBaseDomainStaysWhileItIsInUse(t *testing.T) {
	t.Parallel()
	s := newService(t)
	moveTo := func(base string) error { return s.Store.Update((&Service{Base: base}).RecordBase) }
	addEnv(t, s, "corp", "corp.test")
	expect.Refused(t, moveTo("x.corp.test"), errs.Conflict, "while the environment corp has corp.test")
	expect.Must(t, moveTo("new.test"))

	setRecord(t, s, baseRecords, "new.test")
	expect.Refused(t, moveTo("other.test"),
		errs.Conflict, "while it has records; start with --base-domain new.test")
	addEnv(t, s, "home", "home.new.test")
	expect.Refused(t, moveTo("other.test"), errs.Conflict, "while the environment home has home.new.test")
	expect.Must(t, moveTo("new.test"))
}
