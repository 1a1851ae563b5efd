package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// builtVariable names the folder with the programs under test. Only the inner run has it.
const builtVariable = "DODO_TEST_BUILT"

// TestMain prepares the programs and the cluster, and then runs the test binary again, on that cluster's network.
func TestMain(m *testing.M) {
	parallel := flag.Lookup("test.parallel").Value.(flag.Getter)
	_ = parallel.Set(strconv.Itoa(scriptsAtOnce))
	flag.Parse()
	// Tests that wait for their turn would count against Go's own limit.
	scriptsAtOnce = parallel.Get().(int)
	_ = parallel.Set("1000")
	if builtDir() != "" {
		os.Exit(m.Run())
	}
	// An interrupt reaches the inner run too; this one stays to clean up.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)
	if err := prepareAndRun(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func prepareAndRun() (err error) {
	built, err := os.MkdirTemp("/var/tmp", "dodo-test-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopPrivateClusters(built), os.RemoveAll(built)) }()
	if err := os.Setenv(builtVariable, built); err != nil {
		return err
	}
	if err := buildPrograms(); err != nil {
		return err
	}
	if testing.Short() {
		return runWithoutCluster()
	}
	// The cluster's network has no way to the modules that this may need. The tests that use it report a failure.
	_, _ = releasedBinary()

	why, err := exec.Command(clusterScript(), "check").CombinedOutput()
	if err != nil && os.Getenv("CI") != "" {
		return fmt.Errorf("CI must run the cluster tests, but %s", why)
	}
	if err != nil {
		fmt.Printf("Skipping the tests that need a cluster: %s", why)
		return runWithoutCluster()
	}
	if haveCluster() {
		return runInCluster()
	}
	return runInNewCluster()
}

func buildPrograms() error {
	// Without debugging information, linking is quicker. Stack traces do not need it.
	build := []string{"build", "-ldflags", "-w", "-o", builtDir()}
	if testing.Short() {
		// With no tag, this shares what the packages' tests have compiled.
		return run("go", append(build, "dodo/cmd/dodo")...)
	}
	const pebble = "github.com/letsencrypt/pebble/v2/cmd/pebble"
	return run("go", append(build, "-tags", "faults", "dodo/cmd/dodo", pebble)...)
}

func runWithoutCluster() error {
	if err := os.Unsetenv("CLUSTER_DIR"); err != nil {
		return err
	}
	return run(os.Args[0], os.Args[1:]...)
}

func runInNewCluster() (err error) {
	if err := os.Setenv("CLUSTER_DIR", sharedClusterDir()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, run(clusterScript(), "down")) }()
	if err := run(clusterScript(), "up", "k3s"); err != nil {
		return err
	}
	return runInCluster()
}

func runInCluster() error {
	if err := run(clusterScript(), "build"); err != nil {
		return err
	}
	stop, err := startFillingMirror()
	if err != nil {
		return err
	}
	defer stop()
	return run(clusterScript(), append([]string{"exec"}, os.Args...)...)
}

func run(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func builtDir() string { return os.Getenv(builtVariable) }

// testdataPath is an absolute path, as scripts run in folders of their own.
func testdataPath(name string) string {
	return filepath.Join(repositoryRoot(), "cmd/dodo/e2e/testdata", name)
}

func repositoryRoot() string {
	dir, _ := filepath.Abs("../../..") // tests run in their package's folder, which exists
	return dir
}
