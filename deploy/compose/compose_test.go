package compose

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/expect"
	"dodo/store/util/folder"
)

// input reads a compose file, which further files may follow as in a txtar archive.
func input(files string) Input {
	archive := txtar.Parse([]byte(files))
	in := Input{
		App: "app", Main: []string{"compose.yaml"}, Files: folder.Files{"compose.yaml": {Data: archive.Comment}},
	}
	for _, file := range archive.Files {
		in.Files[file.Name] = folder.File{Data: file.Data}
	}
	return in
}

// web is a file with one service, which has some further lines from line 4 on.
func web(lines ...string) Input {
	return input("services:\n  web:\n    image: web\n    " + strings.Join(lines, "\n    ") + "\n")
}

type result struct {
	objects []any
	Report
}

func translate(t *testing.T, in Input) result {
	t.Helper()
	objects, report, err := Translate(in)
	expect.Must(t, err)
	return result{objects, report}
}

func all[T any](r result) (list []*T) {
	for _, obj := range r.objects {
		if typed, ok := obj.(*T); ok {
			list = append(list, typed)
		}
	}
	return list
}

func (r result) pod(t *testing.T, label string) corev1.PodTemplateSpec {
	t.Helper()
	for _, d := range all[appsv1.Deployment](r) {
		if d.Name == "app."+label {
			return d.Spec.Template
		}
	}
	t.Fatalf("there is no Deployment for %s", label)
	return corev1.PodTemplateSpec{}
}

func (r result) env(label string) map[string]string {
	env := map[string]string{}
	for _, secret := range all[corev1.Secret](r) {
		for name, value := range secret.Data {
			if secret.Name == "app."+label+".env" {
				env[name] = string(value)
			}
		}
	}
	return env
}

func (r result) claims() (names []string) {
	for _, claim := range all[corev1.PersistentVolumeClaim](r) {
		names = append(names, claim.Name)
	}
	return names
}

// startVariable returns one of the container that prepares a pod.
func startVariable(pod corev1.PodTemplateSpec, name string) string {
	env := pod.Spec.InitContainers[0].Env
	return env[slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name })].Value
}

func refusal(t *testing.T, in Input) string {
	t.Helper()
	_, _, err := Translate(in)
	refusals, ok := errors.AsType[Refusals](err)
	if !ok {
		t.Fatalf("%s is accepted", in.Files["compose.yaml"].Data)
	}
	if slices.ContainsFunc(refusals, func(r Refusal) bool { return r.Hint == "" }) {
		t.Errorf("a refusal has no hint: %v", err)
	}
	return err.Error()
}

func TestARefusalHasItsLineAndReason(t *testing.T) {
	for line, reason := range map[string]string{
		"privileged: true":                       "take over its machine",
		"network_mode: host":                     "cannot have its machine's network",
		"network_mode: service:vpn":              "address of its own",
		"pid: host":                              "only its own processes",
		"devices: [/dev/dri]":                    "no device",
		"cap_add: [net_admin]":                   "NET_ADMIN reaches beyond",
		"security_opt: ['seccomp=unconfined']":   "how the kernel confines it",
		"sysctls: {net.ipv4.ip_forward: 1}":      "cannot set net.ipv4.ip_forward",
		"volumes: ['/run/docker.sock:/d.sock']":  "there is no Docker here",
		"volumes: ['/:/host']":                   "sees nothing of its machine",
		"volumes: ['./app.conf:/etc/app.conf']":  "./app.conf is not in the app's folder",
		"env_file: app.env":                      "app.env is not in the app's folder",
		"user: wiki":                             "only by number",
		"depends_on: [db]":                       "has no service db",
		"depends_on: [web]":                      "would wait for each other",
		"build: https://example.org/code.git":    "builds only what is in the app's folder",
		"build: .":                               "Dockerfile is not in the app's folder",
		"post_start: [{command: id}]":            "cannot do what this key asks",
		"enviroment: [A=b]":                      "Docker Compose would refuse this too",
		"ports: ['80:http']":                     "Docker Compose would refuse this too",
		"environment: ['A=${TOKEN:?ask Ana}']":   "the variable TOKEN must be set: ask Ana; give it with --env TOKEN=",
		"volumes: ['${DATA}:/data']":             "set DATA with --env",
		"secrets: [token]":                       "token is not declared",
		"entrypoint: []":                         "nothing to run",
		"extends: {file: base.yaml, service: a}": "must be beside this one",
	} {
		expect.Contains(t, refusal(t, web(line)), "compose.yaml:4: services.web.", reason)
	}
}

func TestNothingIsReadFromTheServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.yaml")
	expect.Must(t, os.WriteFile(path, []byte("services: {base: {image: leaked}}\n"), 0o600))
	t.Setenv("SERVER_TOKEN", "leaked")
	for _, in := range []Input{
		input("include: [" + path + "]"),
		input("include: [{path: other.yaml, env_file: " + path + "}]\n-- other.yaml --\n"),
		web("env_file: " + path),
		web("extends: {file: " + path + ", service: base}"),
		input("x-a: &a {extends: {file: " + path + ", service: base}}\nservices: {web: {<<: *a}}"),
		input("jobs: {web: {extends: {file: " + path + ", service: base}}}"),
		input("services: {web: {image: a, secrets: [s]}}\nsecrets: {s: {file: " + path + "}}"),
		input("services: {web: {extends: {file: b.yaml, service: b}}}\n-- b.yaml --\n" +
			"services: {b: {extends: {file: " + path + ", service: base}}}"),
	} {
		if words := refusal(t, in); strings.Contains(words, "leaked") {
			t.Error(words)
		}
	}
	r := translate(t, web("environment: [SERVER_TOKEN, 'B=$SERVER_TOKEN']", "label_file: "+path))
	expect.Equal(t, "the variables", r.env("web"), map[string]string{"B": ""})
}

func TestWhatIsLeftOutIsNoted(t *testing.T) {
	r := translate(t, web("ulimits: {nofile: 9}", "labels: [a=b]", "dns: 9.9.9.9", "cap_add: [IPC_LOCK]",
		"volumes: ['/etc/localtime:/etc/localtime:ro']", "environment: [A=$UNSET]", "privileged: false"))
	expect.Contains(t, strings.Join(r.Notes, "\n"),
		"compose.yaml:6: web: dns is left out", "compose.yaml:7: web: the capability IPC_LOCK is left out",
		"/etc/localtime is not mounted", "count as empty: UNSET;", "no effect here: labels, ulimits")
}

func TestTextStaysAsItIsWritten(t *testing.T) {
	in := web(`command: sh -c 'echo $$(date) $$HOME $WORD'`,
		"environment: {A: yes, B: 1.10, C: 007, D: 2026-01-31, E: true, F: $WORD}")
	in.Given = map[string]string{"WORD": "$(A): {x}"}
	r := translate(t, in)
	expect.Equal(t, "the arguments", r.pod(t, "web").Spec.Containers[0].Args,
		[]string{"sh", "-c", "echo $$(date) $$HOME $$(A): {x}"})
	expect.Equal(t, "the variables", r.env("web"),
		map[string]string{"A": "yes", "B": "1.10", "C": "007", "D": "2026-01-31", "E": "true", "F": "$(A): {x}"})
}

func TestAVariableComesFromTheFirstThatHasIt(t *testing.T) {
	in := web("env_file: [.env, more.env]", "environment: [A, 'B=${B:-file}', C=$C, D=$D, E=own]")
	in.Files["more.env"] = folder.File{Data: []byte("\ufeffE=more\r\nF=${A}!\r\n")}
	in.Given, in.Provided = map[string]string{"A": "given"}, map[string]string{"A": "provided", "B": "provided"}
	in.Defaults = map[string]string{"B": "default", "C": "$B too", "D": "$D"}
	expect.Equal(t, "the variables", translate(t, in).env("web"),
		map[string]string{"A": "given", "B": "provided", "C": "provided too", "D": "", "E": "own", "F": "given!"})
}

func TestFilesOverrideIncludeAndExtend(t *testing.T) {
	in := input(`include: [db/compose.yaml]
services:
  web:
    extends: {file: base.yaml, service: base}
    privileged: true
    ports: ["80:80"]
    depends_on: [db]
  debug: {image: debug, profiles: [tools]}
-- base.yaml --
services: {base: {image: web, environment: [A=base]}, unused: {image: a, privileged: true}}
-- override.yaml --
services: {web: {privileged: !reset null, ports: !override ["81:81"]}}
-- db/compose.yaml --
services: {db: {image: db, volumes: ["./data:/data"]}}
`)
	in.Main = append(in.Main, "override.yaml")
	r := translate(t, in)
	expect.Equal(t, "the services", len(r.Services), 2)
	expect.Equal(t, "the variables", r.env("web"), map[string]string{"A": "base"})
	expect.Contains(t, r.Services[0].Becomes[1], "keeps /data in the volume folder/db/data")
	expect.Contains(t, strings.Join(r.Notes, "\n"), "debug is left out", "apps reach 81/tcp;")
}

func TestEachMountGetsItsVolume(t *testing.T) {
	in := input(`services:
  web:
    image: postgres:16
    volumes: ["my_data:/a", /b, "./up:/c", "./up/x:/d", "/srv/music:/e", "media:/f:ro", "./site:/g:ro", "./a.db:/a.db"]
volumes: {media: {external: true}}
-- site/index.html --
`)
	r := translate(t, in)
	expect.Equal(t, "the claims", r.claims(),
		[]string{"app--folder", "app--host", "app--my-data", "app--web-b", "app--web-var-lib-postgresql-data"})
	expect.Contains(t, strings.Join(r.Services[0].Becomes, "\n"), "/d in the volume folder/up/x",
		"/e in the volume host/srv/music", "shared volume media at /f",
		"a copy of site at /g", "/a.db in the volume folder/a.db")
	expect.Equal(t, "what is filled", r.pod(t, "web").Spec.InitContainers[1].Args[1], "/a")
	expect.Equal(t, "the labels", r.pod(t, "web").Labels["shares.dodo/media"], "true")

	in = web("volumes: ['zed:/z']")
	in.Images = map[string]Image{"web": {Config: store.ImageConfig{Volumes: []string{"/a", "/tmp", "/z/"}}}}
	expect.Equal(t, "the claims", translate(t, in).claims(), []string{"app--web-a", "app--zed"})
}

func TestWhatAServiceCanWriteToLasts(t *testing.T) {
	r := translate(t, input(`services:
  a: {image: a, volumes: ["./html:/out", "./acme.json:/acme.json", "../up:/x", "/up:/y"]}
  b: {image: a, volumes: ["./html/site:/in:ro", "./b.conf:/b.conf:ro"]}
-- html/site/index.html --
-- acme.json --
{}
-- b.conf --
`))
	expect.Contains(t, strings.Join(slices.Concat(r.Services[0].Becomes, r.Services[1].Becomes), "\n"),
		"/acme.json in the volume folder/acme.json", "/in in the volume folder/html/site", "a copy of b.conf",
		"/x in the volume host/up/up", "/y in the volume host/up")
}

func TestServicesWaitAndRunOnce(t *testing.T) {
	r := translate(t, input(`services:
  web:
    image: a
    depends_on:
      db: {condition: service_healthy}
      cache: {condition: service_started}
      migrate: {condition: service_completed_successfully}
  db: {image: a, restart: "no", healthcheck: {test: exit $$A, start_period: 1h}}
  cache: {image: a, healthcheck: {test: [CMD, ping]}}
  migrate: {image: a}
  chown: {image: a, restart: "no"}
  minio-init: {image: a, restart: on-failure}
  store: {image: "postgres:16", restart: "no"}
`))
	expect.Equal(t, "what it waits for", startVariable(r.pod(t, "web"), "DODO_AWAIT"),
		"cache=cache.app db=app--db migrate=app--migrate")
	for name, want := range map[string]string{
		"migrate": "dodo-done", "chown": "dodo-done", "minio-init": "dodo-done", "db": "db", "store": "store",
		"web": "web",
	} {
		expect.Equal(t, name+"'s container", r.pod(t, name).Spec.Containers[0].Name, want)
	}
	db := r.pod(t, "db").Spec.Containers[0]
	expect.Equal(t, "the check", db.StartupProbe.Exec.Command, []string{"/bin/sh", "-c", "exit $$A"})
	expect.Equal(t, "its tries", db.StartupProbe.FailureThreshold, 3600+3*30)
	expect.Equal(t, "its liveness check", db.LivenessProbe, nil)
}

func TestOnlyNamesThatAreUsedCostAContainer(t *testing.T) {
	r := translate(t, input(`services:
  a: {image: a, environment: ["URL=http://shop_b_1/", HOST=the_store], links: ["b:bee"]}
  b: {image: a, container_name: unused}
  c: {image: a, container_name: the_store}
`))
	expect.Equal(t, "the names", startVariable(r.pod(t, "a"), "NAMES"), "shop_b_1=b the_store=c bee=b")
	expect.Equal(t, "the containers before b", len(r.pod(t, "b").Spec.InitContainers), 1)
}

func TestAChangeReplacesOnlyItsServiceAndThoseThatDependOnIt(t *testing.T) {
	in := input("services: {web: {image: a, depends_on: [api]}, api: {image: a, environment: [A]}, db: {image: a}}")
	before := translate(t, in)
	expect.Equal(t, "a second run", object.JSON(translate(t, in).objects), object.JSON(before.objects))
	in.Given = map[string]string{"A": "b"}
	after := translate(t, in)
	for name, want := range map[string]bool{"web": true, "api": true, "db": false} {
		isNew := string(object.JSON(before.pod(t, name))) != string(object.JSON(after.pod(t, name)))
		expect.Equal(t, name+" is replaced", isNew, want)
	}
}

func TestAWebsiteMayNameThePortOfDockersHost(t *testing.T) {
	in := web("ports: ['8080:80']")
	in.Targets = []Target{{Port: "8080", Protocol: "TCP"}}
	r := translate(t, in)
	expect.Equal(t, "its target", all[corev1.Service](r)[1].Spec.Ports[1].TargetPort.IntVal, 80)
	expect.Equal(t, "the notes", r.Notes, nil)
}

func TestSettingsAreChecked(t *testing.T) {
	for values, reason := range map[string]string{
		`{"service": {}}`:                         `unknown field "service"`,
		`{"services": {"db": {}}}`:                `has no service "db"; it has web`,
		`{"services": {"web": {"memory": "1g"}}}`: `services.web.memory cannot be "1g"`,
		`{"volumes": {"data": {"size": "1Gi"}}}`:  `has no volume "data"`,
	} {
		in := web()
		in.Values = []byte(values)
		expect.Contains(t, refusal(t, in), reason)
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add("services: {a: {image: a, ports: ['1:2'], "+
		"volumes: ['./a:/b', {type: bind, source: c, target: /d, content: e}]}}", "")
	f.Add("include: [b]\nservices: {a: {build: ., extends: {file: b, service: c}}}", "services: {c: {image: c}}")
	f.Fuzz(func(t *testing.T, main, other string) {
		in := input("")
		in.Files["compose.yaml"], in.Files["b"] = folder.File{Data: []byte(main)}, folder.File{Data: []byte(other)}
		objects, _, err := Translate(in)
		if (err == nil) == (len(objects) == 0) {
			t.Errorf("%d objects, and the error %v", len(objects), err)
		}
	})
}
