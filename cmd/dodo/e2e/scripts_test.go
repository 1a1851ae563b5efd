package e2e

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dodo/apps"
	"dodo/store/util/expect"
)

// quickScripts are all that -short runs. They need no cluster, no root, and no client but git and OpenSSH.
var quickScripts = []string{
	"testdata/golden/interface.txtar",
	"testdata/script/bad_input.txtar",
	"testdata/script/git.txtar",
	"testdata/script/rights.txtar",
	"testdata/script/ssh_server.txtar",
}

// The tests run in the order of this file, which matters as they share a cluster.

// The first bootstrap configures and restarts the Traefik that all later scripts share.
func TestBootstrap(t *testing.T) { runScripts(t, "testdata/bootstrap/first.txtar") }

// This changes that Traefik's settings, so it runs alone.
func TestTraefikSettings(t *testing.T) { runScripts(t, "testdata/bootstrap/traefik.txtar") }

func TestScript(t *testing.T) {
	runScripts(t, "testdata/script/*.txtar testdata/compose/*.txtar testdata/upkeep/*.txtar testdata/guides/*.txtar "+
		"testdata/nat/move.txtar")
}

// These hold dodo to what the release stored and left running, and to what programs rely on. One has a device, and the
// release brings its own admission policy, so they run apart from the other scripts.
func TestCompatibility(t *testing.T) {
	runScripts(t, "testdata/golden/*.txtar testdata/upgrade/*.txtar")
}

// Every app of the catalogue has a script that does real work with the real program. Most of them run only in the soak.
func TestCatalog(t *testing.T) {
	catalog, err := apps.LoadCatalog("")
	if err != nil {
		t.Fatal(err)
	}
	for _, chart := range catalog.List(apps.Env) {
		_, err := os.Stat("testdata/catalog/" + chart.Name + ".txtar")
		if err != nil && chart.Name != "hello" {
			t.Errorf("%s has no test: %v", chart.Name, err)
		}
	}
	runScripts(t, "testdata/catalog/*.txtar")
}

// These build code. They come late, as what they need is made meanwhile.
func TestCode(t *testing.T) {
	loadBuilder(t)
	t.Run("boundaries", testStopsInDeploys)
	runScripts(t, "testdata/code/*.txtar testdata/nat/join.txtar")
}

// Each script in nat puts a cluster of its own behind a router on the shared one's network, so no two run in one test.
// This one waits for resolvers' caches.
func TestMoveToAnotherAddress(t *testing.T) {
	if !soak {
		t.Skip("only `make soak` runs this")
	}
	runScripts(t, "testdata/nat/address.txtar")
}

// Its devices add addresses to the network, at which Chromium drops its connections, so it runs alone.
func TestPrivateNetwork(t *testing.T) {
	awaitTurn(t)
	runScripts(t, "testdata/network/*.txtar")
}

// These come late, as one restarts the API server. `make soak` runs their long form.
func TestFaults(t *testing.T) {
	awaitTurn(t)
	t.Run("power", testPowerCuts)
	if !haveCluster() {
		t.Skip("no cluster")
	}
	t.Run("cluster", testClusterFaults)
	t.Run("crowd", testManyClients)
	// These mostly wait, and harm only their own dodo, so they run side by side.
	t.Run("boundaries", testStopsAtBoundaries)
	t.Run("kills", testRandomKills)
	t.Run("disk", testFullDisk)
}

// The installed dodo takes fixed ports, and the guide's address, so this runs alone.
func TestInstall(t *testing.T) {
	awaitTurn(t)
	if !haveCluster() {
		t.Skip("no cluster")
	}
	// The tests are in the cluster's own network namespace.
	if err := run("ip", "address", "replace", "192.0.2.1/32", "dev", "lo"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = run("ip", "address", "delete", "192.0.2.1/32", "dev", "lo") })
	server, err := os.MkdirTemp("/var/tmp", "dodo-server-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(server) })
	// Unlike $WORK, this is open to the service's user.
	if err := os.Chmod(server, 0o755); err != nil {
		t.Fatal(err)
	}
	runScripts(t, "testdata/install/*.txtar", "SERVER="+server, "ARCH="+runtime.GOARCH, "BINARY="+currentBinary())
}

// This gives the shared cluster a second node and MetalLB, so it is the last to use it.
func TestTwoNodes(t *testing.T) {
	awaitTurn(t)
	runScripts(t, "testdata/nodes/*.txtar")
}

// These scripts have up to two clusters of their own, as each needs one that no dodo has bootstrapped, and may
// stop, take over or destroy it. Those with one run beside the tests that take turns, which mostly wait.
func TestFleet(t *testing.T) {
	retireSharedCluster(t)
	t.Parallel()
	runScriptsAtOnce(t, math.MaxInt, "testdata/fleet/*.txtar")
}

func TestQuickScriptsExist(t *testing.T) {
	for _, file := range quickScripts {
		if _, err := os.Stat(file); err != nil {
			t.Error(err)
		}
	}
}

// runScripts runs the scripts that match some patterns side by side, each with these NAME=VALUE variables too.
func runScripts(t *testing.T, patterns string, variables ...string) {
	runScriptsAtOnce(t, scriptsAtOnce, patterns, variables...)
}

func runScriptsAtOnce(t *testing.T, count int, patterns string, variables ...string) {
	var files []string
	for pattern := range strings.FieldsSeq(patterns) {
		matches, err := filepath.Glob(pattern)
		if err != nil || len(matches) == 0 {
			t.Fatalf("no script matches %s (%v)", pattern, err)
		}
		files = append(files, matches...)
	}
	if testing.Short() {
		files = slices.DeleteFunc(files, func(file string) bool { return !slices.Contains(quickScripts, file) })
	}
	if len(files) == 0 {
		t.Skip("none of these scripts is quick")
	}
	queue := newScriptQueue(count, files)
	testscript.Run(t, testscript.Params{
		Files:               files,
		Cmds:                scriptCommands,
		Condition:           scriptCondition,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Defer(queue.await(env.T().(testing.TB).Name()))
			env.Vars = append(env.Vars, variables...)
			return setUpScript(env)
		},
	})
}

func scriptCondition(name string) (bool, error) {
	switch name {
	case "cluster":
		return haveCluster(), nil
	case "soak":
		return soak, nil
	case "remake":
		return remake, nil
	}
	return false, fmt.Errorf("unknown condition %q", name)
}

// scriptState is what the commands of one script share.
type scriptState struct {
	// server is the dodo that it started last. Its state is in $WORK/data, and its log in $WORK/log.
	server *process
	// serveArgs are those with which it was started.
	serveArgs []string
	// firstPort starts its range of published ports.
	firstPort int
	// relay leads to the shared cluster.
	relay    *relay
	clusters map[string]*privateCluster
	browser  *browser
	s3       *s3Gate
	facts    map[string]factSet
}

type stateKey struct{}

func stateOf(ts *testscript.TestScript) *scriptState { return ts.Value(stateKey{}).(*scriptState) }

func setUpScript(env *testscript.Env) error {
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		return err
	}
	env.Values[stateKey{}] = &scriptState{facts: map[string]factSet{}}
	path := []string{
		testdataPath("bin"), filepath.Dir(clusterScript()), builtDir(),
		os.Getenv("PATH"), expect.PeersDir() + "/usr/bin", expect.PeersDir() + "/usr/sbin",
		expect.PeersDir() + "/conda/bin",
	}
	for name, value := range map[string]string{
		"PATH":                strings.Join(path, string(os.PathListSeparator)),
		"HOME":                env.WorkDir,
		"PEERS":               expect.PeersDir(),
		"ROOT":                repositoryRoot(),
		"DODO_BINARY":         currentBinary(),
		"REAL_SSH":            ssh,
		"KUBECONFIG":          os.Getenv("KUBECONFIG"),
		"CLUSTER_DIR":         os.Getenv("CLUSTER_DIR"),
		"CLUSTER_TOOLS":       os.Getenv("CLUSTER_TOOLS"),
		"GIT_AUTHOR_NAME":     "Tester",
		"GIT_AUTHOR_EMAIL":    "tester@example.org",
		"GIT_COMMITTER_NAME":  "Tester",
		"GIT_COMMITTER_EMAIL": "tester@example.org",
		"GIT_CONFIG_NOSYSTEM": "1",
		"LC_ALL":              "C.UTF-8",
	} {
		env.Setenv(name, value)
	}
	return nil
}
