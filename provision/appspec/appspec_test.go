package appspec_test

import (
	"strings"
	"testing"

	"dodo/provision/appspec"
	pt "dodo/provision/provisiontest"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const (
	hello    = "source: hello\n"
	database = "source: postgresql\n"
	image    = "source: image\nvalues: {image: 'example.test/web:1'}\n"
)

// reader reads files that are not committed, as the app web of one target.
type reader struct {
	*pt.Server
	t      *testing.T
	loader *appspec.Loader
	at     target.Target
}

func start(t *testing.T) reader {
	t.Helper()
	t.Parallel()
	s := pt.StartHome(t)
	return reader{s, t, s.Apps.Loader, target.OfEnv(s.Env("home"))}
}

func (r reader) try(file string) (*appspec.App, error) {
	tree := r.Main(r.at.Repository())
	pt.Chart("own", "1.0.0").Under("charts/own").WriteTo(tree)
	tree.Write(target.AppPath(r.at, "web"), []byte(file))
	a, err := appspec.Open(r.t.Context(), r.loader.Sources.Finder(r.at, tree, nil), "web", store.Revision{})
	if err != nil {
		return nil, err
	}
	if err := r.loader.GenerateSecrets(a, tree); err != nil {
		return nil, err
	}
	return a, r.loader.Complete(a, tree)
}

func (r reader) read(file string) *appspec.App {
	r.t.Helper()
	a, err := r.try(file)
	expect.Must(r.t, err)
	return a
}

func TestTheHashesChangeWithWhatRunsAndNothingElse(t *testing.T) {
	r := start(t)
	r.SetSecret("home", "token", "first")
	const base = hello + "secrets: {message: token}\n"
	before := r.read(base).Revision
	changes := func(file string) [2]bool {
		now := r.read(file).Revision
		return [2]bool{now.Hash != before.Hash, now.SpecHash != before.SpecHash}
	}
	nothing, patches, spec := [2]bool{}, [2]bool{true, false}, [2]bool{true, true}
	for more, want := range map[string][2]bool{
		"# a comment\n":                  nothing,
		"network: public\n":              nothing,
		"websites: [{port: http}]\n":     nothing,
		"stopped: true\n":                patches,
		"values: {replicas: 2}\n":        spec,
		"websites: [{subdomain: www}]\n": spec,
		"ports: [{port: http}]\n":        spec,
		"auth: required\n":               spec,
		"network: private\n":             spec,
	} {
		expect.Equal(t, more, changes(base+more), want)
	}
	r.SetSecret("home", "unused", "other")
	expect.Equal(t, "another secret", changes(base), nothing)
	r.SetSecret("home", "token", "second")
	expect.Equal(t, "its secret", changes(base), patches)
}

func TestSecretsFillValuesAndAreHiddenFromMessages(t *testing.T) {
	r := start(t)
	r.SetSecret("home", "token", "hunter2-hunter2\n")
	a := r.read(image + "secrets: {env.TOKEN: token}\n")
	expect.Equal[any](t, "the variables", a.Release(nil).Values["env"], map[string]any{"TOKEN": "hunter2-hunter2"})
	expect.Equal(t, "it shows", strings.Contains(a.Hide.Text("bad: hunter2-hunter2"), "hunter2"), false)

	expect.Equal(t, "a generated one", r.read(database).Revision.Secrets, []string{"web.password"})
	own := r.read(database + "secrets: {password: token}\n")
	expect.Equal(t, "one in its place", own.Revision.Secrets, []string{"token"})
}

func TestAChartIsToldItsAddressesAndItsClient(t *testing.T) {
	r := start(t)
	a := r.read(hello + "websites: [{subdomain: www, path: /app}]\nports: [{port: http}]\noidc: [/back]\n")
	told, _ := a.Release(map[string]int{"http": 30001}).Values["dodo"].(map[string]any)
	expect.Equal[any](t, "the websites", told["websites"], []any{map[string]any{
		"url": "https://www.home.dodo.test/app", "host": "www.home.dodo.test", "path": "/app", "port": "",
	}})
	expect.Equal[any](t, "the ports", told["ports"], []any{
		map[string]any{"protocol": "TCP", "port": "http", "public": 30001},
	})
	client, _ := told["oidc"].(map[string]any)
	expect.Equal[any](t, "the client", client["clientID"], "web")
	expect.Equal(t, "its secret", a.Revision.Secrets, []string{appspec.ClientSecretName("web")})

	expect.Equal(t, "a chart with no dodo.yaml", r.read("source: charts/own\n").Release(nil).Values["dodo"], nil)
}

func TestAFileIsRefusedAtTheLineOfItsMistake(t *testing.T) {
	r := start(t)
	for _, c := range []struct {
		file   string
		code   errs.Code
		reason string
	}{
		{hello + "clusters: all\n", errs.Invalid, "clusters is for infrastructure apps"},
		{hello + "needs: [other]\n", errs.Invalid, "needs is for infrastructure apps"},
		{hello + "websites: [{host: elsewhere}]\n", errs.Invalid, "is not a whole host name"},
		{hello + "ports: [{protocol: sctp, port: 1}]\n", errs.Invalid, "is not a port to publish"},
		{hello + "secrets: {message: none}\n", errs.NotFound, "message: there is no secret of that name"},
		{database + "values: {password: plain}\n", errs.Invalid, "must not be in git in the clear"},
	} {
		_, err := r.try(c.file)
		expect.Refused(t, err, c.code, "apps/web.yaml:2", c.reason)
	}

	r.at = target.Infra{ClusterName: "berlin"}
	for _, line := range []string{"websites: [{}]", "network: private", "auth: required", "clusters: all"} {
		key, _, _ := strings.Cut(line, ":")
		_, err := r.try("source: charts/own\n" + line + "\n")
		expect.Refused(t, err, errs.Invalid, "web.yaml:2", "an infrastructure app has no "+key)
	}
}

func TestARevisionLoadsAsItWasWithTheSecretsThatItWasGivenSince(t *testing.T) {
	r := start(t)
	r.SetSecret("home", "token", "first")
	r.Commit("home", pt.Files{"apps/web.yaml": hello + "secrets: {message: token}\n"})
	revision := r.App("home", "web").Desired
	r.SetSecret("home", "token", "second")
	later := r.Main("home").Commit
	r.Commit("home", pt.Files{"apps/web.yaml": "", secretfile.Path("token"): ""})

	a, err := r.loader.Load(t.Context(), r.at, "web", revision)
	expect.Must(t, err)
	expect.Equal(t, "the revision", a.Revision, revision)
	expect.Equal[any](t, "the secret", a.Values["message"], "first")

	revision.SecretCommits, revision.Stopped = map[string]string{"token": later}, true
	a, err = r.loader.Load(t.Context(), r.at, "web", revision)
	expect.Must(t, err)
	expect.Equal[any](t, "the later secret", a.Values["message"], "second")
	expect.Equal(t, "stopped", a.Revision.Stopped, true)
}
