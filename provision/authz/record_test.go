package authz

import (
	"errors"
	"strings"
	"testing"
	"time"

	"dodo/provision/target"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestACommandGetsOneEntry(t *testing.T) {
	t.Parallel()
	failure := errors.New("it went wrong")
	for name, c := range map[string]struct {
		outcome       error
		job           string
		result, cause string
	}{
		"a change":             {nil, "", "done", ""},
		"a change with a job":  {nil, "7", "started", ""},
		"one that rolled back": {failure, "7", "refused", "it went wrong"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			actor := f.as("writer")
			actor.Describe("app install", "home")
			err := actor.UpdateEnv("home", store.Write, func(*store.Tx, store.Env) error {
				actor.DescribeMore("web")
				actor.Started(c.job)
				return c.outcome
			})
			if !errors.Is(err, c.outcome) {
				t.Fatal(err)
			}
			// A command can still fail after its change, and more than one layer may report that.
			actor.Refused(failure)
			actor.Refused(failure)

			got := f.entries()
			if len(got) != 1 {
				t.Fatalf("the log has %+v", got)
			}
			want := store.AuditEntry{
				Time: got[0].Time, User: "writer", Key: "writer", From: "192.0.2.1", Action: "app install home web",
				Env: "home", EnvID: home.ID, Result: c.result, Error: c.cause,
			}
			if c.outcome == nil {
				want.Job = c.job
			}
			if got[0] != want {
				t.Errorf("got %+v, want %+v", got[0], want)
			}
		})
	}
}

func TestAKeyThatIsGoneChangesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	actor := f.as("root")
	f.revoke(remove(store.Keys, "root"))
	err := actor.Update(func(*store.Tx) error {
		t.Error("the change was made")
		return nil
	})
	expect.Refused(t, err, errs.Denied, "your access has been removed")
	expect.Refused(t, actor.NeedAdmin(), errs.Denied, "only a server admin")
}

func TestSomeoneWithNoAccountIsRecordedByTheirKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, err := f.As(Caller{Key: "other", From: "192.0.2.9", Action: "whoami"})
	got := f.entries()
	if err == nil || len(got) != 1 || got[0].User != "" || got[0].Key != "other" || got[0].Error != err.Error() {
		t.Errorf("after %v, the log has %+v", err, got)
	}
}

// withHistory gives a fixture five entries, whose actions are a to e.
func withHistory(t *testing.T) fixture {
	f := newFixture(t)
	for i, entry := range []struct {
		user string
		env  target.EnvRef
	}{
		{"root", target.EnvRef{Env: "home", ID: "earlier"}},
		{"writer", target.RefTo(home)},
		{"root", target.RefTo(shop)},
		{"outsider", target.RefTo(home)},
		{"writer", target.EnvRef{}},
	} {
		actor := f.as(entry.user)
		actor.Describe("abcde"[i : i+1])
		actor.About(entry.env)
		expect.Must(t, actor.Record())
	}
	return f
}

func (f fixture) wantActions(key string, filter AuditFilter, want string) {
	f.t.Helper()
	list, err := f.AuditLog(f.as(key), filter)
	expect.Must(f.t, err)
	var got strings.Builder
	for _, entry := range list {
		got.WriteString(entry.Action + entry.EnvID) // an ID would tell that the environment exists
	}
	if got.String() != want {
		f.t.Errorf("with %+v, %s sees %q, want %q", filter, key, got.String(), want)
	}
}

func TestUsersSeeTheirOwnEntriesAndThoseOfWhatTheyAdminister(t *testing.T) {
	t.Parallel()
	f, all := withHistory(t), AuditFilter{Limit: 100}
	for key, want := range map[string]string{
		"root": "abcde", "owner": "bd", "writer": "be", "reader": "", "outsider": "d",
	} {
		f.wantActions(key, all, want)
	}
	_, err := f.AuditLog(f.as("writer"), AuditFilter{Env: "home", Limit: 100})
	expect.Refused(t, err, errs.Denied, "this needs admin access to home")
	_, err = f.AuditLog(f.as("owner"), AuditFilter{Env: "shop", Limit: 100})
	expect.Refused(t, err, errs.NotFound, `there is no environment "shop"`)

	storetest.Update(t, f.Store, func(tx *store.Tx) {
		store.Users.Put(tx, "writer", store.User{Name: "writer", Created: time.Now()})
		store.Envs.Delete(tx, "shop")
	})
	f.wantActions("writer", all, "") // those were a namesake's
	f.wantActions("root", AuditFilter{Env: "shop", Limit: 100}, "c")
}

func TestAFilterKeepsTheLatestEntriesThatMatch(t *testing.T) {
	t.Parallel()
	f := withHistory(t)
	entries := f.entries()
	f.wantActions("root", AuditFilter{Limit: 2}, "de")
	f.wantActions("root", AuditFilter{Env: "home", Limit: 2}, "bd")
	f.wantActions("root", AuditFilter{User: "root", Limit: 100}, "ac")
	f.wantActions("root", AuditFilter{Since: entries[1].Time, Until: entries[3].Time, Limit: 100}, "bc")
}
