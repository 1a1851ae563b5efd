package plan_test

import (
	"fmt"
	"testing"

	"dodo/provision/envs"
	"dodo/provision/plan"
	pt "dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// at is an app with one website, such as "subdomain: www".
func at(address string) string { return hello + "websites: [{" + address + "}]\n" }

func TestAnAddressBelongsToOneApp(t *testing.T) {
	p := startHome(t)
	p.Commit("home", pt.Files{"apps/web.yaml": at("subdomain: www")})
	const taken = "https://www.home.dodo.test belongs to the app web"

	p.refuses(nil, pt.Files{"apps/new.yaml": at("subdomain: www")}, errs.Exists, "apps/new.yaml:2", taken)
	p.refuses(nil, pt.Files{"apps/new.yaml": at("host: WWW.home.dodo.test")}, errs.Exists, taken)
	p.refuses(nil, pt.Files{"apps/new.yaml": at("path: /a}, {path: /a/")}, errs.Invalid, "/a is given twice")
	twins := pt.Files{"apps/a.yaml": at("subdomain: x"), "apps/b.yaml": at("subdomain: x")}
	p.refuses(nil, twins, errs.Exists, "apps/b.yaml", "belongs to the app a")

	p.expect(nil, pt.Files{"apps/new.yaml": at("subdomain: www, path: /new")}, "install new")
	p.expect(nil, pt.Files{"apps/new.yaml": at("subdomain: www"), "apps/web.yaml": ""}, "install new, remove web")
	p.expect(nil, pt.Files{"apps/new.yaml": at("subdomain: www"), "apps/web.yaml": hello}, "install new, install web")

	// An app whose move has failed is still at its old address.
	p.MarkRunning("home", "web")
	p.Commit("home", pt.Files{"apps/web.yaml": at("subdomain: moved")})
	p.MarkFailed("home", "web")
	p.refuses(nil, pt.Files{"apps/new.yaml": at("subdomain: www")}, errs.Exists, taken)
	p.refuses(nil, pt.Files{"apps/new.yaml": at("subdomain: moved")}, errs.Exists, "belongs to the app web")
}

func TestAnAppCannotTakeTheDomainOfAnotherEnvironment(t *testing.T) {
	p := startHome(t)
	p.Done(p.Envs.Create(t.Context(), p.Admin, envs.Create{Name: "top", Domain: pt.BaseDomain}))
	p.name.Text = "top"
	p.refuses(nil, pt.Files{"apps/home.yaml": hello}, errs.Exists,
		"home.dodo.test is the domain of another environment")
	p.expect(nil, pt.Files{"apps/web.yaml": hello}, "install web")
}

func TestAnAppWithNoSignInCannotBeBelowOneThatHas(t *testing.T) {
	p := startHome(t)
	const gate = "auth: required\n"
	above, below := at("subdomain: x"), at("subdomain: x, path: /below")
	const leak = "below is below the address of above, and would get its sign-in cookie"

	p.Commit("home", pt.Files{"apps/above.yaml": above, "apps/below.yaml": below})
	p.refuses(nil, pt.Files{"apps/above.yaml": above + gate}, errs.Conflict, "apps/above.yaml", leak)
	p.expect(nil, pt.Files{"apps/below.yaml": below + gate}, "install below")

	p.Commit("home", pt.Files{"apps/above.yaml": above + gate, "apps/below.yaml": ""})
	p.refuses(nil, pt.Files{"apps/below.yaml": below}, errs.Conflict, "apps/below.yaml", leak)
	p.expect(nil, pt.Files{"apps/below.yaml": below + "auth: optional\n"}, "install below")
	p.expect(nil, pt.Files{"apps/below.yaml": at("subdomain: y, path: /below")}, "install below")

	// The gate stands until the change that takes it away has succeeded.
	p.MarkRunning("home", "above")
	p.Commit("home", pt.Files{"apps/above.yaml": above})
	p.refuses(nil, pt.Files{"apps/below.yaml": below}, errs.Conflict, leak)
	p.MarkRunning("home", "above")
	p.expect(nil, pt.Files{"apps/below.yaml": below}, "install below")
}

func TestAPathThatOnlyStartsLikeAGuardedOneIsNotBelowIt(t *testing.T) {
	startHome(t).expect(nil, pt.Files{
		"apps/a.yaml": at("subdomain: x, path: /app") + "auth: required\n",
		"apps/b.yaml": at("subdomain: x, path: /apple"),
	}, "install a, install b")
}

func TestGroupsMustExistAndKeepSomebodyOut(t *testing.T) {
	p := startHome(t)
	_, err := p.People.CreateGroup(p.Admin, "home", "family")
	expect.Must(t, err)
	optional := hello + "auth: optional\ngroups: [family]\n"

	p.refuses(nil, pt.Files{"apps/web.yaml": hello + "auth: required\ngroups: [famly]\n"}, errs.NotFound, `"famly"`)
	p.refuses(nil, pt.Files{"apps/web.yaml": optional}, errs.Invalid, "groups would keep nobody out")
	p.expect(nil, pt.Files{"apps/web.yaml": optional + "oidc: [/callback]\n"}, "install web")
	p.expect(plan.Restore{App: "web", Staged: "backup"}, pt.Files{"apps/web.yaml": optional}, "install web")

	// An app that predates the rule can still be changed.
	p.Commit("home", pt.Files{"apps/web.yaml": hello})
	p.EditApp("home", "web", func(app *store.App) {
		app.Desired.Access = store.Access{Auth: store.AuthOptional, Groups: []string{"family"}}
	})
	p.expect(nil, pt.Files{"apps/web.yaml": optional + "values: {message: hi}\n"}, "install web")
}

const ownIngress = `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: own}
spec:
  rules:
    - host: own.home.dodo.test
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: own, port: {number: 80}}}}]
`

func TestAChartsOwnIngressCannotGoAroundSignIn(t *testing.T) {
	p := startHome(t)
	files := pt.Chart("own", "1.0.0").Under("charts/own")
	files["charts/own/templates/ingress.yaml"] = ownIngress
	for settings, reason := range map[string]string{
		"network: private\n": "would leave https://own.home.dodo.test open to everybody",
		"websites: [{subdomain: other}]\nauth: required\n": "open to everybody",
		"websites: [{subdomain: own}]\n":                   "both the chart's own Ingress and --expose would serve",
	} {
		files["apps/own.yaml"] = "source: charts/own\n" + settings
		p.refuses(nil, files, errs.Invalid, reason)
	}
}

func TestOnlyAnAdminChangesTheSettings(t *testing.T) {
	admin := startHome(t)
	writer := admin
	writer.actor = admin.NewUserIn("home", "walt", store.Write)
	settings := func(more string) pt.Files { return pt.Files{plan.SettingsPath: "domain: home.dodo.test\n" + more} }

	writer.refuses(nil, settings("email: a@example.test\n"), errs.Denied, "changing email needs admin access to home")
	writer.refuses(nil, settings("repair: paused\n"), errs.Denied, "changing repair needs admin access to home")
	writer.expect(nil, settings("# only other words\n"), "")
	expect.Equal(t, "paused", admin.expect(nil, settings("repair: paused\n"), "").RepairPaused, true)

	admin.refuses(nil, settings("repair: never\n"), errs.Invalid, `repair is either on or paused, not "never"`)
	admin.refuses(nil, settings("email: nobody\n"), errs.Invalid, "env.yaml:2")
	admin.refuses(nil, pt.Files{plan.SettingsPath: "domain: other.test\n"}, errs.Invalid, "a push cannot change it")
	admin.refuses(nil, pt.Files{plan.SettingsPath: ""}, errs.Invalid, "the file is missing")
}

func TestAPortIsPublishedOnlyIfOneIsFree(t *testing.T) {
	p := startHome(t)
	files := pt.Files{"apps/web.yaml": hello + "ports: [{protocol: tcp, port: http}]\n"}
	p.expect(nil, files, "install web")
	p.Update(func(tx *store.Tx) {
		ports := p.Git.Changes.Planner.Ports
		for port := ports.First; port <= ports.Last; port++ {
			store.Ports.Put(tx, store.Serial(uint64(port)), fmt.Sprint("other/app", port))
		}
	})
	p.refuses(nil, files, errs.Limit, "all ports of this server's range are published")
}

func TestAnAppMustFitTheQuota(t *testing.T) {
	p := startHome(t)
	p.refuses(nil, pt.Files{"apps/db.yaml": "source: postgresql\nvalues: {storage: 900Ti}\n"}, errs.Limit, "quota")
}
