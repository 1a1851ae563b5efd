package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

const privatePrefix = "dodo-private-"

// privateCluster is a further real cluster, for one script alone.
type privateCluster struct {
	dir   string
	relay *relay
}

// own-cluster NAME... up|down|cut|hang|mend starts or destroys clusters of the script's
// own, or cuts the way to them, silently with hang, and mends it.
// up writes NAME.kubeconfig, and sets
// $NAME_DIR, in upper case. After down, it gives an empty cluster at the same address.
func ownCluster(ts *testscript.TestScript, _ bool, args []string) {
	names, action := args[:len(args)-1], args[len(args)-1]
	errs := make([]error, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		switch c := privateClusterOf(ts, name); action {
		case "up", "down":
			all.Go(func() { errs[i] = manageCluster(c.dir, action) })
		case "cut", "hang":
			c.relay.silent.Store(action == "hang")
			c.relay.set(true)
		case "mend":
			c.relay.set(false)
		default:
			ts.Fatalf("usage: own-cluster NAME... up|down|cut|hang|mend")
		}
	}
	all.Wait()
	ts.Check(errors.Join(errs...))
	for _, name := range names {
		if c := privateClusterOf(ts, name); action == "up" {
			c.relay.writeKubeconfig(ts, filepath.Join(c.dir, "kubeconfig"))
		}
	}
}

// privateClusterTurn lets one script at a time have clusters of its own, as more would swamp a small machine.
var privateClusterTurn sync.Mutex

func privateClusterOf(ts *testscript.TestScript, name string) *privateCluster {
	s := serverOf(ts)
	if s.own == nil {
		privateClusterTurn.Lock()
		ts.Defer(privateClusterTurn.Unlock)
		s.own = map[string]*privateCluster{}
	}
	if s.own[name] == nil {
		dir, err := os.MkdirTemp(os.Getenv(builtVariable), privatePrefix)
		ts.Check(err)
		ts.Defer(func() { ts.Check(manageCluster(dir, "down")) })
		ts.Setenv(strings.ToUpper(name)+"_DIR", dir)
		ts.Check(os.Symlink(dir, ts.MkAbs(name+".cluster"))) // for the program within
		s.own[name] = &privateCluster{dir, newRelay(ts, name+".kubeconfig", func() (net.Conn, error) { return dialInside(dir) })}
	}
	return s.own[name]
}

func manageCluster(dir, action string) error {
	cmd := exec.Command(clusterScript(), action)
	cmd.Env = append(os.Environ(), "CLUSTER_DIR="+dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cluster %s: %w: %s", action, err, out)
	}
	return nil
}

// stopPrivateClusters ends those that an interrupted run has left.
func stopPrivateClusters(built string) error {
	dirs, err := filepath.Glob(filepath.Join(built, privatePrefix+"*"))
	for _, dir := range dirs {
		err = errors.Join(err, manageCluster(dir, "down"))
	}
	return err
}

// This keeps dialInside off the first thread, which never ends, and whose network /proc shows as the process's.
func init() { runtime.LockOSThread() }

// dialInside connects to a cluster's API server from its own network.
func dialInside(dir string) (conn net.Conn, err error) {
	pid, err := os.ReadFile(filepath.Join(dir, "pid"))
	if err != nil {
		return nil, err
	}
	network, err := os.Open(filepath.Join("/proc", strings.TrimSpace(string(pid)), "ns/net"))
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so that no other goroutine gets this thread
		if err = unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = net.Dial("tcp", apiServer)
		}
	}()
	<-done
	return conn, errors.Join(err, network.Close())
}
