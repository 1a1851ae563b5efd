package provisiontest

import (
	"testing"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestTheServerRendersChartsAndOutlivesARestart(t *testing.T) {
	s := Start(t)
	s.CreateEnv("home")
	install := appops.Install{
		Request:  appops.Request{Target: target.EnvNamed("home"), App: "web"},
		Settings: appedit.Settings{Source: apps.ImageChart, Image: appedit.ImageSettings{Image: "example.test/web:1"}},
	}
	_, err := s.Apps.Install(t.Context(), s.NewUserIn("home", "rita", store.Read), install)
	expect.Refused(t, err, errs.Denied, "this needs write access to home")
	s.Done(s.Apps.Install(t.Context(), s.Admin, install))
	s.Restart()
	expect.Contains(t, s.File("home", "apps/web.yaml"), "example.test/web")
}
