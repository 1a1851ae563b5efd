package authz

import (
	"slices"
	"testing"

	"dodo/apps/builtin/auth"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var needs = []store.Role{store.Read, store.Write, store.Admin}

func TestWhoMeetsWhichNeed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const ok, denied, hidden errs.Code = "", errs.Denied, errs.NotFound
	for _, c := range []struct {
		key, env string
		// want is for each of needs.
		want   [3]errs.Code
		reason string
	}{
		{"root", "home", [3]errs.Code{ok, ok, ok}, ""},
		{"root", "gone", [3]errs.Code{hidden, hidden, hidden}, `there is no environment "gone"`},
		{"owner", "home", [3]errs.Code{ok, ok, ok}, ""},
		{"owner", "shop", [3]errs.Code{hidden, hidden, hidden}, `there is no environment "shop"`},
		{"writer", "home", [3]errs.Code{ok, ok, denied}, "ssh dodo access grant home writer admin"},
		{"reader", "home", [3]errs.Code{ok, denied, denied}, "access to home, and you have read"},
		{"outsider", "home", [3]errs.Code{hidden, hidden, hidden}, `there is no environment "home"`},
		{"deploy", "home", [3]errs.Code{ok, denied, denied}, "access to home, and you have read"},
		{"deploy", "shop", [3]errs.Code{hidden, hidden, hidden}, `there is no environment "shop"`},
	} {
		for i, need := range needs {
			t.Run(c.key+" needs "+string(need)+" in "+c.env, func(t *testing.T) {
				ran := false
				err := f.as(c.key).ViewEnv(c.env, need, func(_ *store.Tx, env store.Env) error {
					ran = env.Name == c.env
					return nil
				})
				expect.Refused(t, err, c.want[i], c.reason)
				if ran != (c.want[i] == ok) {
					t.Errorf("the work ran: %v", ran)
				}
			})
		}
	}
}

func TestAnInvisibleEnvironmentReadsLikeAMissingOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	answers := func() (list []errs.Report) {
		for _, name := range []string{"shop", "shoq"} {
			env, err := f.as("owner").Env(name, store.Read)
			if err == nil || env.ID != "" {
				t.Fatalf("%s gave %+v, %v", name, env, err)
			}
			list = append(list, errs.ReportOf(err))
		}
		return list
	}
	invisible := answers()
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Envs.Delete(tx, "shop") })
	if missing := answers(); !slices.Equal(invisible, missing) {
		t.Errorf("invisible, it gives %+v, and missing %+v", invisible, missing)
	}
	_, err := f.as("owner").Env("hone", store.Read)
	expect.Refused(t, err, errs.NotFound, `(did you mean "home"?)`)
}

func TestADeployKeyOnlyFetches(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, command := range []string{"whoami", "git-receive-pack", ""} {
		_, err := f.As(Caller{Key: "deploy", Command: command})
		expect.Refused(t, err, errs.Denied, "this is a deploy key, which can only read one repository")
		if hint := errs.HintOf(err); hint != "git clone dodo:home" {
			t.Errorf("the hint is %q", hint)
		}
	}
}

func TestOnlyARegisteredKeyIsKnown(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Keys.Put(tx, "spare", store.SSHKey{User: "owner"}) })
	if !f.Knows("spare") || !f.Knows("deploy") || f.Knows("other") {
		t.Error("the wrong keys may sign in")
	}
	for key, want := range map[string]string{"spare": "owner", "deploy": "deploy", "other": "other"} {
		if got := f.Holder(key); got != want {
			t.Errorf("%s is held by %q", key, got)
		}
	}
	_, err := f.As(Caller{Key: "other"})
	expect.Refused(t, err, errs.Denied, "this key is not registered; ask an admin to add it")
}

func TestAMemberHasARoleOnlyInTheirOwnEnvironment(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, c := range []struct {
		member store.Member
		role   store.Role
	}{
		{store.Member{Name: "guest"}, ""},
		{store.Member{Name: "root"}, ""},
		{store.Member{Name: "dev", User: "writer"}, store.Write},
		{store.Member{Name: "deputy", Groups: []string{auth.Admins}}, store.Admin},
		{store.Member{Name: "operator", User: "root"}, store.Admin},
	} {
		actor := f.signIn(c.member)
		if who := actor.Whoami(); who.User != c.member.Name+"@home" || who.Admin || !actor.IsMember() {
			t.Errorf("%s is %+v", c.member.Name, who)
		}
		for _, need := range needs {
			want := errs.Denied
			if c.role.Includes(need) {
				want = ""
			}
			_, err := actor.Env("home", need)
			expect.Refused(t, err, want, "only the admins of home may do that")
			_, err = actor.Env("shop", need)
			expect.Refused(t, err, errs.Denied, "only the admins of home may do that")
		}
		expect.Refused(t, actor.NeedAdmin(), errs.Denied, "only a server admin may do that")
	}
}

func TestInfrastructureIsForServerAdminsAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, name := range []target.Name{target.AllInfra, target.InfraOf("edge"), target.InfraOf("nowhere")} {
		for _, key := range []string{"owner", "deploy"} {
			_, err := f.as(key).Target(name, store.Read)
			expect.Refused(t, err, errs.Denied, "only a server admin may do that; ask one")
		}
	}
	root, owner := f.as("root"), f.as("owner")
	if at, err := root.Target(root.Repository("infra"), store.Write); err != nil || at != target.Fleet {
		t.Errorf("a server admin got %v, %v", at, err)
	}
	_, err := root.Target(target.InfraOf("nowhere"), store.Read)
	expect.Refused(t, err, errs.NotFound, `there is no cluster "nowhere"`)
	_, err = owner.Target(owner.Repository("infra"), store.Read)
	expect.Refused(t, err, errs.NotFound, `there is no environment "infra"`)
}

func TestTheRightIsCheckedBeforeTheAppIsLookedFor(t *testing.T) {
	t.Parallel()
	f, in := newFixture(t), target.EnvNamed("home")
	storetest.Update(t, f.Store, func(tx *store.Tx) { store.Apps.Put(tx, "home/web", store.App{Name: "web"}) })
	if _, app, err := f.as("reader").App(in, "web", store.Read); err != nil || app.Name != "web" {
		t.Errorf("a reader got %+v, %v", app, err)
	}
	_, _, err := f.as("reader").App(in, "wbe", store.Read)
	expect.Refused(t, err, errs.NotFound, `home has no app "wbe" (did you mean "web"?)`)
	_, _, err = f.as("outsider").App(in, "wbe", store.Read)
	expect.Refused(t, err, errs.NotFound, `there is no environment "home"`)
	if f.as("reader").ViewerRole(in) != store.Read || f.as("writer").ViewerRole(in) != store.Write {
		t.Error("a reader sees as much as a writer")
	}
}
