package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// What builds need takes minutes to make on a new machine, and the network. So the outer run makes it with the time
// that the earlier tests leave, and holds a lock on this file meanwhile.
func mirrorLog() string { return filepath.Join(builtDir(), "mirror.log") }

func startFillingMirror() (stop func(), err error) {
	log, err := os.Create(mirrorLog())
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(filepath.Dir(clusterScript()), "when-idle"), clusterScript(), "fill-mirror")
	cmd.Stdout, cmd.Stderr = log, log
	if err := errors.Join(syscall.Flock(int(log.Fd()), syscall.LOCK_EX), cmd.Start(), log.Close()); err != nil {
		return nil, err
	}
	return func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) // as a rule it has ended
		_ = cmd.Wait()
	}, nil
}

// loadBuilder gives the shared cluster what builds need.
func loadBuilder(t *testing.T) {
	if !haveCluster() {
		t.Skip("no cluster")
	}
	out, err := exec.Command("flock", mirrorLog(), clusterScript(), "load", "builder").CombinedOutput()
	if err != nil {
		earlier, _ := os.ReadFile(mirrorLog()) // it only helps to explain
		t.Fatalf("%s%s%v", earlier, out, err)
	}
}
