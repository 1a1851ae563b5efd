package envs_test

import (
	"fmt"
	"slices"
	"testing"

	"dodo/provision/envs"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func granting(granted envs.Granted) envs.Settings { return envs.Settings{Granted: granted} }

func adding(domains ...string) envs.Settings { return envs.Settings{AddDomains: domains} }

func TestARefusedSettingChangesNothing(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	before := s.CreateEnv("home")
	s.CreateEnv("shop")
	s.NewUserIn("home", "ana", store.Admin)
	s.NewUserIn("home", "will", store.Write)
	var ten []string
	for i := range 10 {
		ten = append(ten, fmt.Sprintf("d%d.test", i))
	}
	for _, c := range []struct {
		user   string
		req    envs.Settings
		code   errs.Code
		reason string
	}{
		{"will", envs.Settings{Repair: new("paused")}, errs.Denied, "this needs admin access to home"},
		{"ana", envs.Settings{Repair: new("never")}, errs.Invalid, "paused"},
		{"ana", granting(envs.Granted{Owner: new("ana")}), errs.Denied, "only a server admin"},
		{"ana", granting(envs.Granted{Quota: store.Quota{CPU: "64"}}), errs.Denied, "only a server admin"},
		{"ana", granting(envs.Granted{Sources: &[]string{"charts.test"}}), errs.Denied, "only a server admin"},
		{"admin", granting(envs.Granted{Owner: new("nobody")}), errs.NotFound, `there is no user "nobody"`},
		{"admin", granting(envs.Granted{Quota: store.Quota{CPU: "lots"}}), errs.Invalid, "lots"},
		{"admin", granting(envs.Granted{Sources: &[]string{"charts.test/a"}}), errs.Invalid, "is not a source"},
		{"ana", adding("free.dodo.test", "corp.test"), errs.Denied, "needs a server admin's consent"},
		{"ana", adding("free.dodo.test", "shop.dodo.test"), errs.Exists, "shop.dodo.test is taken"},
		{"admin", adding("corp.test", "a.corp.test"), errs.Conflict, "one may not lie inside the other"},
		{"admin", adding(ten...), errs.Limit, "10 domains at most"},
	} {
		_, err := s.Envs.Set(t.Context(), s.As(c.user), "home", c.req)
		expect.Refused(t, err, c.code, c.reason)
	}
	if after := s.Env("home"); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Errorf("it was %+v, and is %+v", before, after)
	}
}

func TestASettingStaysUntilItIsGivenAgain(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	s.NewUser("ana")
	for _, req := range []envs.Settings{
		{Email: new("ana@home.test"), Repair: new("paused")},
		granting(envs.Granted{Quota: store.Quota{CPU: "3"}, Sources: &[]string{"charts.test:8443", ""}}),
		granting(envs.Granted{Quota: store.Quota{Pods: "7"}, Owner: new("ana")}),
		adding("Corp.test", "corp.test", "home.dodo.test"),
	} {
		job, err := s.Envs.Set(t.Context(), s.Admin, "home", req)
		expect.Must(t, err)
		if job.ID != "" {
			s.Done(job, nil)
		}
	}
	got, err := s.Envs.Status(t.Context(), s.As("ana"), "home")
	if err != nil || got.Owner != "ana" || !got.RepairPaused || got.Quota.CPU != "3" || got.Quota.Pods != "7" ||
		!slices.Equal(got.Sources, []string{"charts.test:8443"}) ||
		!slices.Equal(got.Domains, []string{"home.dodo.test", "corp.test"}) {
		t.Errorf("got %+v, %v", got, err)
	}
	expect.Contains(t, s.File("home", "env.yaml"), "email: ana@home.test", "# Who to contact")
	if list, err := s.Certificates.List(s.Admin, "home"); len(list) != 2 {
		t.Errorf("the certificates are %+v, %v", list, err)
	}
	_, err = s.Envs.Create(t.Context(), s.Admin, envs.Create{Domain: "corp.test"})
	expect.Refused(t, err, errs.Exists, "corp.test is taken")
}
