package appedit_test

import (
	"testing"

	"dodo/apps/backupfile"
	"dodo/provision/plan"
	pt "dodo/provision/provisiontest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func (d *desk) add(name string, s settings) (string, error) {
	d.begin(nil)
	return d.Apps.Editors.Add(d.t.Context(), d.draft, name, s)
}

func TestANewAppIsNamedAfterItsChartAndPinsIt(t *testing.T) {
	d := start(t)
	name, err := d.add("", settings{Source: "hello"})
	expect.Must(t, err)
	expect.Equal(t, "the name", name, "hello")

	_, err = d.add("web", settings{Source: "hello"})
	expect.Must(t, err)
	expect.Contains(t, d.file(), "source: hello\nversion: ", "\ndigest: sha256:")
	d.expect("websites: [{port: http}]")

	_, err = d.add("", settings{Archive: pt.Chart("web", "1.0.0").Pack()})
	expect.Must(t, err)
	expect.Equal(t, "the file of an archive", d.file(), "source: charts/web\n")
	expect.Equal(t, "it is unpacked", d.draft.Tree.Has("charts/web/Chart.yaml"), true)
}

func TestANewAppTakesNothingOfAnothers(t *testing.T) {
	d := start(t)
	files := pt.Chart("web", "1.0.0").Under("charts/web")
	files["apps/other.yaml"] = "source: charts/web\n"
	d.Commit("home", files)

	_, err := d.add("other", settings{Source: "hello"})
	expect.Refused(t, err, errs.Exists, "home already has an app named other")
	_, err = d.add("", settings{Archive: pt.Chart("web", "2.0.0").Pack()})
	expect.Refused(t, err, errs.Conflict, "this would replace charts/web, which the app other uses too")
	_, err = d.add("", settings{Archive: pt.Chart("Not_A_Name", "1.0.0").Pack()})
	expect.Refused(t, err, errs.Invalid, "with --name")
}

func TestAnAppThatFindsItsDataStartsFromTheSettingsThatItHad(t *testing.T) {
	d := start(t)
	d.Commit("home", pt.Files{"apps/web.yaml": database + "stopped: true\nvalues: {user: ana}\n"})
	d.MarkRunning("home", "web")
	d.Commit("home", pt.Files{"apps/web.yaml": ""})

	_, err := d.add("web", settings{Source: "postgresql"})
	expect.Must(t, err)
	d.expect("values: {user: ana}")
	expect.Contains(t, d.notes, "web has kept its data")

	_, err = d.add("web", settings{Source: "postgresql", ReuseData: true})
	expect.Must(t, err)
	d.expect("")
	expect.Equal[plan.Intent](t, "the intent", d.draft.Intent, plan.ReuseData{App: "web"})
}

func TestARestoreBringsBackOnlyTheSecretsThatTheDataNeeds(t *testing.T) {
	d := start(t)
	d.SetSecret("home", "token", "today")
	d.SetSecret("home", "shared", "today")
	chart := pt.Chart("own", "1.0.0")
	chart["dodo.yaml"] = "generate: {password: password, key: password}\n"
	d.begin(nil)
	editor, notes, err := d.Apps.Editors.FromBackup(t.Context(), d.draft, "web", backupfile.Backup{
		App: "old", Domain: "before.test", Chart: chart.Pack(), HelmNumbers: true,
		File: []byte("source: charts/old\nwebsites: [{host: www.before.test}]\n" +
			"secrets: {key: shared, token: token, extra: gone}\n"),
		Secrets: map[string][]byte{
			"old.password": []byte("then"), "shared": []byte("then"), "token": []byte("then"), "gone": []byte("then"),
		},
	})
	expect.Must(t, err)
	expect.Must(t, editor.Apply(t.Context(), settings{}))

	d.expect("websites: [{host: www.home.dodo.test}], secrets: {key: web.shared, token: token, extra: gone}")
	for name, want := range map[string]string{
		"web.password": "then", "web.shared": "then", "gone": "then", "shared": "today", "token": "today",
	} {
		expect.Equal(t, name, d.secret(name), want)
	}
	expect.Equal(t, "the notes, of shared and token", len(notes), 2)
}
