package source_test

import (
	"testing"

	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/change"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAnInstallThatWaitsForItsSourceHoldsUpNoOtherChange(t *testing.T) {
	s, charts := start(t)
	install := func() error {
		_, err := s.Apps.Install(t.Context(), s.Admin, charts.install(""))
		return err
	}
	expect.Must(t, charts.whileDownloading(install, func() { s.Commit("home", pt.Files{"notes": "meanwhile"}) }))
	s.Done(s.Jobs.Get(s.Admin, s.App("home", "web").Job))

	expect.Contains(t, s.File("home", "apps/web.yaml"), "version: 2.0.0", "digest: "+store.Digest(archiveOf("2.0.0")))
	expect.Equal(t, "the other change", s.File("home", "notes"), "meanwhile")
	charts.expectDownloads(1)
	expectKept(t, s, "2.0.0", true)
}

func TestAnUpdateThatWaitsForItsSourceHoldsUpNoOtherChange(t *testing.T) {
	s, charts := start(t)
	for _, settings := range []appedit.Settings{
		{},
		{Version: "2.0.0"},
		{Source: "web", Repo: charts.URL + "/"},
	} {
		s.Commit("home", pt.Files{"apps/web.yaml": charts.file("1.0.0")})
		charts.expectDownloads(1)
		update := func() error {
			req := appops.Update{Request: charts.install("").Request, Settings: settings}
			_, err := s.Apps.Update(t.Context(), s.Admin, req)
			return err
		}
		// The other change is to the very app that is being updated.
		other := pt.Files{"apps/web.yaml": charts.file("1.0.0") + "values: {set: meanwhile}\n"}
		expect.Must(t, charts.whileDownloading(update, func() { s.Commit("home", other) }))
		s.Done(s.Jobs.Get(s.Admin, s.App("home", "web").Job))

		expect.Contains(t, s.File("home", "apps/web.yaml"), "version: 2.0.0", "set: meanwhile")
		charts.expectDownloads(1)
	}
}

func push(clone *pt.Clone, output *string) func() error {
	return func() (err error) {
		*output, err = clone.Git("push")
		return err
	}
}

func TestAPushThatWaitsForItsSourceHoldsUpNoOtherCommand(t *testing.T) {
	s, charts := start(t)
	clone := s.Clone("admin", "home")
	clone.Commit(pt.Files{"apps/a.yaml": charts.file("1.0.0"), "apps/b.yaml": charts.file("1.0.0")})
	var output string
	expect.Must(t, charts.whileDownloading(push(clone, &output), func() {
		s.Done(s.Git.Sync(t.Context(), s.Admin, target.EnvNamed("home"), change.Options{}))
	}))
	expect.Contains(t, output, "job is done")
	charts.expectDownloads(1)
	expectKept(t, s, "1.0.0", true)
}

func TestAPushThatIsOvertakenWhileItWaitsLosesNoCommitAndKeepsNoChart(t *testing.T) {
	s, charts := start(t)
	clone := s.Clone("admin", "home")
	clone.Commit(pt.Files{"apps/web.yaml": charts.file("1.0.0")})
	var output string
	err := charts.whileDownloading(push(clone, &output), func() { s.Commit("home", pt.Files{"notes": "meanwhile"}) })
	expect.Equal(t, "the push has failed", err != nil, true)
	expect.Contains(t, output, "main has moved since your push began")
	charts.expectDownloads(1)
	expectKept(t, s, "1.0.0", false)

	clone.OK("pull", "--rebase")
	expect.Contains(t, clone.OK("push"), "job is done")
	expect.Equal(t, "the other change", s.File("home", "notes"), "meanwhile")
}

func TestARightThatIsLostDuringADownloadNoLongerCounts(t *testing.T) {
	s, charts := start(t)
	allowSource(t, s, charts)
	walt := s.NewUserIn("home", "walt", store.Write)
	install := func() error {
		_, err := s.Apps.Install(t.Context(), walt, charts.install("1.0.0"))
		return err
	}
	err := charts.whileDownloading(install, func() {
		_, err := s.People.Grant(s.Admin, "home", "walt", store.Read)
		expect.Must(t, err)
	})
	expect.Refused(t, err, errs.Denied, "this needs write access to home")
	expectKept(t, s, "1.0.0", false)
}

func TestAChangeThatIsNotMadeKeepsNoChart(t *testing.T) {
	s, charts := start(t)
	refused := charts.install("1.0.0")
	refused.Settings.Network = "nowhere"
	_, err := s.Apps.Install(t.Context(), s.Admin, refused)
	expect.Refused(t, err, errs.Invalid, "the network is either public or private")
	charts.expectDownloads(1)

	dry := charts.install("1.0.0")
	dry.DryRun = func(change.DryRun) {}
	_, err = s.Apps.Install(t.Context(), s.Admin, dry)
	expect.Must(t, err)
	charts.expectDownloads(1)

	clone := s.Clone("admin", "home")
	clone.Commit(pt.Files{"apps/web.yaml": charts.file("1.0.0"), "apps/bad.yaml": "values: {}\n"})
	clone.Refused("source is missing", "push")
	charts.expectDownloads(1)
	expectKept(t, s, "1.0.0", false)
}

func TestNothingIsDownloadedForSomeoneWhoMayNotWrite(t *testing.T) {
	s, charts := start(t)
	allowSource(t, s, charts)
	_, err := s.Apps.Install(t.Context(), s.NewUserIn("home", "rita", store.Read), charts.install(""))
	expect.Refused(t, err, errs.Denied, "this needs write access to home")
	charts.expectDownloads(0)
}
