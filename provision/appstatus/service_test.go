package appstatus_test

import (
	"context"
	"testing"

	"dodo/provision/appstatus"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const hello = "source: hello\n"

func TestAReaderSeesAnEnvironmentsAppsAndNobodyElseDoes(t *testing.T) {
	t.Parallel()
	s, home := pt.StartHome(t), target.EnvNamed("home")
	s.Commit("home", pt.Files{"apps/old.yaml": hello})
	job := s.Commit("home", pt.Files{"apps/web.yaml": hello})
	s.EditApp("home", "old", func(app *store.App) { app.Desired.Version = "0.0.1" })
	rita := s.NewUserIn("home", "rita", store.Read)

	list, err := s.AppStatus.List(t.Context(), rita, "home")
	expect.Must(t, err)
	expect.Equal(t, "the updates", []string{list[0].Update, list[1].Update}, []string{list[1].Version, ""})
	changed, err := s.AppStatus.ChangedBy(t.Context(), rita, job)
	expect.Must(t, err)
	expect.Equal(t, "what the job has changed", changed, list[1:])
	status, err := s.AppStatus.Status(t.Context(), rita, home, "web")
	expect.Must(t, err)
	expect.Equal(t, "the state", status.State, appstatus.Pending)

	_, err = s.AppStatus.Get(t.Context(), rita, home, "wbe")
	expect.Refused(t, err, errs.NotFound, `home has no app "wbe"`)
	_, err = s.AppStatus.Notes(t.Context(), rita, home, "web")
	expect.Refused(t, err, errs.Denied, "this needs write access to home")
	_, err = s.AppStatus.ListInfra(t.Context(), rita, "all")
	expect.Refused(t, err, errs.Denied, "only a server admin")
	_, err = s.AppStatus.List(t.Context(), s.NewUser("otto"), "home")
	expect.Refused(t, err, errs.NotFound, `there is no environment "home"`)
}

func TestAWatchTellsOfANewJob(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	ctx, cancel := context.WithTimeout(t.Context(), expect.Patience)
	defer cancel()
	calls := 0
	_ = s.AppStatus.Watch(ctx, target.OfEnv(s.Env("home")), func() {
		calls++
		if calls == 1 {
			s.Commit("home", pt.Files{"notes": "text"})
		} else {
			cancel()
		}
	})
	expect.Equal(t, "the calls", calls, 2)
}
