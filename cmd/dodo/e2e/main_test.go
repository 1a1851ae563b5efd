package e2e

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dodo/apps"
)

// The tests drive the built binary with the real clients. TestMain builds it,
// starts one cluster for all, and runs the tests again on that cluster's network.
// With CLUSTER_DIR set, they use the cluster that is up there.
const builtVariable = "DODO_TEST_BUILT"

func TestMain(m *testing.M) {
	// Scripts mostly wait, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", "4")
	if os.Getenv(builtVariable) != "" {
		os.Exit(m.Run())
	}
	// An interrupt reaches the inner run too; this one stays to clean up.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)
	if err := runPrepared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func root() string {
	dir, _ := filepath.Abs("../../..")
	return dir
}

// peers is where deploy/localcluster/test-tools unpacks the servers that tests start.
func peers() string {
	return cmp.Or(os.Getenv("TEST_PEERS"), fmt.Sprint("/var/tmp/dodo-test-peers-", os.Getuid()))
}

func clusterScript() string { return filepath.Join(root(), "deploy/localcluster/cluster") }

func run(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func runPrepared() (err error) {
	built, err := os.MkdirTemp("/var/tmp", "dodo-test-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopPrivateClusters(built), os.RemoveAll(built)) }()
	if err := errors.Join(os.Setenv(builtVariable, built), run("go", "build", "-tags", "faults", "-o", built, "dodo/cmd/dodo", "github.com/letsencrypt/pebble/v2/cmd/pebble")); err != nil {
		return err
	}
	// The cluster's network has no way to the modules that this may need. The tests that use it report a failure.
	_, _ = releasedBinary()
	if why, err := exec.Command(clusterScript(), "check").CombinedOutput(); err != nil {
		if os.Getenv("CI") != "" {
			return fmt.Errorf("CI must run the cluster tests, but %s", why)
		}
		fmt.Printf("Skipping the tests that need a cluster: %s", why)
		return errors.Join(os.Unsetenv("CLUSTER_DIR"), run(os.Args[0], os.Args[1:]...))
	}
	if os.Getenv("CLUSTER_DIR") == "" {
		if err := os.Setenv("CLUSTER_DIR", sharedClusterDir(built)); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, run(clusterScript(), "down")) }()
		if err := run(clusterScript(), "up"); err != nil {
			return err
		}
	}
	if err := run(clusterScript(), "build"); err != nil {
		return err
	}
	return run(clusterScript(), append([]string{"exec"}, os.Args...)...)
}

// sharedClusterDir holds the cluster that a run starts for itself.
func sharedClusterDir(built string) string { return built + "-cluster" }

func haveCluster() bool { return os.Getenv("CLUSTER_DIR") != "" }

// The first bootstrap installs the Traefik that all later scripts share.
func TestBootstrap(t *testing.T) { runScripts(t, "testdata/bootstrap/own.txtar") }

// Every dodo that starts while this runs would take its Traefik, so it runs alone.
func TestForeignIngress(t *testing.T) { runScripts(t, "testdata/bootstrap/foreign.txtar") }

func TestScript(t *testing.T) { runScripts(t, "testdata/script/*.txtar") }

// These scripts have up to two clusters of their own, which they may stop, take over or destroy.
// A third would swamp a small machine, so the shared one goes first.
func TestFleet(t *testing.T) {
	t.Parallel() // as the only parallel test, it starts when all others have ended
	if shared := os.Getenv("CLUSTER_DIR"); shared == sharedClusterDir(os.Getenv(builtVariable)) {
		if err := manageCluster(shared, "down"); err != nil {
			t.Fatal(err)
		}
	}
	runScripts(t, "testdata/fleet/*.txtar")
}

// Its devices add addresses to the network, at which Chromium drops its connections, so it runs alone.
func TestPrivateNetwork(t *testing.T) { runScripts(t, "testdata/network/*.txtar") }

// These hold dodo to what the release stored and left running. One has a device, so they run apart from Chromium.
func TestUpgrade(t *testing.T) { runScripts(t, "testdata/upgrade/*.txtar") }

// These hold dodo to what programs rely on.
func TestGolden(t *testing.T) { runScripts(t, "testdata/golden/*.txtar") }

// Every app of the catalogue has a script that does real work with the real program.
func TestCatalog(t *testing.T) {
	catalog, err := apps.LoadCatalog("")
	if err != nil {
		t.Fatal(err)
	}
	for _, chart := range catalog.List(apps.Env) {
		if _, err := os.Stat("testdata/catalog/" + chart.Name + ".txtar"); err != nil && chart.Name != "hello" {
			t.Errorf("%s has no test: %v", chart.Name, err)
		}
	}
	runScripts(t, "testdata/catalog/*.txtar")
}

// These come late, as one restarts the API server. `make soak` runs their long form.
func TestFaults(t *testing.T) {
	if !haveCluster() {
		t.Skip("no cluster")
	}
	t.Run("boundaries", stopAtBoundaries)
	t.Run("cluster", troubleTheCluster)
	t.Run("kills", killAtRandom)
	t.Run("disk", fillTheDisk)
	t.Run("crowd", bringACrowd)
}

func runScripts(t *testing.T, pattern string) {
	files, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Files: files, Setup: setUp, Cmds: scriptCommands, RequireExplicitExec: true,
		Condition: func(name string) (bool, error) {
			switch name {
			case "cluster":
				return haveCluster(), nil
			case "remake":
				return remake, nil
			}
			return false, fmt.Errorf("unknown condition %q", name)
		},
	})
}

func setUp(env *testscript.Env) error {
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		return err
	}
	env.Values[serverKey{}] = &server{facts: map[string]factSet{}}
	env.Setenv("DODO_BINARY", currentBinary())
	path := []string{filepath.Join(root(), "cmd/dodo/e2e/testdata/bin"), filepath.Dir(clusterScript()), os.Getenv(builtVariable), os.Getenv("PATH"), peers() + "/usr/bin", peers() + "/usr/sbin"}
	for name, value := range map[string]string{
		"PATH": strings.Join(path, string(os.PathListSeparator)), "HOME": env.WorkDir, "ROOT": root(), "REAL_SSH": ssh,
		"KUBECONFIG": os.Getenv("KUBECONFIG"), "CLUSTER_DIR": os.Getenv("CLUSTER_DIR"), "CLUSTER_TOOLS": os.Getenv("CLUSTER_TOOLS"),
		"GIT_AUTHOR_NAME": "Tester", "GIT_AUTHOR_EMAIL": "tester@example.org",
		"GIT_COMMITTER_NAME": "Tester", "GIT_COMMITTER_EMAIL": "tester@example.org", "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C.UTF-8",
	} {
		env.Setenv(name, value)
	}
	return nil
}
