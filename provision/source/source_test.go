package source_test

import (
	"os"
	"path/filepath"
	"testing"

	"dodo/apps"
	pt "dodo/provision/provisiontest"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// allowSource lets home's users reach the chart server, although its address is not public.
func allowSource(t *testing.T, s *pt.Server, charts *chartServer) {
	t.Helper()
	expect.Must(t, target.EditEnv(s.Store, s.Env("home"), func(env *store.Env) {
		env.Sources = []string{charts.Listener.Addr().String()}
	}))
}

func finder(s *pt.Server, files pt.Files) source.Finder {
	tree := s.Main("home")
	files.WriteTo(tree)
	return s.Git.Changes.Sources.Finder(target.OfEnv(s.Env("home")), tree, &source.Session{ServerAdmin: true})
}

func TestEachKindOfSourceGivesItsChartOrSaysWhyNot(t *testing.T) {
	s, charts := start(t)
	files := pt.Chart("folder", "1.0.0").Under("charts/folder")
	files["charts/packed.tgz"] = string(pt.Chart("packed", "1.0.0").Pack())
	f := finder(s, files)
	for name, spec := range map[string]apps.Spec{
		"hello":  {Source: "hello", Version: source.Latest},
		"folder": {Source: "charts/folder"},
		"packed": {Source: "charts/packed.tgz"},
		"web":    {Source: "web", Repo: charts.URL, Version: "^1"},
	} {
		chart, err := f.FromSource(t.Context(), spec)
		expect.Must(t, err)
		expect.Equal(t, "the chart", chart.Name, name)
	}
	for _, c := range []struct {
		spec   apps.Spec
		code   errs.Code
		reason string
	}{
		{apps.Spec{Source: "helo"}, errs.NotFound, "hello"},
		{apps.Spec{Source: "hello", Version: "99.0.0"}, errs.NotFound, "the catalogue has hello at version"},
		{apps.Spec{Source: "charts/none"}, errs.NotFound, "the repository has no charts/none/Chart.yaml"},
		{apps.Spec{Source: "./web"}, errs.Invalid, "dodo cannot read charts on your machine"},
		{apps.Spec{Source: "web.tgz"}, errs.Invalid, "dodo cannot read charts on your machine"},
		{apps.Spec{Source: charts.URL + "/web"}, errs.Invalid, "the repository's address with --repo"},
		{apps.Spec{Source: "web", Repo: charts.URL, Version: "3.0.0"}, errs.NotFound, "has no version 3.0.0"},
	} {
		_, err := f.FromSource(t.Context(), c.spec)
		expect.Refused(t, err, c.code, c.reason)
	}
}

func TestAFolderIsPackedAnewWhenItChangesAndWithoutWhatItIgnores(t *testing.T) {
	s, _ := start(t)
	files := pt.Chart("own", "1.0.0")
	files[".helmignore"] = "*.log\n"
	digest := func() string {
		chart, err := finder(s, files.Under("charts/own")).OwnChart("charts/own")
		expect.Must(t, err)
		return chart.Digest
	}
	first := digest()
	files["build.log"] = "ignored"
	expect.Equal(t, "the digest", digest(), first)
	files["values.yaml"] = "a: b\n"
	expect.Equal(t, "the digest is the same", digest() == first, false)
}

func TestAPrivateAddressIsOnlyForServerAdminsOrOnceAllowed(t *testing.T) {
	s, charts := start(t)
	walt := s.NewUserIn("home", "walt", store.Write)
	_, err := s.Apps.Install(t.Context(), walt, charts.install(""))
	expect.Refused(t, err, errs.Denied, "ssh dodo env set home --allow-source 127.0.0.1")
	charts.expectDownloads(0)
	allowSource(t, s, charts)
	s.Done(s.Apps.Install(t.Context(), walt, charts.install("")))
}

func TestADigestGivesNoEnvironmentAChartThatItCouldNotDownload(t *testing.T) {
	s, charts := start(t)
	charts.requirePassword("sesame")
	s.SetSecret("home", "login", "ana:sesame")
	s.SetSecret("home", "half", "sesame")
	pinned := charts.file("1.0.0") + "digest: " + store.Digest(archiveOf("1.0.0")) + "\n"

	_, err := s.Change(s.Admin, "home", pt.Files{"apps/web.yaml": pinned + "credentials: half\n"})
	expect.Refused(t, err, errs.Invalid, "the secret half must hold USER:PASSWORD")
	s.Commit("home", pt.Files{"apps/web.yaml": pinned + "credentials: login\n"})
	s.Commit("home", pt.Files{"apps/again.yaml": pinned})
	charts.expectDownloads(1)

	s.CreateEnv("other")
	_, err = s.Change(s.Admin, "other", pt.Files{"apps/web.yaml": pinned})
	expect.Refused(t, err, errs.Denied, "the server refuses the credentials")
}

func TestAnAppKeepsItsVeryChart(t *testing.T) {
	s, charts := start(t)
	s.Commit("home", pt.Files{"apps/web.yaml": charts.file("^1")})
	s.Commit("home", pt.Files{"apps/web.yaml": charts.file("^1") + "values: {a: b}\n"})
	charts.expectDownloads(1)

	digest := "digest: " + s.App("home", "web").Desired.Digest + "\n"
	_, err := s.Change(s.Admin, "home", pt.Files{"apps/web.yaml": charts.file("2.0.0") + digest})
	expect.Refused(t, err, errs.Invalid, "the digest pins version 1.0.0")
	unknown := "digest: " + store.Digest([]byte("other")) + "\n"
	_, err = s.Change(s.Admin, "home", pt.Files{"apps/web.yaml": charts.file("1.0.0") + unknown})
	expect.Refused(t, err, errs.Invalid, "the source has no chart with that digest")
}

func TestALostCopyComesBackOnlyIfTheSourceStillHasIt(t *testing.T) {
	s, charts := start(t)
	loseCopies := func() { expect.Must(t, os.RemoveAll(filepath.Join(s.Store.Dir(), "charts"))) }
	s.Commit("home", pt.Files{"apps/web.yaml": charts.file("1.0.0")})
	loseCopies()
	s.Commit("home", pt.Files{"apps/web.yaml": charts.file("1.0.0") + "values: {a: b}\n"})
	expectKept(t, s, "1.0.0", true)

	loseCopies()
	charts.requirePassword("new")
	_, err := s.Change(s.Admin, "home", pt.Files{"apps/web.yaml": charts.file("1.0.0")})
	expect.Refused(t, err, errs.Damaged, source.ErrChartLost.Error(), "does not give web 1.0.0 again")
}
