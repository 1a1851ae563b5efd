package jobs

import (
	"testing"
	"time"

	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestWhoCancelsAndRetries(t *testing.T) {
	t.Parallel()
	whole := []task.Claim{{Key: target.EnvClaim(home.Scope())}}
	for name, c := range map[string]struct {
		at               target.Target
		claims           []task.Claim
		allowed, refused string
		code             errs.Code
		reason           string
	}{
		"a change":       {home, home.Claims(), "writer", "reader", errs.Denied, "this needs write access to home"},
		"a deletion":     {home, whole, "owner", "writer", errs.Denied, "this needs admin access to home"},
		"another's":      {shop, nil, "root", "owner", errs.NotFound, "there is no job"},
		"infrastructure": {target.Fleet, nil, "root", "owner", errs.NotFound, "there is no job"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			id := f.run("root", c.at, waitForever().Claiming(c.claims...))
			_, err := f.Cancel(t.Context(), f.as(c.refused), id)
			expect.Refused(t, err, c.code, c.reason)
			job, err := f.Cancel(t.Context(), f.as(c.allowed), id)
			if err != nil || job.State != task.Canceled || job.Error != "canceled by "+c.allowed {
				t.Fatalf("canceling gave %+v, %v", job, err)
			}
			_, err = f.Retry(f.as(c.refused), id, 0)
			expect.Refused(t, err, c.code, c.reason)
			job, err = f.Retry(f.as(c.allowed), id, 0)
			if err != nil || job.State != task.Queued {
				t.Errorf("retrying gave %+v, %v", job, err)
			}
		})
	}
}

func TestARetryIsAuditedWithItsResult(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id := f.run("owner", home, crash())
	_, err := f.Retry(f.as("writer"), id, 0)
	expect.Must(t, err)
	_, err = f.Follow(t.Context(), f.as("writer"), id, func(Job) {})
	expect.Must(t, err)
	if entry := f.lastEntry(); entry.User != "writer" || entry.Env != "home" || entry.Result != "done" {
		t.Errorf("the entry is %+v", entry)
	}

	_, err = f.Retry(f.as("writer"), id, 0)
	expect.Refused(t, err, errs.Conflict, "job 1 is done, and only a failed or canceled job can be retried")
	_, err = f.Cancel(t.Context(), f.as("writer"), id)
	expect.Refused(t, err, errs.Conflict, "job 1 has already ended")
}

func TestARetryThatWouldUndoNewerWorkIsRefused(t *testing.T) {
	t.Parallel()
	f, claim := newFixture(t), target.RefToApp(home, "web").Claim()
	first, second := f.run("owner", home, crash(claim)), f.run("owner", home, crash(claim))
	_, err := f.Retry(f.as("owner"), first, 0)
	expect.Refused(t, err,
		errs.Conflict, "job 2 (Install) has overtaken it; see that one with: ssh dodo job status 2")

	// Whatever overtook an old one may have been pruned.
	err = f.Store.Update(func(tx *store.Tx) error {
		_, err := f.retry(tx, task.Job{ID: second, Created: time.Now().Add(-Life - time.Minute)}, 0)
		return err
	})
	expect.Refused(t, err, errs.Conflict, "as it is over 30 days old")
}

func TestOnlyItsDeletionIsRetriedInAnEnvironmentThatIsBeingDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	install, deletion := f.run("owner", home, crash()), f.run("owner", home, crash())
	f.editHome(func(env *store.Env) { env.State, env.Job = store.EnvDeleting, deletion })
	_, err := f.Retry(f.as("owner"), install, 0)
	expect.Refused(t, err, errs.Conflict, "home is being deleted")
	_, err = f.Retry(f.as("owner"), deletion, 0)
	expect.Must(t, err)
}

func TestRetryingItsCreationRevivesAFailedEnvironment(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id := f.run("owner", home, crash())
	f.editHome(func(env *store.Env) { env.State, env.Job = store.EnvFailed, id })
	_, err := f.Retry(f.as("owner"), id, 0)
	expect.Must(t, err)
	if env, _, err := store.Envs.Read(f.Store, "home"); env.State != store.EnvCreating {
		t.Errorf("it is %s, %v", env.State, err)
	}
}

func TestEachUserHasABacklogOfTheirOwn(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	failed, writer := f.run("writer", home, crash()), f.as("writer")
	storetest.Update(t, f.Store, func(tx *store.Tx) {
		for range maxBacklog - 1 {
			f.SubmitFor(tx, writer, Request{Target: home, Tasks: waitForever()})
		}
	})
	expect.Must(t, f.CheckBacklog(writer))
	last := f.run("writer", home, waitForever())
	expect.Refused(t, f.CheckBacklog(writer), errs.Limit, "you have reached the limit of 500 unfinished jobs")
	_, err := f.Retry(f.as("writer"), failed, 0)
	expect.Refused(t, err, errs.Limit, "limit of 500 unfinished jobs")
	expect.Must(t, f.CheckBacklog(f.as("owner")))

	_, err = f.Cancel(t.Context(), f.as("writer"), last)
	expect.Must(t, err)
	expect.Must(t, f.CheckBacklog(writer))
}

func TestAFormerAdminCannotControlTheirInfrastructureJob(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	waiting, failed := f.run("outsider", target.Fleet, waitForever()), f.run("outsider", target.Fleet, crash())
	_, err := f.Cancel(t.Context(), f.as("outsider"), waiting)
	expect.Refused(t, err, errs.Denied, "only a server admin may do that")
	_, err = f.Retry(f.as("outsider"), failed, 0)
	expect.Refused(t, err, errs.Denied, "only a server admin may do that")
}
