package portal_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/web"
	"dodo/provision/authz"
	"dodo/provision/portal"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// signIn adds a member to home, and returns what a request of theirs may call, with its context.
func signIn(t *testing.T, s *provisiontest.Server, member store.Member) (web.Operations, context.Context) {
	t.Helper()
	home := s.Env("home")
	member.ID = member.Name
	var who auth.Visitor
	s.Update(func(tx *store.Tx) {
		store.Members.Put(tx, home.Key(member.ID), member)
		session := store.Session{Member: member.ID, Expires: time.Now().Add(time.Hour)}
		store.Sessions.Put(tx, home.Key(member.ID), session)
		who, _ = auth.Resume(tx, home, member.ID)
	})
	backend := portal.Backend{
		Store: s.Store, Authz: s.Authz, Jobs: s.Jobs, Clusters: s.Envs.Clusters, Certificates: s.Certificates,
		Apps: s.Apps, Status: s.AppStatus, Network: s.Network,
	}
	return backend.As(t.Context(), home, who, "192.0.2.1")
}

func errorOf(_ any, err error) error { return err }

func TestAMemberWithNoRoleSeesOnlyTheWebsitesThatAreOpenToThem(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	s.NewUserIn("home", "rita", store.Read)
	forCrew := store.Access{Groups: []string{"crew"}}
	s.Update(func(tx *store.Tx) {
		for name, revision := range map[string]store.Revision{
			"db":   {Hash: "1"},
			"blog": {Hash: "1", URLs: []string{"https://blog.home.dodo.test"}},
			"wiki": {Hash: "1", URLs: []string{"https://wiki.home.dodo.test"}, Access: forCrew},
		} {
			app := store.App{Name: name, Applied: revision, Desired: revision}
			app.Desired.Hash, app.Failed, app.Error = "2", "2", "it crashed"
			store.Apps.Put(tx, store.Key("home", name), app)
		}
	})
	for _, c := range []struct {
		member     store.Member
		want       []string
		seesChange bool
	}{
		{store.Member{Name: "guest"}, []string{"blog"}, false},
		{store.Member{Name: "mate", Groups: []string{"crew"}}, []string{"blog", "wiki"}, false},
		{store.Member{Name: "rita", User: "rita"}, []string{"blog", "db", "wiki"}, false},
		{store.Member{Name: "deputy", Groups: []string{auth.Admins}}, []string{"blog", "db", "wiki"}, true},
	} {
		ops, ctx := signIn(t, s, c.member)
		list, err := ops.Apps(ctx)
		expect.Must(t, err)
		var names []string
		for _, app := range list {
			names = append(names, app.Name)
			if (app.Change != nil) != c.seesChange {
				t.Errorf("%s sees %+v, with the change %+v", c.member.Name, app, app.Change)
			}
		}
		if !slices.Equal(names, c.want) {
			t.Errorf("%s sees %v, want %v", c.member.Name, names, c.want)
		}
	}
}

func TestAMemberWithNoRoleChangesNothingAndIsAudited(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	home := s.CreateEnv("home")
	ops, ctx := signIn(t, s, store.Member{Name: "guest"})
	for _, err := range []error{
		errorOf(ops.Restart("web")),
		errorOf(ops.Catalog()),
		errorOf(ops.App(ctx, "web")),
		errorOf(ops.Form(ctx, "hello", "")),
		errorOf(ops.Submit(ctx, apps.Form{}, apps.Form{Name: "web"})),
		errorOf(ops.DropChange(ctx, "web")),
		errorOf(ops.Remove(ctx, "web", true)),
	} {
		expect.Refused(t, err, errs.Denied, "only the admins of home may do that")
	}
	expect.Refused(t, errorOf(ops.Retry(home.Job)), errs.NotFound, "there is no job")
	expect.Refused(t, ops.Follow(ctx, home.Job, func(web.Task) {}), errs.NotFound, "there is no job")

	// All of these were one request, which has one entry.
	got, err := s.Authz.AuditLog(s.Admin, authz.AuditFilter{User: "guest@home", Limit: 10})
	if err != nil || len(got) != 1 || got[0].Action != "app restart home web" || got[0].Result != "refused" {
		t.Errorf("the audit log has %+v, %v", got, err)
	}
}

func TestAMemberHasOnlyTheirOwnDevices(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	ana, _ := signIn(t, s, store.Member{Name: "ana"})
	ben, _ := signIn(t, s, store.Member{Name: "ben"})
	config, _, err := ana.AddDevice("phone", "")
	expect.Must(t, err)
	expect.Contains(t, config, "[Peer]")
	if list, err := ben.Devices(); err != nil || len(list) > 0 {
		t.Errorf("ben sees %+v, %v", list, err)
	}
	expect.Refused(t, ben.RemoveDevice("phone"), errs.Denied, "only the admins of home may do that")
	expect.Refused(t, ben.RemoveDevice("phon"), errs.NotFound, `home has no device "phon"; `)
	expect.Must(t, ana.RemoveDevice("phone"))
}

func TestARequestEndsWhenItsMemberIsRemoved(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	ops, ctx := signIn(t, s, store.Member{Name: "ana"})
	_, err := s.People.RemoveMember(s.Admin, "home", "ana")
	expect.Must(t, err)
	expect.Eventually(t, "the request's end", func() bool { return ctx.Err() != nil })
	for _, err := range []error{context.Cause(ctx), errorOf(ops.Apps(t.Context())), errorOf(ops.Devices())} {
		expect.Refused(t, err, errs.Denied, "your access has been removed")
	}
}
