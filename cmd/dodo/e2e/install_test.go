package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The installed dodo takes fixed ports, and the guide's address, so this runs alone.
func TestInstall(t *testing.T) {
	if !haveCluster() {
		t.Skip("no cluster")
	}
	// The tests are in the cluster's own network namespace.
	if err := run("ip", "address", "replace", "192.0.2.1/32", "dev", "lo"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = run("ip", "address", "delete", "192.0.2.1/32", "dev", "lo") })
	// Unlike $WORK, this is open to the service's user.
	server, err := os.MkdirTemp("/var/tmp", "dodo-server-")
	if err == nil {
		t.Cleanup(func() { _ = os.RemoveAll(server) })
		err = os.Chmod(server, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/install", Cmds: scriptCommands, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("SERVER", server)
			env.Setenv("ARCH", runtime.GOARCH)
			env.Setenv("BINARY", filepath.Join(os.Getenv(builtVariable), "dodo"))
			return setUp(env)
		},
	})
}
