package appedit_test

import (
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/change"
	pt "dodo/provision/provisiontest"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

type (
	settings = appedit.Settings
	image    = appedit.ImageSettings
)

const (
	hello    = "source: hello\n"
	anImage  = "source: image\n"
	database = "source: postgresql\n"
)

// desk edits the app web in a draft that is never committed.
type desk struct {
	*pt.Server
	t     *testing.T
	draft *change.Draft
	notes string
}

func start(t *testing.T) *desk {
	t.Helper()
	t.Parallel()
	return &desk{Server: pt.StartHome(t), t: t}
}

// begin starts a new draft, with these files in it.
func (d *desk) begin(files pt.Files) {
	d.t.Helper()
	ws, err := d.Git.Changes.Open(d.t.Context(), target.OfEnv(d.Env("home")))
	expect.Must(d.t, err)
	defer ws.Unlock()
	d.notes = ""
	d.draft = ws.Draft(change.Options{Note: func(note string) { d.notes += note + "\n" }})
	files.WriteTo(d.draft.Tree)
}

func (d *desk) edit(file string, s settings) error {
	d.t.Helper()
	d.begin(pt.Files{"apps/web.yaml": file})
	editor, err := d.Apps.Editors.Open(d.t.Context(), d.draft, "web", store.Revision{})
	expect.Must(d.t, err)
	return editor.Apply(d.t.Context(), s)
}

func (d *desk) file() string {
	d.t.Helper()
	data, err := d.draft.Tree.Read("apps/web.yaml")
	expect.Must(d.t, err)
	return string(data)
}

func (d *desk) secret(name string) string {
	d.t.Helper()
	value, err := secretfile.ReadText(d.Store, d.draft.Target, d.draft.Tree, name)
	expect.Must(d.t, err)
	return value
}

var chartLines = regexp.MustCompile(`(?m)^(source|version|digest): .*\n`)

// expect compares what the file says, but for its chart, with a YAML text.
func (d *desk) expect(want string) {
	d.t.Helper()
	got, wanted := map[string]any{}, map[string]any{}
	expect.Must(d.t, yaml.Unmarshal([]byte(chartLines.ReplaceAllString(d.file(), "")), &got))
	expect.Must(d.t, yaml.Unmarshal([]byte("{"+want+"}"), &wanted))
	expect.Equal(d.t, "the file", got, wanted)
}

type editCase struct {
	file     string
	settings settings
	want     string
}

func (d *desk) expectAll(cases ...editCase) {
	d.t.Helper()
	for _, c := range cases {
		expect.Must(d.t, d.edit(c.file, c.settings))
		d.expect(c.want)
	}
}

// list is a flag that is given once for each of the words.
func list(words string) []string { return strings.Fields(words) }

func TestValuesAreSetByTheChartsTypesAndLaterFlagsWin(t *testing.T) {
	const fromSecret = hello + "secrets: {message: token}\n"
	start(t).expectAll(
		editCase{hello, settings{Set: list("replicas=2 message=3")}, `values: {replicas: 2, message: "3"}`},
		editCase{hello, settings{SetString: list("replicas=2")}, `values: {replicas: "2"}`},
		editCase{
			hello, settings{Values: []byte("message: file\nreplicas: 2\n"), Set: list("message=flag")},
			"values: {message: flag, replicas: 2}",
		},
		editCase{hello + "values: {message: a}\n", settings{Unset: list("message")}, ""},
		editCase{hello + "values: {message: a}\n", settings{SetSecret: list("message=s")}, "secrets: {message: s}"},
		editCase{fromSecret, settings{Set: list("message=a")}, "values: {message: a}"},
		editCase{fromSecret, settings{Values: []byte("message: a\n")}, "values: {message: a}"},
		editCase{fromSecret, settings{Unset: list("message")}, ""},
	)
}

func TestAnEditKeepsTheFilesComments(t *testing.T) {
	d := start(t)
	expect.Must(t, d.edit("# why\n"+hello+"values:\n  replicas: 1 # enough\n", settings{Set: list("message=hi")}))
	expect.Contains(t, d.file(), "# why\n", "replicas: 1 # enough\n")
}

func TestAValueThatTheChartGeneratesNeverGoesIntoTheFile(t *testing.T) {
	d := start(t)
	for _, s := range []settings{{Set: list("password=1234")}, {Values: []byte("password: '1234'\n")}} {
		d.expectAll(editCase{database, s, ""})
		expect.Equal(t, "the secret", d.secret("web.password"), "1234")
	}
}

func TestTheFlagsOfAnImageBecomeItsValues(t *testing.T) {
	d := start(t)
	d.expectAll(
		editCase{
			anImage, settings{Image: image{Image: "web:1", Ports: []int{80}, Replicas: new(0)}},
			`values: {image: "web:1", ports: [80], replicas: 0}`,
		},
		editCase{
			anImage, settings{Image: image{Volumes: list("/data:5Gi up:/srv/up")}},
			"values: {volumes: {data: {path: /data, size: 5Gi}, up: {path: /srv/up}}}",
		},
		editCase{
			anImage, settings{Image: image{Env: list("A=1=2"), Secrets: list("B=token")}},
			`values: {env: {A: "1=2"}}, secrets: {env.B: token}`,
		},
		editCase{
			anImage, settings{Image: image{EnvFile: []byte("KEY=hunter2\nEMPTY=\n")}},
			`values: {env: {EMPTY: ""}}, secrets: {env.KEY: web.env.KEY}`,
		},
	)
	expect.Equal(t, "the variable", d.secret("web.env.KEY"), "hunter2")
}

func TestWebsitesAreAddedMovedAndReplaced(t *testing.T) {
	const www = hello + "websites: [{subdomain: www, port: http}]\n"
	start(t).expectAll(
		editCase{hello, settings{Subdomain: list("www")}, "websites: [{subdomain: www, port: http}]"},
		editCase{www, settings{Host: list("a.home.dodo.test")}, "websites: [{host: a.home.dodo.test, port: http}]"},
		editCase{www, settings{Expose: list("81")}, "websites: [{subdomain: www, port: http}, {port: 81}]"},
		editCase{www, settings{Expose: list("81"), Subdomain: list("www")}, "websites: [{subdomain: www, port: 81}]"},
		editCase{www, settings{Expose: list("none api:81")}, "websites: [{service: api, port: 81}]"},
		editCase{www, settings{Expose: list("none")}, "websites: []"},
	)
}

func TestHTTPNamesTheWebPortOfAnImage(t *testing.T) {
	const served = anImage + "values: {image: \"web:1\", ports: [81]}\nwebsites: [{subdomain: www, port: 81}]\n"
	start(t).expectAll(editCase{
		served, settings{Expose: list("http"), Subdomain: list("shop")},
		`values: {image: "web:1", ports: [81]}, websites: [{subdomain: www, port: 81}, {subdomain: shop, port: 81}]`,
	})
}

func TestThePortsOfAPrivateAppComeBackWhenItIsPublicAgain(t *testing.T) {
	const ports = "[{protocol: tcp, port: 80}]"
	const public = hello + "ports: " + ports + "\n"
	const private = hello + "network: private\nportsWhenPublic: " + ports + "\n"
	d := start(t)
	d.expectAll(
		editCase{hello, settings{Publish: list("tcp:80 tcp:80")}, "ports: " + ports},
		editCase{public, settings{Publish: list("none")}, "ports: []"},
		editCase{private, settings{Network: apps.Public}, "network: public, ports: " + ports},
		editCase{private, settings{Network: apps.Public, Publish: list("none")}, "network: public, ports: []"},
		editCase{public, settings{Network: apps.Private}, "network: private, portsWhenPublic: " + ports},
	)
	expect.Contains(t, d.notes, "While web is private, these ports are not published: tcp:80")
}

func TestGroupsComeAndGoWithTheGate(t *testing.T) {
	const guarded = hello + "auth: required\ngroups: [family]\n"
	d := start(t)
	d.expectAll(
		editCase{hello, settings{Groups: list("family")}, "auth: required, groups: [family]"},
		editCase{hello + "oidc: [/back]\n", settings{Groups: list("family")}, "oidc: [/back], groups: [family]"},
		editCase{guarded, settings{Groups: list("none")}, "auth: required"},
		editCase{hello, settings{OIDC: list("none")}, "oidc: []"},
		editCase{guarded, settings{Auth: apps.AuthOff}, `auth: "off"`},
	)
	expect.Contains(t, d.notes, "With sign-in off, web is not limited to these groups: family")
}

func TestAFlagThatCannotBeWrittenIsRefused(t *testing.T) {
	d := start(t)
	for _, c := range []editCase{
		{hello, settings{Set: list("message")}, "a --set has no = in it"},
		{hello, settings{Unset: list("message=a")}, "an --unset has an = in it"},
		{hello, settings{Values: []byte("a: [")}, "the values on standard input"},
		{hello, settings{Publish: list("80")}, "is not a port to publish"},
		{hello, settings{Image: image{Memory: "1Gi"}}, "those flags are for an app made with `app run`"},
		{anImage, settings{Image: image{Volumes: list("/host:/data")}}, "No folder of a host can be mounted"},
		{anImage, settings{Image: image{Env: list("A")}}, "a variable has no = in it"},
		{database, settings{Values: []byte("password: 1234\n")}, "YAML would not read it as text"},
	} {
		expect.Refused(t, d.edit(c.file, c.settings), errs.Invalid, c.want)
	}
	err := d.edit(hello+"values: {message: a}\n", settings{Unset: list("mesage")})
	expect.Refused(t, err, errs.NotFound, `neither web nor its chart sets "mesage"`, "message")
}

func TestARedirectGoesToTheWebsiteThatIsMeant(t *testing.T) {
	const two = hello + "websites: [{host: a.test, redirectFrom: [old.test]}, {host: b.test}]\n"
	d := start(t)
	d.expectAll(
		editCase{two, settings{RedirectFrom: list("WWW.b.test x.test")},
			"websites: [{host: a.test, redirectFrom: [old.test, x.test]}, {host: b.test, redirectFrom: [www.b.test]}]"},
		editCase{two, settings{Expose: list("http"), Host: list("c.test"), RedirectFrom: list("old.test")},
			"websites: [{host: a.test}, {host: b.test}, {host: c.test, port: http, redirectFrom: [old.test]}]"},
		editCase{two, settings{Expose: list("http"), Host: list("a.test")},
			"websites: [{host: a.test, port: http, redirectFrom: [old.test]}, {host: b.test}]"},
		editCase{two, settings{RedirectFrom: list("none")}, "websites: [{host: a.test}, {host: b.test}]"},
		editCase{two, settings{RemoveHosts: list("old.test B.test")}, "websites: [{host: a.test}]"},
	)
	expect.Refused(t, d.edit(two, settings{RemoveHosts: list("c.test")}), errs.NotFound,
		"no website or redirect at c.test")
	expect.Refused(t, d.edit(hello, settings{Expose: list("none"), RedirectFrom: list("c.test")}), errs.Invalid,
		"has no website for c.test to redirect to")
}
