package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// These install the package on a real Debian with systemd, each on a fresh one. It shares the cluster's network, and
// has its fixed ports, so they run one by one. `make soak` builds that Debian first.
func TestDebian(t *testing.T) {
	if !soak || !haveCluster() {
		t.Skip("only `make soak` runs this")
	}
	for _, name := range []string{"server", "upgrade", "agent"} {
		t.Run(name, func(t *testing.T) {
			dir := builtDir() + "-debian"
			t.Setenv("DEBIAN_DIR", dir)
			t.Cleanup(func() {
				if err := run(filepath.Join(repositoryRoot(), "deploy/localcluster/debian"), "down"); err != nil {
					t.Error(err)
				}
				_ = run(testdataPath("debian/bin/world"), "unplug") // the script may have failed before it plugged in
			})
			runScripts(t, "testdata/debian/"+name+".txtar", "ARCH="+runtime.GOARCH, "RELEASE="+release,
				"DEBIAN_DIR="+dir, "DEBIAN_IMAGE="+os.Getenv("DEBIAN_IMAGE"))
		})
	}
}

// This builds the last commit as a user would. With Go's cache cold, that takes a quarter of an hour on two cores.
func TestFreshClone(t *testing.T) {
	if !soak || !haveCluster() {
		t.Skip("only `make soak` runs this")
	}
	// The cluster's network reaches no module proxy, so the build has only the modules that this test was made of.
	variables := []string{"ARCH=" + runtime.GOARCH, "GOPROXY=off"}
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.Command("go", "env", name).Output()
		if err != nil {
			t.Fatal(err)
		}
		variables = append(variables, name+"="+strings.TrimSpace(string(value)))
	}
	runScripts(t, "testdata/clone/*.txtar", variables...)
}
