package expect

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// PeersDir is where deploy/localcluster/test-tools unpacks the servers that tests start.
func PeersDir() string {
	return cmp.Or(os.Getenv("TEST_PEERS"), fmt.Sprint("/var/tmp/dodo-test-peers-", os.Getuid()))
}

// Program returns the path of one within PeersDir, or on the PATH. Without it the test is skipped, but not in CI.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, path := range []string{filepath.Join(PeersDir(), name), name} {
		if found, err := exec.LookPath(path); err == nil {
			return found
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing", name)
	}
	t.Skipf("%s is missing; make test fetches it", name)
	return ""
}

// FreePorts returns some on loopback that nothing listens on.
func FreePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// Serve runs a program until the test ends, and returns once it listens on some ports of loopback.
func Serve(t testing.TB, ports []int, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = []string{"TMPDIR=" + cmd.Dir}
	Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for _, port := range ports {
		Eventually(t, program+" listens", func() bool {
			conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
			return err == nil && conn.Close() == nil
		})
	}
}
