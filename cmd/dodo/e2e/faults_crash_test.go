package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/apps/builtin/dns/lookup/lookuptest"
)

// testRandomKills shares the long form's kills among several dodos, as each spends half of its time waiting.
func testRandomKills(t *testing.T) {
	t.Parallel()
	for i := range pick(1, 4) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.seed += uint64(i)
			r.random = rand.New(rand.NewPCG(r.seed, 0))
			r.killAtRandom(pick[int32](10, 250))
		})
	}
}

func (r *rig) killAtRandom(times int32) {
	r.populate(3)
	// Each start but the first follows a kill.
	for r.starts.Load() <= times {
		r.changeDuring(func(allowFailures func()) {
			r.sleepUpTo(time.Second)
			allowFailures()
			r.kill()
		})
		r.restart()
		// Now and then, the recovery is cut short too.
		if r.random.IntN(5) == 0 {
			r.sleepUpTo(200 * time.Millisecond)
			r.restart()
		}
		r.verify()
	}
	r.kill()
	r.checkStore()
}

// restartUntil starts dodo again after every stop, until its jobs have ended and a condition holds.
// cause is how the command ended that made those jobs, whose answer a stop may have cut off.
func (r *rig) restartUntil(cause error, condition func() error) {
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

// succeeds is the condition that a shell script succeeds.
func (r *rig) succeeds(script string) func() error {
	return func() error { return r.shell("%s", script) }
}

// boundaryTest runs jobs in a dodo that kills itself between steps.
type boundaryTest struct {
	*rig
	home *tenant
}

// testStopsAtBoundaries runs every kind of job that way.
func testStopsAtBoundaries(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	b := boundaryTest{rig: r, home: r.newTenant()}
	home, clusterFlags := b.home, r.flags
	r.environ = []string{
		"DODO_TEST_SOAK=" + os.Getenv("DODO_TEST_SOAK"),
		"DODO_TEST_STOPS=" + r.path("stops"),
		"SSL_CERT_FILE=" + r.path("pebble.pem"),
	}

	// The environment comes before its cluster.
	r.flags = nil
	r.start()
	b.finish(home.create())
	r.flags = clusterFlags
	r.restart()
	r.restartUntil(nil, r.succeeds("ssh dodo env list | grep default"))

	b.runAppJobs()
	if soak {
		b.runLongJobs()
	}
	b.runUpkeepJobs()
	b.runHostJobs()

	r.flags = append(r.flags, "--acme-directory", r.startPebble())
	r.restart()
	r.restartUntil(nil, r.succeeds("ssh dodo cert list "+home.name+` --json | grep '"trusted":true'`))
	b.finish(home.update("a0", "--subdomain a.b --detach"))
	r.restartUntil(nil, r.succeeds("ssh dodo cert list "+home.name+" | grep '^a.b.*yes'"))
	b.finish(home.remove("a0"))
	b.finish(home.delete())

	b.runInfraJobs()
	r.flags = nil
	noClusters := r.succeeds(`ssh dodo cluster list --json | grep -Fx '[]'`)
	r.restartUntil(r.shell("ssh dodo cluster remove default"), noClusters)
	r.kill()
	r.checkStore()
	b.checkStoppedAt(func(kind string) bool {
		// Only the release makes jobs with the first two. upgrade/interrupted.txtar stops at them.
		isOld := kind == "cluster.leave" || kind == "cluster.forget"
		// The scripts in nat stop at these, which need a second cluster.
		needsTwo := kind == "cluster.check-relay" || strings.HasPrefix(kind, "move.")
		return !isOld && !needsTwo && !deployKinds.MatchString(kind)
	})
}

// finish sees a change through, which ended with err.
func (b boundaryTest) finish(err error) {
	b.Helper()
	// A stop comes only once a job is stored, so even a change that got no answer must be there.
	if b.home.unconfirmed != nil {
		b.home.confirmed, b.home.unconfirmed = b.home.unconfirmed, nil
	}
	b.restartUntil(err, b.checkConsistent)
}

// runJob sees a script through, in which ENV is the environment.
func (b boundaryTest) runJob(script string) {
	b.Helper()
	b.finish(b.home.change(nil, "%s", strings.ReplaceAll(script, "ENV", b.home.name)))
}

// withoutStops runs a script in a dodo that does not kill itself.
func (b boundaryTest) withoutStops(script string) {
	environ := b.environ
	b.environ = nil
	b.restart()
	b.check(b.shell("%s", script))
	b.environ = environ
	b.restart()
}

func (b boundaryTest) runAppJobs() {
	env := b.home.name
	b.finish(b.home.install("a0"))
	b.finish(b.home.update("a0", "--detach"))
	b.runJob("ssh dodo app restart ENV a0")

	// A stop amends the release that runs, while a change that has failed waits.
	failing := fmt.Sprintf("ssh dodo app update %s a0 --subdomain moved --timeout 1ns --detach >failed", env)
	b.withoutStops(failing + "; ! ssh dodo job status $(cat failed) --follow")
	b.checkedJobs[strings.TrimSpace(b.read(b.path("failed")))] = true
	stopped := b.succeeds("ssh dodo app list " + env + " | grep 'stopped (change failed)'")
	b.restartUntil(b.shell("ssh dodo app stop %s a0", env), stopped)
	b.runJob("ssh dodo app discard ENV a0")
	b.runJob("ssh dodo app start ENV a0")

	b.runJob("ssh dodo env set ENV --memory 8Gi")
	b.finish(b.kube.ConfigMaps("env-"+env).Delete(b.Context(), "a0", meta.DeleteOptions{}))
	b.runJob("ssh dodo app backup ENV a0 >cut.tgz")
	b.withoutStops(fmt.Sprintf("ssh dodo app backup %s a0 >a0.tgz", env))
	b.runJob("ssh dodo app restore ENV a0 <a0.tgz")
}

// runUpkeepJobs backs an app up to a folder, and has it sleep and wake.
func (b boundaryTest) runUpkeepJobs() {
	env := b.home.name
	b.check(b.shell("ssh dodo backup target add disk %s --env %s --every off", b.TempDir(), env))
	b.restartUntil(b.shell("ssh dodo backup run %s", env), b.succeeds("ssh dodo backup list "+env+" | grep /a0"))
	b.runJob("ssh dodo backup verify ENV")
	b.runJob("ssh dodo backup prune ENV")

	nap := func(script string) string { return strings.ReplaceAll(script, "ENV", env) }
	b.withoutStops(nap("ssh dodo app install ENV hello --name nap --network private --sleep-after 5s"))
	b.restartUntil(nil, b.succeeds(nap("ssh dodo job list ENV | grep 'done.*Put nap'")))
	b.restartUntil(b.shell("%s", nap("ssh dodo app exec ENV nap -- true")),
		b.succeeds(nap("ssh dodo job list ENV | grep 'done.*Wake nap'")))
	b.withoutStops(nap("ssh dodo app remove ENV nap --purge"))
}

// runHostJobs proves a name and gives it up, and does the same with a domain.
func (b boundaryTest) runHostJobs() {
	env, flags := b.home.name, b.flags
	resolver := lookuptest.Start(b,
		"*.customer.test. CNAME portal."+env+".dodo.test.", "*."+env+".dodo.test. A 127.0.0.1")
	b.flags = append(slices.Clone(flags), "--dns-resolver", resolver.Address)
	b.restart()
	name := env + ".customer.test"
	b.restartUntil(b.shell("ssh dodo host add %s %s", env, name), func() error {
		return errors.Join(b.checkAdmitted(name, true), b.shell("ssh dodo host list %s | grep '%s.*live'", env, name))
	})
	b.restartUntil(b.shell("ssh dodo host remove %s %s", env, name), func() error {
		return b.checkAdmitted(name, false)
	})
	b.flags = flags
	b.restart()
	b.withoutStops(fmt.Sprintf("ssh dodo env set %s --add-domain %[1]s.gone.test", env))
	b.runJob("ssh dodo env set ENV --remove-domain ENV.gone.test")
}

// checkAdmitted compares want with whether the namespace tells the admission policy of a host name.
func (b boundaryTest) checkAdmitted(host string, want bool) error {
	namespace, err := b.kube.Namespaces().Get(b.Context(), "env-"+b.home.name, meta.GetOptions{})
	if err != nil {
		return err
	}
	if strings.Contains(fmt.Sprint(namespace.Annotations), host) != want {
		return fmt.Errorf("the namespace has the annotations %v", namespace.Annotations)
	}
	return nil
}

// runLongJobs has the jobs that bring no further kind of step.
func (b boundaryTest) runLongJobs() {
	b.finish(b.home.push("a1", "a0"))
	b.finish(b.home.install("a0"))
	b.finish(b.home.toggleRecord("t0"))
	b.finish(b.home.setSecret())
	b.runJob("ssh dodo app stop ENV a0")
	b.runJob("ssh dodo app start ENV a0")
	b.runJob("ssh dodo env set ENV --add-domain ENV.example.test")
	b.runJob("ssh dodo cert renew ENV")
	b.runJob("ssh dodo env sync ENV")
	other := b.newTenant()
	b.restartUntil(other.create(), b.checkConsistent)

	// Data survives a restore whose steps all run twice.
	box := func(script string) string { return strings.ReplaceAll(script, "BOX", other.name+" box") }
	b.withoutStops(box(`
		ssh dodo app run BOX --image busybox:1.35 --volume /data -- sh -c "'trap exit TERM; sleep 9999 & wait'"
		echo kept | ssh dodo app exec BOX -- tee /data/file
		ssh dodo app backup BOX >box.tgz
		ssh dodo app exec BOX -- rm /data/file`))
	restored := b.succeeds(box("ssh dodo app exec BOX -- grep kept /data/file"))
	b.restartUntil(b.shell("%s", box("ssh dodo app restore BOX <box.tgz")), restored)
	b.restartUntil(other.delete(), b.checkConsistent)
}

func (b boundaryTest) runInfraJobs() {
	b.must("git", "clone", "-q", "dodo:infra")
	b.write("infra/charts/empty/Chart.yaml", "{apiVersion: v2, name: empty, version: 1.0.0}")
	b.write("infra/charts/empty/templates/map.yaml",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }}")
	first, second := b.prefix+"first", b.prefix+"second"
	for _, app := range []struct{ name, needs string }{{first, ""}, {second, first}} {
		b.write("infra/apps/"+app.name+".yaml", "{source: charts/empty, clusters: all, needs: ["+app.needs+"]}")
		b.restartUntil(b.shell("cd infra; push . Add -o detach"), func() error {
			_, err := b.kube.ConfigMaps("dodo-system").Get(b.Context(), app.name, meta.GetOptions{})
			return err
		})
	}
}

func (b boundaryTest) checkStoppedAt(isCovered func(kind string) bool) {
	stops := b.read(b.path("stops"))
	kinds := strings.Fields(b.read(b.path("stops.kinds")))
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return !isCovered(kind) })
	for _, kind := range kinds {
		if !strings.Contains(strings.ReplaceAll(stops, "\n", " "), "after "+kind+" ") {
			b.Errorf("never stopped after a step of kind %s; add a job that has one", kind)
		}
	}
	b.Logf("%d stops, at %d kinds of step", strings.Count(stops, "\n"), len(kinds))
}

const pebbleConfig = `{"pebble": {
	"listenAddress": %q,
	"certificate": "pebble.pem",
	"privateKey": "pebble.key",
	"retryAfter": {"authz": 1, "order": 1}
}}`

// startPebble returns the directory of a CA that takes every challenge as met.
func (r *rig) startPebble() string {
	r.must("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=pebble", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "pebble.key", "-out", "pebble.pem")
	r.write("pebble.json", fmt.Sprintf(pebbleConfig, r.address(acmeSlot)))
	pebble := r.command(r.Context(), "PEBBLE_VA_ALWAYS_VALID=1", "PEBBLE_VA_NOSLEEP=1",
		filepath.Join(builtDir(), "pebble"), "-config", "pebble.json", "-dnsserver", r.address(dnsSlot))
	r.check(pebble.Start())
	r.Cleanup(func() { _ = pebble.Wait() })
	directory := "https://" + r.address(acmeSlot) + "/dir"
	r.until(r.succeeds("curl -sS --cacert pebble.pem " + directory))
	return directory
}
