package jobs

import (
	"context"
	"errors"
	"testing"

	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
	"dodo/store/util/text"
)

var (
	home = target.OfEnv(store.Env{ID: "id1", Name: "home", State: store.EnvReady})
	shop = target.OfEnv(store.Env{ID: "id2", Name: "shop", State: store.EnvReady})
)

const (
	// crashStep fails with a pod's log, and works when it is retried.
	crashStep task.Kind[struct{}] = "test.crash"
	waitStep  task.Kind[struct{}] = "test.wait"
	podLog                        = "token=abc"
)

func crash(claims ...task.Claim) *task.Task {
	return task.Sequence("Install", crashStep.Step("Start", struct{}{})).Claiming(claims...)
}

func waitForever() *task.Task { return waitStep.Step("Wait", struct{}{}) }

// fixture has the environments home and shop. The users owner, writer and reader have those roles in home, outsider
// has none, and root is a server admin.
type fixture struct {
	*Service
	t     *testing.T
	authz *authz.Service
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	st := storetest.Open(t)
	storetest.Update(t, st, func(tx *store.Tx) {
		store.Envs.Put(tx, "home", home.Record)
		store.Envs.Put(tx, "shop", shop.Record)
		for _, name := range []string{"root", "owner", "writer", "reader", "outsider"} {
			store.Users.Put(tx, name, store.User{Name: name, Admin: name == "root"})
			store.Keys.Put(tx, name, store.SSHKey{Fingerprint: name, User: name})
		}
		store.Grants.Put(tx, "home/owner", store.Admin)
		store.Grants.Put(tx, "home/writer", store.Write)
		store.Grants.Put(tx, "home/reader", store.Read)
	})
	engine := task.New(st, task.Options{})
	engine.OnEnd(audit.JobEnded)
	crashStep.Handle(engine, func(_ context.Context, run *task.Run, _ struct{}) error {
		if run.Retried {
			return nil
		}
		return errors.New("web crashed" + text.QuoteLog(podLog))
	})
	waitStep.Handle(engine, func(context.Context, *task.Run, struct{}) error {
		return task.Wait("web is starting"+text.QuoteLog(podLog), nil)
	})
	expect.Must(t, engine.Start())
	t.Cleanup(func() { engine.Stop(context.Background()) })
	rights := &authz.Service{Store: st, Audit: audit.NewLog(t.Context(), st), Revocations: new(authz.Revocations)}
	return fixture{&Service{Store: st, Engine: engine}, t, rights}
}

func (f fixture) as(user string) *authz.Actor {
	f.t.Helper()
	actor, err := f.authz.As(authz.Caller{Key: user})
	expect.Must(f.t, err)
	return actor
}

// run submits a job, and returns its ID once it has ended or waits.
func (f fixture) run(author string, at target.Target, tasks *task.Task) (id string) {
	f.t.Helper()
	storetest.Update(f.t, f.Store, func(tx *store.Tx) {
		id = f.Submit(tx, author, Request{Target: at, Tasks: tasks}).ID
	})
	_, err := f.Engine.Follow(f.t.Context(), id, func(job task.Job) bool { return job.State != task.Waiting })
	expect.Must(f.t, err)
	return id
}

func (f fixture) editHome(edit func(*store.Env)) {
	f.t.Helper()
	storetest.Update(f.t, f.Store, func(tx *store.Tx) { store.Envs.Edit(tx, "home", edit) })
}

func (f fixture) lastEntry() (entry store.AuditEntry) {
	f.t.Helper()
	list, err := f.authz.AuditLog(f.as("root"), authz.AuditFilter{Limit: 1})
	expect.Must(f.t, err)
	return list[0]
}
