package dnsrecords_test

import (
	"slices"
	"strings"
	"testing"

	"dodo/provision/dnsrecords"
	"dodo/provision/domains"
	"dodo/provision/envs"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var (
	inHome = dnsrecords.Request{Zone: domains.Zone{Env: "home"}}
	inBase = dnsrecords.Request{}
)

// record reads NAME [TYPE [VALUE]].
func record(line string) dnsrecords.Record {
	words := append(strings.SplitN(line, " ", 3), "", "")
	return dnsrecords.Record{Name: words[0], Type: words[1], Value: words[2]}
}

func add(t *testing.T, s *provisiontest.Server, req dnsrecords.Request, lines ...string) {
	t.Helper()
	for _, line := range lines {
		_, _, err := s.DNS.Add(t.Context(), s.Admin, req, record(line))
		expect.Must(t, err)
	}
}

// wantOwn checks the user's own records in a zone, by their values.
func wantOwn(t *testing.T, s *provisiontest.Server, req dnsrecords.Request, want ...string) {
	t.Helper()
	list, err := s.DNS.List(s.Admin, req.Zone)
	expect.Must(t, err)
	var got []string
	for _, r := range list {
		if r.Own {
			got = append(got, r.Value)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the zone has %q, want %q", got, want)
	}
}

func TestRecordsAreRemovedByValueByTypeOrByName(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	add(t, s, inHome, "www A 192.0.2.1", "www A 192.0.2.2", "www A 192.0.2.2", "www TXT hi", "nas A 192.0.2.3")
	expect.Contains(t, s.File("home", "dns.zone"), "; Your own records", "192.0.2.3")
	for _, step := range []struct {
		pattern string
		left    []string
	}{
		{"www A 192.0.2.1", []string{"192.0.2.2", `"hi"`, "192.0.2.3"}},
		{"www txt", []string{"192.0.2.2", "192.0.2.3"}},
		{"www.home.dodo.test", []string{"192.0.2.3"}},
	} {
		_, _, err := s.DNS.Remove(t.Context(), s.Admin, inHome, record(step.pattern))
		expect.Must(t, err)
		wantOwn(t, s, inHome, step.left...)
	}
	_, _, err := s.DNS.Remove(t.Context(), s.Admin, inHome, record("ns1"))
	expect.Refused(t, err, errs.NotFound, "ns1.home.dodo.test. has no such record of yours")
}

func TestAddingARecordAgainChangesItsTTL(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	add(t, s, inBase, "www A 192.0.2.1")
	slow := record("www A 192.0.2.1")
	slow.TTL = 7777
	_, _, err := s.DNS.Add(t.Context(), s.Admin, inBase, slow)
	expect.Must(t, err)
	wantOwn(t, s, inBase, "192.0.2.1")
	expect.Contains(t, s.File("infra", "dns.zone"), "7777")
}

func TestARefusedRecordMakesNoCommit(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	add(t, s, inHome, "www A 192.0.2.1")
	s.NewUserIn("home", "rita", store.Read)
	before := s.Main("home").Commit + s.Main("infra").Commit
	for _, c := range []struct {
		user   string
		req    dnsrecords.Request
		line   string
		code   errs.Code
		reason string
	}{
		{"rita", inHome, "nas A 192.0.2.2", errs.Denied, "this needs write access to home"},
		{"rita", inBase, "nas A 192.0.2.2", errs.Denied, "only a server admin"},
		{"admin", inHome, "nas A nowhere", errs.Invalid, "nowhere"},
		{"admin", inHome, "www CNAME other.test", errs.Invalid, "conflicts with any other record"},
		{"admin", inHome, "@ NS ns.other.test", errs.Invalid, "dodo makes the NS record"},
		{"admin", inBase, "www.home A 192.0.2.2", errs.Invalid, "belongs to another environment"},
	} {
		_, _, err := s.DNS.Add(t.Context(), s.As(c.user), c.req, record(c.line))
		expect.Refused(t, err, c.code, c.reason)
	}
	if s.Main("home").Commit+s.Main("infra").Commit != before {
		t.Error("main has moved")
	}
}

func TestAnImportSetsAsideWhatDodoMakes(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	add(t, s, inHome, "old A 192.0.2.1")
	req := dnsrecords.Import{Request: inHome, File: []byte("@ NS ns.other.test.\n@ A 192.0.2.2\nnas A 192.0.2.3\n")}
	_, done, err := s.DNS.Import(t.Context(), s.Admin, req)
	if err != nil || len(done.Added) != 2 || len(done.SetAside) != 1 || len(done.Diverted) != 1 {
		t.Errorf("got %+v, %v", done, err)
	}
	wantOwn(t, s, inHome, "192.0.2.1", "192.0.2.2", "192.0.2.3")

	req.Replace, req.File = true, []byte("; nothing\n")
	_, _, err = s.DNS.Import(t.Context(), s.Admin, req)
	expect.Refused(t, err, errs.Invalid, "it has no records")
	req.File = []byte("nas A 192.0.2.3\n")
	_, _, err = s.DNS.Import(t.Context(), s.Admin, req)
	expect.Must(t, err)
	wantOwn(t, s, inHome, "192.0.2.3")
}

func TestOnlyServerAdminsSeeTheDelegationsInTheBaseDomain(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	s.Done(s.Envs.Create(t.Context(), s.Admin, envs.Create{Name: "main", Domain: provisiontest.BaseDomain}))
	s.NewUserIn("main", "ana", store.Admin)
	ds, err := s.DNS.DS(s.Admin, inHome.Zone)
	expect.Must(t, err)
	isOfHome := func(r dnsrecords.Record) bool { return strings.HasSuffix(r.Name, ds.Domain+".") }
	for user, want := range map[string]bool{"admin": true, "ana": false} {
		list, err := s.DNS.List(s.As(user), domains.Zone{Env: "main"})
		if err != nil || slices.ContainsFunc(list, isOfHome) != want {
			t.Errorf("%s sees %v, %v", user, list, err)
		}
	}
}
