package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dodo/provision/target"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// wantVisible checks that a user finds some of the jobs, and that the others read like ones that do not exist.
func (f fixture) wantVisible(user string, all []string, visible ...string) {
	f.t.Helper()
	for _, id := range all {
		want := errs.NotFound
		if slices.Contains(visible, id) {
			want = ""
		}
		reason := fmt.Sprintf("there is no job %q; list yours with: ssh dodo job list", id)
		_, err := f.Get(f.as(user), id)
		expect.Refused(f.t, err, want, reason)
		_, err = f.Logs(f.as(user), id)
		expect.Refused(f.t, err, want, reason)
		_, err = f.Follow(f.t.Context(), f.as(user), id, func(Job) {})
		expect.Refused(f.t, err, want, reason)
	}
}

func (f fixture) wantList(user, env string, limit int, want ...string) {
	f.t.Helper()
	list, err := f.List(f.as(user), env, limit)
	expect.Must(f.t, err)
	var got []string
	for _, job := range list {
		got = append(got, job.ID)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("in %q, %s lists %v, want %v", env, user, got, want)
	}
}

func TestAJobIsSeenByThoseWithARoleInItsEnvironment(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// Having started a job is not enough, while its environment exists.
	inHome, inShop := f.run("outsider", home, crash()), f.run("root", shop, crash())
	inInfra := f.run("root", target.Fleet, crash())
	all := []string{inHome, inShop, inInfra, "99", "junk", ""}
	f.wantVisible("root", all, inHome, inShop, inInfra)
	f.wantVisible("owner", all, inHome)
	f.wantVisible("reader", all, inHome)
	f.wantVisible("outsider", all)

	f.wantList("root", "", 10, inInfra, inShop, inHome)
	f.wantList("root", "shop", 10, inShop)
	f.wantList("reader", "", 10, inHome)
	f.wantList("outsider", "", 10)
	_, err := f.List(f.as("reader"), "shop", 10)
	expect.Refused(t, err, errs.NotFound, `there is no environment "shop"`)

	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Grants.Put(tx, "shop/reader", store.Read) })
	f.wantList("reader", "", 10, inShop, inHome)
	f.wantList("reader", "", 1, inShop)
}

func TestAJobOfADeletedEnvironmentStaysWithItsAuthor(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	all := []string{f.run("writer", home, crash())}
	f.editHome(func(env *store.Env) { env.ID = "later" })
	f.wantVisible("writer", all, all...)
	f.wantVisible("root", all, all...)
	f.wantVisible("owner", all)
	f.wantList("owner", "home", 10)

	_, err := f.Retry(f.as("root"), all[0], 0)
	expect.Refused(t, err, errs.Conflict, "belongs to an environment that has been deleted")

	namesake := store.User{Name: "writer", Created: time.Now()}
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Users.Put(tx, "writer", namesake) })
	f.wantVisible("writer", all)
}

func TestReadersSeeNoLogsOfPods(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	failed, waiting := f.run("owner", home, crash()), f.run("owner", home, waitForever())
	for user, seesLogs := range map[string]bool{"reader": false, "writer": true, "root": true} {
		check := func(way string, shown any, err error) {
			t.Helper()
			expect.Must(t, err)
			got := fmt.Sprint(shown)
			if !strings.Contains(got, "web ") || strings.Contains(got, podLog) != seesLogs {
				t.Errorf("%s shows %s: %s", way, user, got)
			}
		}
		job, err := f.Get(f.as(user), failed)
		check("an error", job, err)
		job, err = f.Get(f.as(user), waiting)
		check("a note", job, err)
		list, err := f.List(f.as(user), "", 10)
		check("the list", list, err)
		lines, err := f.Logs(f.as(user), failed)
		check("the log", lines, err)
		job, err = f.Follow(t.Context(), f.as(user), failed, func(job Job) { check("progress", job, nil) })
		check("following", job, err)
	}
}

func TestAFollowerWhoMayNoLongerSeeLogsIsCutOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	id, actor := f.run("owner", home, waitForever()), f.as("writer")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	_, err := f.Follow(actor.Guard(ctx), actor, id, func(Job) {
		storetest.Update(t, f.Store, func(tx *store.Tx) {
			store.Grants.Put(tx, "home/writer", store.Read)
			f.authz.Revocations.RecheckAfter(tx)
		})
	})
	expect.Refused(t, err, errs.Denied, "your access has been removed")
}

func TestARefusalDoesNotTellAnOutsiderWhoseAJobIs(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	actor := f.as("outsider")
	_, err := f.Cancel(t.Context(), actor, f.run("owner", home, crash()))
	actor.Refused(err)
	if entry := f.lastEntry(); entry.User != "outsider" || entry.Env != "" {
		t.Errorf("their own entry is %+v", entry)
	}
}
