package apps

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestEveryAppOfTheCatalogueCanBeShown(t *testing.T) {
	catalog, err := LoadCatalog("")
	expect.Must(t, err)
	for _, chart := range slices.Concat(catalog.List(Env), catalog.List(Infra)) {
		if chart.Name == ImageChart || chart.Description == "" || !chart.IsNewerThan("0.0.0") {
			t.Errorf("%s is listed as version %q: %q", chart.Name, chart.Version, chart.Description)
		}
		expect.Must(t, chart.CheckNoPointers())
		for _, kind := range chart.Generate {
			_, err := GenerateSecret(kind)
			expect.Must(t, err)
		}
	}
}

func TestFindSaysWhereAnAppBelongs(t *testing.T) {
	catalog, err := LoadCatalog("")
	expect.Must(t, err)
	_, err = catalog.Find(Env, ImageChart)
	expect.Must(t, err)
	_, err = catalog.Find(Env, "metallb")
	expect.Refused(t, err, errs.Invalid, "ssh dodo infra install CLUSTER metallb")
	_, err = catalog.Find(Infra, "hello")
	expect.Refused(t, err, errs.Invalid, "ssh dodo app install ENV hello")
	_, err = catalog.Find(Env, "helo")
	expect.Refused(t, err, errs.NotFound, `(did you mean "hello"?); list them with: ssh dodo app catalog`)
}

func TestAnOperatorsFolderAddsAndReplacesApps(t *testing.T) {
	folder := t.TempDir()
	add := func(app, file string) {
		expect.Must(t, os.MkdirAll(filepath.Join(folder, app), 0o700))
		expect.Must(t, os.WriteFile(filepath.Join(folder, app, file), []byte("name: any\ndescription: ours"), 0o600))
	}
	add("hello", "Chart.yaml")
	add("crm", "Chart.yaml")
	add(".git", "config")
	catalog, err := LoadCatalog(folder)
	expect.Must(t, err)
	for _, name := range []string{"hello", "crm"} {
		chart, err := catalog.Find(Env, name)
		if err != nil || chart.Name != name || chart.Description != "ours" {
			t.Errorf("%s is %+v, %v", name, chart, err)
		}
	}

	add("wiki", "README")
	_, err = LoadCatalog(folder)
	expect.Refused(t, err, errs.Invalid, "catalogue app wiki: the chart has no Chart.yaml")
	add("Shop", "Chart.yaml")
	_, err = LoadCatalog(folder)
	expect.Refused(t, err, errs.Invalid, `the app name "Shop" is not valid`)
}
