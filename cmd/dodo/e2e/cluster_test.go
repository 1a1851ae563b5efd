package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"dodo/provision/target"
	"dodo/store"
)

func haveCluster() bool { return os.Getenv("CLUSTER_DIR") != "" }

func clusterScript() string { return filepath.Join(repositoryRoot(), "deploy/localcluster/cluster") }

// sharedClusterDir holds the cluster that a run starts for itself.
func sharedClusterDir() string { return builtDir() + "-cluster" }

func manageCluster(dir string, action ...string) error {
	cmd := exec.Command(clusterScript(), action...)
	cmd.Env = append(os.Environ(), "CLUSTER_DIR="+dir)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("cluster %s: %w: %s", action, err, out)
	}
	return nil
}

// sharedRelay returns a script's way to the shared cluster. Its first call writes $WORK/kubeconfig.
func sharedRelay(ts *testscript.TestScript) *relay {
	state := stateOf(ts)
	if state.relay == nil {
		state.relay = startScriptRelay(ts, dialSharedCluster)
		ts.Check(state.relay.writeKubeconfig(os.Getenv("KUBECONFIG"), ts.MkAbs("kubeconfig")))
		data := ts.MkAbs("data")
		ts.Defer(func() { leaveSharedCluster(data) })
	}
	return state.relay
}

// leaveSharedCluster deletes the namespaces of a script that has ended, as each pod slows down the network policy of
// all others. A script may have ruined its store, and then they stay.
func leaveSharedCluster(data string) {
	st, err := store.Open(data, "")
	if err != nil {
		return
	}
	defer func() { _ = st.Close() }()
	envs, _ := target.AllEnvs(st)
	var ids []string
	for _, env := range envs {
		ids = append(ids, env.ID)
	}
	if len(ids) > 0 {
		owned := "dodo/env-id in (" + strings.Join(ids, ",") + ")"
		_ = exec.Command("kubectl", "delete", "namespace", "--wait=false", "--selector", owned).Run()
	}
	if server, err := st.Secret("id"); err == nil {
		own := "dodo-" + string(server)
		_ = exec.Command("kubectl", "delete", "--namespace", "dodo-system", "--ignore-not-found",
			"daemonset/"+own+"-images", "deployment/"+own+"-standby").Run()
	}
}

func startScriptRelay(ts *testscript.TestScript, dial func() (net.Conn, error)) *relay {
	r, err := startRelay(dial)
	ts.Check(err)
	ts.Defer(r.close)
	return r
}

// outage on|off cuts dodo off from the shared cluster, or lets it back.
func outage(ts *testscript.TestScript, _ bool, args []string) {
	sharedRelay(ts).setDown(slices.Contains(args, "on"))
}

const privatePrefix = "dodo-private-"

// privateCluster is a further real cluster, for one script alone.
type privateCluster struct {
	name, dir string
	relay     *relay
}

// own-cluster NAME... up|down|cut|hang|reconnect starts or destroys clusters of the script's own, or cuts the way
// to them, silently with hang, and opens it again. up writes NAME.kubeconfig, and sets $NAME_DIR, in upper case.
// A second up gives an empty cluster at the same address. It is like a k3s without Traefik, unless the action is
// up-k3s or up-bare.
func ownCluster(ts *testscript.TestScript, _ bool, args []string) {
	names, action := args[:len(args)-1], args[len(args)-1]
	state := stateOf(ts)
	if state.clusters == nil {
		state.clusters = reserveClusters(ts, names)
	}
	var clusters []*privateCluster
	for _, name := range names {
		if state.clusters[name] == nil {
			ts.Fatalf("a script's first own-cluster must name all its clusters, and did not name %s", name)
		}
		clusters = append(clusters, state.clusters[name])
	}
	switch action {
	case "up", "up-k3s", "up-bare":
		kind := cmp.Or(strings.TrimPrefix(action[len("up"):], "-"), "k3s-without-traefik")
		ts.Check(manageClusters(clusters, "up", kind))
		for _, c := range clusters {
			ts.Check(c.relay.writeKubeconfig(filepath.Join(c.dir, "kubeconfig"), ts.MkAbs(c.name+".kubeconfig")))
		}
	case "down":
		ts.Check(manageClusters(clusters, "down"))
	case "cut", "hang":
		for _, c := range clusters {
			c.relay.silent.Store(action == "hang")
			c.relay.setDown(true)
		}
	case "reconnect":
		for _, c := range clusters {
			c.relay.setDown(false)
		}
	default:
		ts.Fatalf("usage: own-cluster NAME... up|up-k3s|up-bare|down|cut|hang|reconnect")
	}
}

// manageClusters acts on all at once.
func manageClusters(clusters []*privateCluster, action ...string) error {
	errs := make([]error, len(clusters))
	var all sync.WaitGroup
	for i, c := range clusters {
		all.Go(func() { errs[i] = manageCluster(c.dir, action...) })
	}
	all.Wait()
	return errors.Join(errs...)
}

// maxClusters is how many a small machine bears at once.
const maxClusters = 2

var clusterRoom = semaphore.NewWeighted(maxClusters)

// reserveClusters waits until the machine has room for all of a script's clusters.
func reserveClusters(ts *testscript.TestScript, names []string) map[string]*privateCluster {
	count := int64(len(names))
	if count > maxClusters {
		ts.Fatalf("a script may have at most %d clusters of its own", maxClusters)
	}
	// It would otherwise wait ahead of those for which there is room now.
	if count == maxClusters {
		<-sharedRetired
	}
	ts.Check(clusterRoom.Acquire(context.Background(), count))
	ts.Defer(func() { clusterRoom.Release(count) })
	clusters := map[string]*privateCluster{}
	for _, name := range names {
		clusters[name] = newPrivateCluster(ts, name)
	}
	return clusters
}

func newPrivateCluster(ts *testscript.TestScript, name string) *privateCluster {
	dir, err := os.MkdirTemp(builtDir(), privatePrefix)
	ts.Check(err)
	ts.Defer(func() { ts.Check(manageCluster(dir, "down")) })
	ts.Setenv(strings.ToUpper(name)+"_DIR", dir)
	ts.Check(os.Symlink(dir, ts.MkAbs(name+".cluster"))) // for the program within
	relay := startScriptRelay(ts, func() (net.Conn, error) { return dialInside(dir) })
	return &privateCluster{name: name, dir: dir, relay: relay}
}

// stopPrivateClusters ends those that an interrupted run has left.
func stopPrivateClusters(built string) error {
	dirs, err := filepath.Glob(filepath.Join(built, privatePrefix+"*"))
	if err != nil {
		return err
	}
	var errs []error
	for _, dir := range dirs {
		errs = append(errs, manageCluster(dir, "down"))
	}
	return errors.Join(errs...)
}

// This keeps dialInside off the first thread, which never ends, and whose network /proc shows as the process's.
func init() { runtime.LockOSThread() }

// dialInside connects to a cluster's API server from its own network.
func dialInside(dir string) (net.Conn, error) {
	pid, err := os.ReadFile(filepath.Join(dir, "pid"))
	if err != nil {
		return nil, err
	}
	network, err := os.Open(filepath.Join("/proc", strings.TrimSpace(string(pid)), "ns/net"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = network.Close() }()
	var conn net.Conn
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so that no other goroutine gets this thread
		err = unix.Setns(int(network.Fd()), unix.CLONE_NEWNET)
		if err != nil {
			return
		}
		conn, err = net.Dial("tcp", apiServer)
	}()
	<-done
	return conn, err
}
