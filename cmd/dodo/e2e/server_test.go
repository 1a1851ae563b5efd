package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"dodo/store"
)

// process is a program that runs in the background.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// startProcess starts a command, and appends all that it prints to a file.
func startProcess(cmd *exec.Cmd, logFile string) (*process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the command has its own copy
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// kill returns once the process has ended, which it may have already.
func (p *process) kill() error {
	err := p.cmd.Process.Kill()
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.exited
	return nil
}

// serve [-cluster] [-portal] [-internet] [-nowait] [FLAG...] starts $DODO_BINARY, with keys/dodo as the
// admin's key, and waits for /readyz. With -portal, the cluster and devices reach it.
// It sets $SSH_PORT, $DNS_IP, $DNS_PORT, $HTTP and $PID. serve -again starts it as the last time, and does not wait.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	if slices.Equal(args, []string{"-again"}) {
		args = append(stateOf(ts).serveArgs, "-nowait")
	}
	stateOf(ts).serveArgs = args
	flags, wait := serveFlags(ts, args)
	makeKeys(ts, false, []string{"dodo"})
	earlierLog, _ := os.ReadFile(ts.MkAbs("log")) // there is none before the first start

	cmd := exec.Command(ts.Getenv("DODO_BINARY"), flags...)
	cmd.Dir = ts.Getenv("WORK")
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + cmd.Dir,
		"SSL_CERT_FILE=" + ts.Getenv("ACME_TLS"),
		"DODO_TEST_STOPS=" + ts.Getenv("DODO_TEST_STOPS"),
	}
	server, err := startProcess(cmd, ts.MkAbs("log"))
	ts.Check(err)
	stateOf(ts).server = server
	ts.Defer(func() { _ = server.kill() })

	awaitListening(ts, server, len(earlierLog))
	if wait {
		awaitReady(ts)
	}
}

var portBlocks atomic.Int32

// serveFlags turns the arguments of serve into dodo's, and says whether to wait for /readyz.
func serveFlags(ts *testscript.TestScript, args []string) (flags []string, wait bool) {
	// The scripts share a cluster, so each has ports of its own.
	state := stateOf(ts)
	if state.firstPort == 0 {
		state.firstPort = 30000 + 20*int(portBlocks.Add(1))
	}
	flags = []string{
		"serve", "--data", "data", "--admin-key", "keys/dodo.pub",
		"--ssh-listen", "127.0.0.1:0", "--dns-listen", "127.0.0.1:0",
		"--http-listen", "127.0.0.1:0", "--vpn-listen", "127.0.0.1:0",
		"--port-range", fmt.Sprintf("%d-%d", state.firstPort, state.firstPort+19),
	}
	if ts.Getenv("DODO_BINARY") == currentBinary() {
		flags = append(flags, "--image-port", fmt.Sprint(state.firstPort-18000))
	}
	wait = true
	for _, arg := range args {
		switch arg {
		case "-cluster":
			sharedRelay(ts)
			flags = append(flags, "--kubeconfig", ts.MkAbs("kubeconfig"))
		case "-portal":
			address := fmt.Sprint("0.0.0.0:", state.firstPort-19000)
			flags = append(flags, "--http-listen", address, "--vpn-listen", address)
		case "-internet":
			flags = append(flags, internetFlags(ts)...)
		case "-nowait":
			wait = false
		default:
			flags = append(flags, arg)
		}
	}
	return flags, wait
}

var listeningLine = regexp.MustCompile(`is listening: ssh \S+:(\d+), dns (\S+):(\d+), http (\S+)\n`)

// awaitListening reads the server's addresses from its log, after an offset, into the script's variables.
// A resumed job may have dodo kill itself at a step, even before it has told them. The script then starts it again.
func awaitListening(ts *testscript.TestScript, server *process, offset int) {
	var match []string
	await(ts, func() (string, bool) {
		ended := server.hasExited()
		text := ts.ReadFile("log")[offset:]
		if ended && (ts.Getenv("DODO_TEST_STOPS") == "" || server.cmd.ProcessState.Exited()) {
			ts.Fatalf("dodo ended:\n%s", text)
		}
		match = listeningLine.FindStringSubmatch(text)
		return text, ended || match != nil
	})
	if match == nil {
		return
	}
	ts.Setenv("SSH_PORT", match[1])
	ts.Setenv("DNS_IP", match[2])
	ts.Setenv("DNS_PORT", match[3])
	ts.Setenv("HTTP", "http://"+strings.Replace(match[4], "[::]", "127.0.0.1", 1))
	ts.Setenv("PID", fmt.Sprint(server.cmd.Process.Pid))
}

func awaitReady(ts *testscript.TestScript) {
	await(ts, func() (string, bool) {
		resp, err := http.Get(ts.Getenv("HTTP") + "/readyz")
		ts.Check(err)
		ts.Check(resp.Body.Close())
		return ts.ReadFile("log"), resp.StatusCode == http.StatusOK
	})
}

// stop-server ends dodo with SIGTERM, which must take under ten seconds and succeed.
func stopServer(ts *testscript.TestScript, _ bool, _ []string) {
	server := stateOf(ts).server
	ts.Check(server.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-server.exited:
	case <-time.After(10 * time.Second):
		ts.Fatalf("dodo did not stop")
	}
	if !server.cmd.ProcessState.Success() {
		ts.Fatalf("dodo ended with %s:\n%s", server.cmd.ProcessState, ts.ReadFile("log"))
	}
}

// crash ends dodo with SIGKILL, unless it has killed itself at a step.
func crash(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(stateOf(ts).server.kill())
}

// outlast PATTERN COMMAND... is like eventually, and starts dodo again whenever it has killed itself at a step.
func outlast(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	await(ts, func() (string, bool) {
		if stateOf(ts).server.hasExited() {
			serve(ts, false, []string{"-again"})
		}
		out, err := scriptCommand(ts, args[1:]...).CombinedOutput()
		return fmt.Sprintf("%s(%v)", out, err), pattern.Match(out)
	})
}

// outdate-bootstrap CLUSTER makes a stopped dodo's record of a cluster that of the bootstrap's version before.
func outdateBootstrap(ts *testscript.TestScript, _ bool, args []string) {
	st, err := store.Open(ts.MkAbs("data"), "")
	ts.Check(err)
	defer func() { ts.Check(st.Close()) }()
	ts.Check(st.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, args[0], func(record *store.Cluster) { record.Bootstrap-- })
		return nil
	}))
}
