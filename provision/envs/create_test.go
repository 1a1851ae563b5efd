package envs_test

import (
	"net/netip"
	"slices"
	"testing"

	"dodo/provision/envs"
	"dodo/provision/jobs"
	"dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// reservations lists the names, domains, ranges and grants that are given out.
func reservations(s *provisiontest.Server) (keys []string) {
	s.View(func(tx *store.Tx) {
		keys = slices.Concat(store.Envs.Keys(tx, ""), store.Domains.Keys(tx, ""), store.Ranges.Keys(tx, ""),
			store.Grants.Keys(tx, ""))
	})
	return keys
}

// beginCreating starts a job that cannot make its first commit before unlock is called.
func beginCreating(t *testing.T, s *provisiontest.Server, name string) (unlock func()) {
	t.Helper()
	unlock, err := s.Repos.Get(name).Lock(t.Context())
	expect.Must(t, err)
	_, err = s.Envs.Create(t.Context(), s.Admin, envs.Create{Name: name})
	expect.Must(t, err)
	return unlock
}

func TestANewEnvironmentIsReadyForItsOwnerAlone(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	other := s.CreateEnv("other")
	job, err := s.Envs.Create(t.Context(), s.NewUser("ana"), envs.Create{Email: "ana@home.test"})
	if followed := s.Done(job, err); followed.Welcome != "" {
		t.Errorf("whoever follows the job gets the owner's link %s", followed.Welcome)
	}
	list, err := s.Envs.List(s.As("ana"))
	if err != nil || len(list) != 1 {
		t.Fatalf("ana has %+v, %v", list, err)
	}
	env := list[0]
	if env.State != store.EnvReady || env.Owner != "ana" || env.Domain != env.Name+".dodo.test" ||
		env.Revision != s.Main(env.Name).Commit || netip.MustParsePrefix(env.Range).Overlaps(other.Range) {
		t.Errorf("got %+v", env)
	}
	expect.Contains(t, job.Welcome, env.Portal+"/welcome/")
	expect.Contains(t, s.File(env.Name, "env.yaml"), "domain: "+env.Domain, "email: ana@home.test")
	expect.Contains(t, s.File(env.Name, "secrets/recipient.txt"), "age1")
	_, err = s.Envs.Status(t.Context(), s.As("ana"), "other")
	expect.Refused(t, err, errs.NotFound, `there is no environment "other"`)
}

func TestARefusedEnvironmentReservesNothing(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	unlock := beginCreating(t, s, "home")
	defer unlock()
	home := s.Env("home")
	s.NewUser("ana")
	before := reservations(s)
	for _, c := range []struct {
		user   string
		req    envs.Create
		code   errs.Code
		reason string
	}{
		{"ana", envs.Create{Name: "home", Domain: "free.dodo.test"}, errs.Exists, "the name home is taken"},
		{"ana", envs.Create{Name: "free", Domain: "HOME.dodo.test."}, errs.Exists, "home.dodo.test is taken"},
		{"ana", envs.Create{Name: "infra"}, errs.Invalid, "is reserved for dodo itself"},
		{"ana", envs.Create{Domain: "home"}, errs.Invalid, "is not a domain"},
		{"ana", envs.Create{Email: "ana"}, errs.Invalid, "is not an email address"},
		{"ana", envs.Create{Cluster: "edge"}, errs.NotFound, `there is no cluster "edge"`},
		{"ana", envs.Create{Domain: "corp.test"}, errs.Denied, "needs a server admin's consent"},
		{"ana", envs.Create{Owner: "admin"}, errs.Denied, "only a server admin may do that"},
		{"admin", envs.Create{Owner: "nobody"}, errs.NotFound, `there is no user "nobody"`},
		{"admin", envs.Create{Owner: "ana", Domain: "dodo.test"}, errs.Conflict, "would hold this server's base"},
	} {
		_, err := s.Envs.Create(t.Context(), s.As(c.user), c.req)
		expect.Refused(t, err, c.code, c.reason)
	}

	// A full backlog is found only after name, domain and range have been taken.
	s.Update(func(tx *store.Tx) {
		for range 500 {
			queued := task.Sequence("Wait").Claiming(task.Claim{Key: target.EnvClaim(home.ID), Shared: true})
			s.Jobs.Submit(tx, "ana", jobs.Request{Target: target.OfEnv(home), Tasks: queued})
		}
	})
	_, err := s.Envs.Create(t.Context(), s.As("ana"), envs.Create{Name: "free"})
	expect.Refused(t, err, errs.Limit, "unfinished jobs")

	if after := reservations(s); !slices.Equal(after, before) {
		t.Errorf("reserved are %v, and were %v", after, before)
	}
}

func TestAUserOwnsNoMoreThanTheirAllowance(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("shared")
	s.NewUserIn("shared", "ana", store.Admin) // that is not owning it
	s.Done(s.Envs.Create(t.Context(), s.As("ana"), envs.Create{Name: "one"}))
	_, err := s.Envs.Create(t.Context(), s.As("ana"), envs.Create{Name: "two"})
	expect.Refused(t, err, errs.Limit,
		"you may own 1 environment, and you own 1", "ssh dodo user set ana --envs 2")
	s.Done(s.Envs.Create(t.Context(), s.Admin, envs.Create{Name: "two", Owner: "ana"}))
}

func TestACanceledCreationHoldsTheEnvironmentUntilItIsRetried(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	unlock := beginCreating(t, s, "home")
	job := s.Wait(s.Jobs.Cancel(t.Context(), s.Admin, s.Env("home").Job))
	unlock()

	status, err := s.Envs.Status(t.Context(), s.Admin, "home")
	if err != nil || status.State != store.EnvFailed || len(status.Jobs) != 1 || status.Jobs[0].State != task.Canceled {
		t.Errorf("got %+v, %v", status, err)
	}
	_, err = s.Envs.Set(t.Context(), s.Admin, "home", envs.Settings{Repair: new("paused")})
	expect.Refused(t, err, errs.Conflict, "home was not fully created", "ssh dodo job retry "+job.ID)
	s.Done(s.Jobs.Retry(s.Admin, job.ID, 0))
	if state := s.Env("home").State; state != store.EnvReady {
		t.Errorf("after the retry it is %s", state)
	}
}
