package authz

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/expect"
)

func grant(key string, role store.Role) func(*store.Tx) {
	return func(tx *store.Tx) { store.Grants.Put(tx, key, role) }
}

func remove[T any](table store.Table[T], key string) func(*store.Tx) {
	return func(tx *store.Tx) { table.Delete(tx, key) }
}

func editHome(edit func(*store.Env)) func(*store.Tx) {
	return func(tx *store.Tx) { store.Envs.Edit(tx, "home", edit) }
}

func TestACommandEndsWhenItLosesARightThatItHasUsed(t *testing.T) {
	t.Parallel()
	inHome := func(need store.Role) func(*Actor) error {
		return func(a *Actor) error {
			_, err := a.Env("home", need)
			return err
		}
	}
	nothing := func(*Actor) error { return nil }
	pods := func(a *Actor) error {
		a.RelyOnPods(home)
		return nil
	}
	demoteRoot := func(tx *store.Tx) { store.Users.Put(tx, "root", store.User{Name: "root"}) }
	passKeyOn := func(tx *store.Tx) { store.Keys.Edit(tx, "reader", func(k *store.SSHKey) { k.User = "root" }) }
	deleting := editHome(func(env *store.Env) { env.State = store.EnvDeleting })
	replaced := editHome(func(env *store.Env) { env.ID = "id3" })
	released := func(tx *store.Tx) {
		store.Envs.Delete(tx, "home")
		store.Grants.DeleteAll(tx, "home/")
	}
	for name, c := range map[string]struct {
		key    string
		use    func(*Actor) error
		change func(*store.Tx)
		want   error
	}{
		"its key goes":            {"reader", nothing, remove(store.Keys, "reader"), ErrRevoked},
		"its key is another's":    {"reader", nothing, passKeyOn, ErrRevoked},
		"a deploy key goes":       {"deploy", inHome(store.Read), remove(store.Keys, "deploy"), ErrRevoked},
		"its grant goes":          {"reader", inHome(store.Read), remove(store.Grants, "home/reader"), ErrRevoked},
		"its role sinks too low":  {"writer", inHome(store.Write), grant("home/writer", store.Read), ErrRevoked},
		"its role still does":     {"writer", inHome(store.Read), grant("home/writer", store.Read), nil},
		"an unused grant goes":    {"writer", nothing, remove(store.Grants, "home/writer"), nil},
		"another's grant goes":    {"writer", inHome(store.Write), remove(store.Grants, "home/reader"), nil},
		"an admin is demoted":     {"root", (*Actor).NeedAdmin, demoteRoot, ErrRevoked},
		"and so loses a role":     {"root", inHome(store.Read), demoteRoot, ErrRevoked},
		"it follows the deletion": {"owner", inHome(store.Admin), released, nil},
		"its pods are deleted":    {"owner", pods, deleting, target.ErrEnvGone},
		"its pods are another's":  {"owner", pods, replaced, target.ErrEnvGone},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				actor := f.as(c.key)
				ctx := actor.Guard(t.Context())
				expect.Must(t, c.use(actor))
				wantCause(ctx, t, nil)
				f.revoke(c.change)
				wantCause(ctx, t, c.want)
			})
		})
	}
}

// wantCause checks why ctx has ended, if it has, once every check of rights is over.
func wantCause(ctx context.Context, t *testing.T, want error) {
	t.Helper()
	synctest.Wait()
	if got := context.Cause(ctx); !errors.Is(got, want) {
		t.Errorf("the context's cause is %v, want %v", got, want)
	}
}

func TestARightThatWentBeforeItWasReliedOnEndsTheCommand(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		actor := f.as("reader")
		ctx := actor.Guard(t.Context())
		f.revoke(remove(store.Grants, "home/reader"))
		wantCause(ctx, t, nil)
		actor.RelyOnRole(home, store.Read)
		wantCause(ctx, t, ErrRevoked)
	})
}

func TestAMembersRequestEndsWithTheirSession(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		actor := f.signIn(store.Member{Name: "ana", User: "owner"})
		ctx := actor.Guard(t.Context())
		wantCause(ctx, t, nil)
		f.revoke(remove(store.Sessions, home.Key("ana")))
		wantCause(ctx, t, ErrRevoked)
		if err := actor.Record(); !errors.Is(err, ErrRevoked) {
			t.Errorf("a change gave %v", err)
		}
	})
}

func TestWhileAsksAtOnceAndAfterEachCommittedChange(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f, asked := newFixture(t), make(chan struct{}, 10)
		ctx, cancel := context.WithCancel(t.Context())
		f.Revocations.While(ctx, func() error {
			asked <- struct{}{}
			return nil
		})
		wantAsked := func(times int) {
			t.Helper()
			synctest.Wait()
			if len(asked) != times {
				t.Errorf("it has asked %d times, want %d", len(asked), times)
			}
		}
		wantAsked(1)
		_ = f.Store.Update(func(tx *store.Tx) error {
			f.Revocations.RecheckAfter(tx)
			return errors.New("rolled back")
		})
		wantAsked(1)
		f.revoke(func(*store.Tx) {})
		wantAsked(2)
		cancel()
		wantAsked(2)
		for range f.Revocations.watchers.Range {
			t.Error("its watcher is left behind")
		}
	})
}
