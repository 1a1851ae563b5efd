package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func killAtRandom(t *testing.T) {
	r := newRig(t)
	r.populate(3)
	for range pick(8, 200) {
		r.during(func(excuse func()) {
			time.Sleep(time.Duration(r.random.Int64N(int64(time.Second))))
			excuse()
			r.kill()
		})
		// Now and then, the recovery is cut short too.
		if r.restart(); r.random.IntN(5) == 0 {
			time.Sleep(time.Duration(r.random.Int64N(int64(200 * time.Millisecond))))
			r.restart()
		}
		r.verify()
	}
	r.kill()
	r.checkStore()
}

// through starts dodo again after every stop, until its jobs have ended and a condition holds.
// cause is how the command ended that made those jobs, whose answer a stop may have cut off.
func (r *rig) through(cause error, condition func() error) {
	r.Helper()
	if cause != nil {
		r.until(func() error {
			if r.dead() {
				return nil
			}
			return cause
		})
	}
	r.until(func() error {
		for r.dead() {
			r.restart()
		}
		if err := r.idle(); err != nil {
			return err
		}
		return condition()
	})
}

// stopAtBoundaries runs every kind of job in a dodo that kills itself between steps.
func stopAtBoundaries(t *testing.T) {
	r := newRig(t)
	stops, cluster := r.path("stops"), r.flags
	armed := []string{"DODO_TEST_SOAK=" + os.Getenv("DODO_TEST_SOAK"), "SSL_CERT_FILE=" + r.path("pebble.pem"), "DODO_TEST_STOPS=" + stops}
	r.environ, r.flags = armed, nil
	unarmed := func(script string) {
		r.environ = nil
		r.restart()
		r.check(r.shell("%s", script))
		r.environ = armed
		r.restart()
	}
	// A stop comes only once a job is stored, so even a change that got no answer must be there.
	home := r.newTenant()
	change := func(err error) {
		t.Helper()
		if home.maybe != nil {
			home.sure, home.maybe = home.maybe, nil
		}
		r.through(err, r.agreement)
	}
	command := func(script string) {
		t.Helper()
		change(home.change(nil, "%s", strings.ReplaceAll(script, "ENV", home.name)))
	}
	shows := func(script string) func() error { return func() error { return r.shell("%s", script) } }

	// The environment comes before its cluster.
	r.start()
	change(home.create())
	r.flags = cluster
	r.restart()
	r.through(nil, shows("ssh dodo env list | grep default"))
	change(home.install("a0"))
	change(home.update("a0", "--detach"))
	command("ssh dodo app restart ENV a0")
	// A stop amends the release that runs, while a change that has failed waits.
	failing := fmt.Sprintf("ssh dodo app update %s a0 --subdomain moved --timeout 1ns --detach >failed", home.name)
	unarmed(failing + "; ! ssh dodo job status $(cat failed) --follow")
	r.judged[strings.TrimSpace(r.read(r.path("failed")))] = true
	r.through(r.shell("ssh dodo app stop %s a0", home.name), shows("ssh dodo app list "+home.name+" | grep 'stopped (change failed)'"))
	command("ssh dodo app discard ENV a0")
	command("ssh dodo app start ENV a0")
	command("ssh dodo env set ENV --memory 8Gi")
	change(r.kube.ConfigMaps("env-"+home.name).Delete(t.Context(), "a0", meta.DeleteOptions{}))
	command("ssh dodo app backup ENV a0 >cut.tgz")
	unarmed(fmt.Sprintf("ssh dodo app backup %s a0 >a0.tgz", home.name))
	command("ssh dodo app restore ENV a0 <a0.tgz")
	if soak {
		change(home.push("a1", "a0"))
		change(home.install("a0"))
		change(home.toggleRecord("t0"))
		change(home.setSecret())
		command("ssh dodo app stop ENV a0")
		command("ssh dodo app start ENV a0")
		command("ssh dodo env set ENV --add-domain ENV.example.test")
		command("ssh dodo cert renew ENV")
		command("ssh dodo env sync ENV")
		other := r.newTenant()
		r.through(other.create(), r.agreement)

		// Data survives a restore whose steps all run twice.
		box := func(script string) string { return strings.ReplaceAll(script, "BOX", other.name+" box") }
		unarmed(box(`ssh dodo app run BOX --image busybox:1.35 --volume /data -- sh -c "'trap exit TERM; sleep 9999 & wait'"
			echo kept | ssh dodo app exec BOX -- tee /data/file; ssh dodo app backup BOX >box.tgz; ssh dodo app exec BOX -- rm /data/file`))
		r.through(r.shell("%s", box("ssh dodo app restore BOX <box.tgz")), shows(box("ssh dodo app exec BOX -- grep kept /data/file")))
		r.through(other.delete(), r.agreement)
	}
	change(home.remove("a0"))

	r.flags = append(r.flags, "--acme-directory", r.startPebble())
	r.restart()
	r.through(nil, shows("ssh dodo cert list "+home.name+` --json | grep '"trusted":true'`))
	change(home.delete())

	r.must("git", "clone", "-q", "dodo:infra")
	r.write("infra/charts/empty/Chart.yaml", "{apiVersion: v2, name: empty, version: 1.0.0}")
	r.write("infra/charts/empty/templates/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }}")
	for _, app := range [][2]string{{"first", ""}, {"second", r.prefix + "first"}} {
		r.write("infra/apps/"+r.prefix+app[0]+".yaml", "{source: charts/empty, clusters: all, needs: ["+app[1]+"]}")
		r.through(r.shell("cd infra; push . Add -o detach"), func() error {
			_, err := r.kube.ConfigMaps("dodo-system").Get(t.Context(), r.prefix+app[0], meta.GetOptions{})
			return err
		})
	}
	r.flags = nil
	r.through(r.shell("ssh dodo cluster remove default"), shows(`ssh dodo cluster list --json | grep -Fx '[]'`))
	r.kill()
	r.checkStore()

	made := r.read(stops)
	kinds := strings.Fields(r.read(stops + ".kinds"))
	// Only the release makes jobs with these. upgrade/interrupted.txtar stops at them.
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == "cluster.leave" || kind == "cluster.forget" })
	for _, kind := range kinds {
		if !strings.Contains(strings.ReplaceAll(made, "\n", " "), "after "+kind+" ") {
			t.Errorf("never stopped after a step of kind %s; add a job that has one", kind)
		}
	}
	t.Logf("%d stops, at %d kinds of step", strings.Count(made, "\n"), len(kinds))
}

// startPebble returns the directory of a CA that takes every challenge as met.
func (r *rig) startPebble() string {
	r.check(r.shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=pebble -addext subjectAltName=IP:127.0.0.1 -keyout pebble.key -out pebble.pem"))
	r.write("pebble.json", fmt.Sprintf(`{"pebble": {"listenAddress": %q, "certificate": "pebble.pem", "privateKey": "pebble.key", "retryAfter": {"authz": 1, "order": 1}}}`, r.address(acmeSlot)))
	pebble := r.command(r.Context(), "PEBBLE_VA_ALWAYS_VALID=1", "PEBBLE_VA_NOSLEEP=1", filepath.Join(os.Getenv(builtVariable), "pebble"), "-config", "pebble.json", "-dnsserver", r.address(dnsSlot))
	r.check(pebble.Start())
	r.Cleanup(func() { _ = pebble.Wait() })
	directory := "https://" + r.address(acmeSlot) + "/dir"
	r.until(func() error { return r.shell("curl -sS --cacert pebble.pem %s", directory) })
	return directory
}
