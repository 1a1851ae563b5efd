package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

var (
	soak    = os.Getenv("DODO_TEST_SOAK") != ""
	seed, _ = strconv.ParseUint(cmp.Or(os.Getenv("DODO_TEST_SEED"), "1"), 10, 64)

	rigCount, loneRigCount atomic.Int32
)

// pick chooses between the short form's value and that of `make soak`.
func pick[T any](short, long T) T {
	if soak {
		return long
	}
	return short
}

// rig is one dodo that a fault test starts again and again, on the same folder and addresses.
type rig struct {
	*testing.T
	seed   uint64
	random *rand.Rand
	// dir holds all files, and data is the data folder as the test reaches it.
	dir, data string
	// prefix starts the names of its environments, as the cluster is shared.
	prefix string
	// port is the first of those that it listens on, and of its own range 10000 above.
	port                    int
	program, flags, environ []string

	server *process
	relay  *relay
	// delay holds up all that the API server sends.
	delay atomic.Int64
	// kube is nil with no cluster.
	kube *core.CoreV1Client

	tenants []*tenant
	// keepEnvs leaves deletions out of the random changes.
	keepEnvs bool
	// checkedJobs holds the jobs whose end has been checked.
	checkedJobs          map[string]bool
	starts, acknowledged atomic.Int32
}

// portsPerRig lets nine rigs fit below the last node port.
const portsPerRig = 75

func newRig(t *testing.T) *rig {
	r := newRigAt(t, 22000+portsPerRig*int(rigCount.Add(1)))
	r.connectToCluster()
	return r
}

// newRigWithoutCluster takes none of the cluster's node ports, of which there are few. Its apps stay pending.
func newRigWithoutCluster(t *testing.T) *rig { return newRigAt(t, 24000+100*int(loneRigCount.Add(1))) }

func newRigAt(t *testing.T, port int) *rig {
	r := &rig{
		T:           t,
		seed:        seed,
		random:      rand.New(rand.NewPCG(seed, 0)),
		dir:         t.TempDir(),
		prefix:      fmt.Sprintf("f%x-", rand.Uint32()),
		port:        port,
		program:     []string{currentBinary()},
		checkedJobs: map[string]bool{},
	}
	r.data = r.path("disk/data")
	r.check(os.Mkdir(r.path("keys"), 0o700))
	r.must("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "keys/dodo")
	t.Cleanup(func() {
		r.kill()
		r.checkLog()
		t.Logf("seed %d: %d starts, %d acknowledged changes, %d jobs",
			r.seed, r.starts.Load(), r.acknowledged.Load(), len(r.checkedJobs))
	})
	return r
}

// connectToCluster gives dodo a way through a relay, and the test a direct one.
func (r *rig) connectToCluster() {
	relay, err := startRelay(func() (net.Conn, error) {
		conn, err := dialSharedCluster()
		if err != nil {
			return nil, err
		}
		return slowConn{conn, &r.delay}, nil
	})
	r.check(err)
	r.Cleanup(relay.close)
	r.check(relay.writeKubeconfig(os.Getenv("KUBECONFIG"), r.path("kubeconfig")))
	r.relay, r.flags = relay, []string{"--kubeconfig", r.path("kubeconfig")}

	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(r.read(os.Getenv("KUBECONFIG"))))
	r.check(err)
	config.QPS = -1
	r.kube = core.NewForConfigOrDie(config)
}

var logEvent = regexp.MustCompile(`(?m)^(time=|error).*\n`)

// checkLog fails the test at a race or a panic, and shows the end of the log after any other failure.
func (r *rig) checkLog() {
	log := r.read(r.path("log"))
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		r.Errorf("a race or a panic:\n%s", log)
		return
	}
	if r.Failed() {
		events := logEvent.FindAllString(log, -1)
		r.Logf("the end of dodo's log:\n%s", strings.Join(events[max(0, len(events)-15):], ""))
	}
}

type slowConn struct {
	net.Conn
	delay *atomic.Int64
}

func (c slowConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	time.Sleep(time.Duration(c.delay.Load()))
	return n, err
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) read(path string) string {
	data, err := os.ReadFile(path)
	r.check(err)
	return string(data)
}

func (r *rig) write(name, text string) {
	r.check(os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	r.check(os.WriteFile(r.path(name), []byte(text), 0o600))
}

// The listeners, counted from rig.port.
const (
	sshSlot = iota
	dnsSlot
	httpSlot
	vpnSlot
	metricsSlot
	acmeSlot
	imageSlot
)

func (r *rig) address(port int) string { return fmt.Sprint("127.0.0.1:", r.port+port) }

// start returns once dodo has taken its addresses, or has died.
func (r *rig) start() {
	args := slices.Concat(r.program[1:], []string{
		"serve",
		"--data", r.path("disk/data"),
		"--admin-key", r.path("keys/dodo.pub"),
		"--port-range", fmt.Sprintf("%d-%d", r.port+10000, r.port+10000+portsPerRig-1),
		"--ssh-listen", r.address(sshSlot),
		"--dns-listen", r.address(dnsSlot),
		"--http-listen", r.address(httpSlot),
		"--vpn-listen", r.address(vpnSlot),
		"--metrics-listen", r.address(metricsSlot),
		"--dns-rate", "0",
	}, r.flags)
	cmd := exec.Command(r.program[0], args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir}, r.environ...)
	server, err := startProcess(cmd, r.path("log"))
	r.check(err)
	r.server = server
	r.starts.Add(1)
	r.until(func() error {
		conn, err := net.Dial("tcp", r.address(sshSlot))
		if err != nil && r.dead() {
			return nil
		}
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// dead reports whether dodo has been killed. Any other end fails the test.
func (r *rig) dead() bool {
	if !r.server.hasExited() {
		return false
	}
	if state := r.server.cmd.ProcessState; state.Exited() {
		r.Fatalf("dodo ended by itself: %s", state)
	}
	return true
}

func (r *rig) kill() {
	if r.server != nil {
		r.check(r.server.kill())
	}
}

// restart also checks the store, which only one process can open.
func (r *rig) restart() {
	r.kill()
	r.checkStore()
	r.start()
}

// until fails the test unless a condition comes true in good time.
func (r *rig) until(condition func() error) {
	r.Helper()
	began := time.Now()
	for {
		err := condition()
		if err == nil {
			return
		}
		if time.Since(began) > waitTimeout {
			r.Fatalf("still, after %s: %v", waitTimeout, err)
		}
		time.Sleep(min(time.Since(began)/4+5*time.Millisecond, 300*time.Millisecond))
	}
}

// sleepUpTo picks the moment of a fault.
func (r *rig) sleepUpTo(limit time.Duration) {
	time.Sleep(time.Duration(r.random.Int64N(int64(limit))))
}

// command runs in the rig's folder, with the ssh of testdata/bin.
func (r *rig) command(ctx context.Context, args ...string) *exec.Cmd {
	ssh, _ := exec.LookPath("ssh") // without it, the first command says so
	cmd := exec.CommandContext(ctx, "env", args...)
	cmd.Dir, cmd.WaitDelay = r.dir, time.Second
	cmd.Env = []string{
		"PATH=" + testdataPath("bin") + ":" + os.Getenv("PATH"),
		"HOME=" + r.dir,
		"WORK=" + r.dir,
		"REAL_SSH=" + ssh,
		fmt.Sprint("SSH_PORT=", r.port+sshSlot),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_SSH_VARIANT=ssh",
		"EMAIL=tester@example.org",
		"GIT_AUTHOR_NAME=Tester",
		"GIT_COMMITTER_NAME=Tester",
	}
	return cmd
}

func (r *rig) run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), waitTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := r.command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w\n%.2000s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), nil
}

func (r *rig) must(args ...string) string {
	r.Helper()
	out, err := r.run(args...)
	r.check(err)
	return out
}

func (r *rig) shell(format string, args ...any) error {
	_, err := r.run("sh", "-ec", fmt.Sprintf(format, args...))
	return err
}

// ask reads the JSON answer to a command.
func (r *rig) ask(into any, command string) error {
	out, err := r.run("ssh", "dodo", command, "--json")
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), into)
}
