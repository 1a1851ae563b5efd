package portal_test

import (
	"context"
	"path"
	"slices"
	"testing"
	"time"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/pages"
	"dodo/provision/authz"
	"dodo/provision/portal"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// signIn adds a member to home, and returns what a request of theirs may call, with its context.
func signIn(t *testing.T, s *provisiontest.Server, member store.Member) (pages.Operations, context.Context) {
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
		People: s.People, Secrets: s.Secrets, Offsite: s.Offsite, Usage: s.Usage,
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
		list, err := ops.Views.List(ctx)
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
		errorOf(ops.Changes.Act(ctx, "web", pages.Restart)),
		errorOf(ops.Views.Catalog()),
		errorOf(ops.Views.Get(ctx, "web")),
		errorOf(ops.Views.Form(ctx, "hello", "")),
		errorOf(ops.Changes.Submit(ctx, apps.Form{}, apps.Form{Name: "web"})),
		errorOf(ops.Views.Details(ctx, "web")),
		errorOf(ops.Views.Credential("web", "web.password")),
		errorOf(ops.Views.Usage(ctx, "web")),
		errorOf(ops.Views.Logs(ctx, "web", false, 1)),
		errorOf(ops.Views.Releases("web")),
		errorOf(ops.Views.Backups("web")),
		errorOf(ops.Views.Kept()),
		errorOf(ops.Views.ComposeFile(ctx, "web")),
		errorOf(ops.Changes.SubmitCompose(ctx, pages.Compose{Name: "web"})),
		errorOf(ops.Changes.Act(ctx, "web", pages.Start)),
		errorOf(ops.Changes.Act(ctx, "web", pages.Update)),
		errorOf(ops.Changes.Act(ctx, "web", pages.Discard)),
		errorOf(ops.Changes.Act(ctx, "web", pages.BackUp)),
		errorOf(ops.Changes.RollBack(ctx, "web", "HEAD")),
		errorOf(ops.Changes.Restore(ctx, "web", pages.Backup{}, "")),
		errorOf(ops.Changes.PurgeKept(ctx, "web")),
		errorOf(ops.People.List()),
		errorOf(ops.People.Invite(pages.Invitation{})),
		errorOf(ops.People.Reset("guest", true)),
		ops.People.Withdraw("any"),
		ops.People.SetGroups("guest", []string{auth.Admins}, nil),
		ops.People.Remove("guest"),
		ops.People.CreateGroup("crew"),
		ops.People.RemoveGroup("crew"),
		ops.People.RequireSecondFactor(false),
		errorOf(ops.Changes.Remove(ctx, "web", true)),
	} {
		expect.Refused(t, err, errs.Denied, "only the admins of home may do that")
	}
	expect.Refused(t, ops.Jobs.Retry(home.Job), errs.NotFound, "there is no job")
	expect.Refused(t, ops.Jobs.Cancel(ctx, home.Job), errs.NotFound, "there is no job")
	expect.Refused(t, ops.Jobs.Follow(ctx, home.Job, func(pages.Task) {}), errs.NotFound, "there is no job")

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
	config, _, err := ana.Devices.Add("phone", "")
	expect.Must(t, err)
	expect.Contains(t, config, "[Peer]")
	if list, err := ben.Devices.List(); err != nil || len(list) > 0 {
		t.Errorf("ben sees %+v, %v", list, err)
	}
	expect.Refused(t, ben.Devices.Remove("phone"), errs.Denied, "only the admins of home may do that")
	expect.Refused(t, ben.Devices.Remove("phon"), errs.NotFound, `home has no device "phon"; `)
	expect.Must(t, ana.Devices.Remove("phone"))
}

func TestARequestEndsWhenItsMemberIsRemoved(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	ops, ctx := signIn(t, s, store.Member{Name: "ana"})
	_, err := s.People.RemoveMember(s.Admin, "home", "ana")
	expect.Must(t, err)
	expect.Eventually(t, "the request's end", func() bool { return ctx.Err() != nil })
	for _, err := range []error{context.Cause(ctx), errorOf(ops.Views.List(t.Context())), errorOf(ops.Devices.List())} {
		expect.Refused(t, err, errs.Denied, "your access has been removed")
	}
}

func TestAnAdminsLinksLastAsLongAsTheirRights(t *testing.T) {
	t.Parallel()
	s := provisiontest.StartHome(t)
	ana, _ := signIn(t, s, store.Member{Name: "ana", Groups: []string{auth.Admins}})
	ben, _ := signIn(t, s, store.Member{Name: "ben", Groups: []string{auth.Admins}})
	link, err := ana.People.Invite(pages.Invitation{Name: "cleo"})
	expect.Must(t, err)
	isOpen := func() (err error) {
		home := s.Env("home")
		s.View(func(tx *store.Tx) { _, err = auth.ReadLink(tx, home, path.Base(link.URL)) })
		return err
	}
	expect.Must(t, isOpen())
	expect.Refused(t, errorOf(ana.People.Invite(pages.Invitation{Name: "ben"})), errs.Exists, "a member ben already")

	admins := []string{auth.Admins}
	expect.Refused(t, ana.People.SetGroups("ana", nil, admins), errs.Conflict, "cannot take yourself out of admins")
	expect.Refused(t, ana.People.Remove("ana"), errs.Conflict, "cannot remove yourself")
	expect.Must(t, ben.People.SetGroups("ana", nil, admins))
	expect.Refused(t, isOpen(), errs.NotFound, "has been used or withdrawn")
	expect.Must(t, ben.People.SetGroups("ana", admins, nil))
	expect.Refused(t, isOpen(), errs.NotFound, "has been used or withdrawn")
}

func TestAnAppsPageReadsOnlyItsOwnSecretsAndSparesANewApp(t *testing.T) {
	t.Parallel()
	s := provisiontest.StartHome(t)
	s.Done(s.Change(s.Admin, "home", provisiontest.Files{"apps/db.yaml": "source: postgresql\n"}))
	admin := store.Member{Name: "ana", Groups: []string{auth.Admins}}
	ops, ctx := signIn(t, s, admin)
	details, err := ops.Views.Details(ctx, "db")
	if err != nil || !slices.Equal(details.Credentials, []string{"db.password"}) {
		t.Fatalf("got %+v, %v", details, err)
	}
	value, err := ops.Views.Credential("db", "db.password")
	expect.Must(t, err)
	got, err := s.Authz.AuditLog(s.Admin, authz.AuditFilter{User: "ana@home", Limit: 10})
	if err != nil || len(value) < 20 || len(got) != 1 || got[0].Action != "secret get home db.password" {
		t.Errorf("the audit log has %+v, %v", got, err)
	}
	expect.Refused(t, errorOf(ops.Views.Credential("web", "db.password")), errs.NotFound, "no such credential")
	expect.Refused(t, errorOf(ops.Changes.PurgeKept(ctx, "db")), errs.Conflict, "has been installed again")
}
