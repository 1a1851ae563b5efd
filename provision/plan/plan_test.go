package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"dodo/provision/authz"
	"dodo/provision/plan"
	pt "dodo/provision/provisiontest"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const hello = "source: hello\n"

// planner plans changes to one target, and commits none of them.
type planner struct {
	*pt.Server
	t        *testing.T
	actor    *authz.Actor
	name     target.Name
	accepted bool
}

func startHome(t *testing.T) planner {
	t.Helper()
	t.Parallel()
	s := pt.StartHome(t)
	return planner{Server: s, t: t, actor: s.Admin, name: target.EnvNamed("home")}
}

func (p planner) plan(intent plan.Intent, files pt.Files) (plan.Plan, error) {
	p.t.Helper()
	changes := p.Git.Changes
	ws, err := changes.LockFor(p.t.Context(), p.actor, p.name, store.Write, new(source.Session))
	expect.Must(p.t, err)
	defer ws.Unlock()
	tree := ws.Head.Clone()
	files.WriteTo(tree)
	if p.accepted {
		return changes.PlanAccepted(p.t.Context(), ws, tree, intent)
	}
	return changes.Check(p.t.Context(), ws, tree, intent, 0)
}

// expect checks what a change comes to, such as "install web, remove db".
func (p planner) expect(intent plan.Intent, files pt.Files, want string) plan.Plan {
	p.t.Helper()
	planned, err := p.plan(intent, files)
	expect.Must(p.t, err)
	expect.Equal(p.t, "the plan", summary(planned), want)
	return planned
}

func (p planner) refuses(intent plan.Intent, files pt.Files, code errs.Code, reasons ...string) {
	p.t.Helper()
	_, err := p.plan(intent, files)
	expect.Refused(p.t, err, code, reasons...)
}

func summary(planned plan.Plan) string {
	var parts []string
	for _, ref := range planned.Install {
		parts = append(parts, "install "+ref.App)
	}
	for _, ref := range planned.Rebuild {
		parts = append(parts, "rebuild "+ref.App)
	}
	for _, amendment := range planned.Amend {
		parts = append(parts, strings.Join(append([]string{"amend", amendment.App}, amendment.Secrets...), " "))
	}
	for _, name := range planned.Remove {
		parts = append(parts, "remove "+name)
	}
	for _, cluster := range planned.Clusters {
		parts = append(parts, fmt.Sprintf("%s (%s)", cluster.Target, summary(cluster)))
	}
	return strings.Join(parts, ", ")
}

func TestOnlyAnAppThatWouldRunDifferentlyGetsATask(t *testing.T) {
	p := startHome(t)
	files := pt.Chart("own", "1.0.0").Under("charts/own")
	files["apps/web.yaml"], files["apps/own.yaml"] = hello, "source: charts/own\n"
	p.Commit("home", files)

	p.expect(nil, pt.Files{"README.md": "Other words\n"}, "")
	p.expect(nil, pt.Files{"apps/web.yaml": "# a comment\n" + hello}, "")
	p.expect(plan.Redo{App: "web"}, nil, "install web")
	p.expect(nil, pt.Files{"apps/web.yaml": hello + "values: {message: hi}\n"}, "install web")
	p.expect(nil, pt.Files{"apps/web.yaml": "", "apps/new.yaml": hello}, "install new, remove web")
	planned := p.expect(nil, pt.Files{"charts/own/values.yaml": "a: b\n"}, "install own")
	expect.Equal(t, "the objects", planned.Summaries["own"].Objects, []string{"ConfigMap/own"})
}

func TestAMistakeIsPlacedInItsFile(t *testing.T) {
	p := startHome(t)
	p.refuses(nil, web("values: {}\n"), errs.Invalid, "apps/web.yaml", "source is missing")
	p.refuses(nil, web(hello+"values: {replicas: many}\n"), errs.Invalid, "apps/web.yaml:2", "app catalog hello")
	p.refuses(nil, web(hello+"websites: [{port: 1234}]\n"), errs.NotFound, "apps/web.yaml:2", "has no TCP port 1234")
	p.refuses(nil, pt.Files{"apps/web.yml": hello}, errs.Invalid, "apps/web.yml", "dodo would ignore this file")
	p.refuses(nil, pt.Files{"secrets/key": "plain\n"}, errs.Invalid, "secrets/key", "only files named NAME.age")
	p.refuses(nil, pt.Files{"dns.zone": "www IN A nowhere\n"}, errs.Invalid, "dns.zone")
}

func TestAChartThatDoesNotRenderIsRefusedWithoutTheAppsSecrets(t *testing.T) {
	p := startHome(t)
	p.SetSecret("home", "token", "hunter2-hunter2")
	files := pt.Chart("own", "1.0.0").Under("charts/own")
	files["charts/own/templates/fail.yaml"] = `{{ fail (print "bad token " .Values.token) }}`
	files["apps/own.yaml"] = "source: charts/own\nsecrets: {token: token}\n"
	_, err := p.plan(nil, files)
	expect.Refused(t, err, errs.Invalid, "the chart of own does not render", "bad token")
	if strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the secret is in: %v", err)
	}
}

func TestAtMostTenMistakesAreReported(t *testing.T) {
	p := startHome(t)
	for mistakes, want := range map[int]int{3: 3, 10: 10, 14: 10} {
		files := pt.Files{}
		for i := range mistakes {
			files[fmt.Sprintf("apps/app%d.yaml", i)] = "values: {}\n"
		}
		_, err := p.plan(nil, files)
		expect.Equal(t, "the mistakes", strings.Count(fmt.Sprint(err), "source is missing"), want)
	}
}

func TestNothingRefusesACommitThatIsOnMain(t *testing.T) {
	p := startHome(t)
	p.accepted = true
	files := pt.Files{"apps/bad.yaml": "source: nowhere\n", "apps/web.yaml": hello, "env.yaml": ""}
	p.expect(nil, files, "install bad, install web")
}

func TestAPlanGeneratesTheSecretsThatANewAppNeeds(t *testing.T) {
	p := startHome(t)
	planned := p.expect(nil, pt.Files{"apps/db.yaml": "source: postgresql\n"}, "install db")
	expect.Equal(t, "its secrets", planned.Install[0].Revision.Secrets, []string{"db.password"})
	expect.Equal(t, "in the plan's tree", planned.Tree.Has("secrets/db.password.age"), true)
	expect.Equal(t, "on main", p.Main("home").Has("secrets/db.password.age"), false)
}
