package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

type serverKey struct{}

// server is a script's dodo. Its state is in $WORK/data, and its log in $WORK/log.
type server struct {
	cmd     *exec.Cmd
	exited  chan struct{}
	relay   *relay
	ports   int
	browser *browser
	own     map[string]*privateCluster
	facts   map[string]factSet
}

var portBlocks atomic.Int32

func serverOf(ts *testscript.TestScript) *server {
	s, _ := ts.Value(serverKey{}).(*server)
	return s
}

var listeningLine = regexp.MustCompile(`is listening: ssh 127.0.0.1:(\d+), dns (\S+):(\d+), http (\S+)\n`)

// serve [-cluster] [-portal] [-nowait] [FLAG...] starts $DODO_BINARY, with keys/dodo as the
// admin's key, and waits for /readyz. With -portal, the cluster and devices reach it.
// It sets $SSH_PORT, $DNS_IP, $DNS_PORT, $HTTP and $PID.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	s, wait := serverOf(ts), true
	flags := []string{"serve", "--data", "data", "--admin-key", "keys/dodo.pub",
		"--ssh-listen", "127.0.0.1:0", "--dns-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--vpn-listen", "127.0.0.1:0"}
	// The scripts share a cluster, so each has ports of its own.
	if s.ports == 0 {
		s.ports = 30000 + 20*int(portBlocks.Add(1))
	}
	flags = append(flags, "--port-range", fmt.Sprintf("%d-%d", s.ports, s.ports+19))
	for _, arg := range args {
		switch arg {
		case "-cluster":
			flags = append(flags, "--kubeconfig", relayOf(ts).kubeconfig)
		case "-portal":
			flags = append(flags, "--http-listen", fmt.Sprint("0.0.0.0:", s.ports-19000), "--vpn-listen", fmt.Sprint("0.0.0.0:", s.ports-19000))
		case "-nowait":
			wait = false
		default:
			flags = append(flags, arg)
		}
	}
	makeKeys(ts, false, []string{"dodo"})
	log, err := os.OpenFile(ts.MkAbs("log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	ts.Check(err)
	defer func() { ts.Check(log.Close()) }()
	earlier := len(ts.ReadFile("log"))

	cmd, exited := exec.Command(ts.Getenv("DODO_BINARY"), flags...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.Getenv("WORK"), log, log
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "SSL_CERT_FILE=" + ts.Getenv("ACME_TLS")}
	cmd.Env = append(cmd.Env, "DODO_TEST_STOPS="+ts.Getenv("DODO_TEST_STOPS"))
	ts.Check(cmd.Start())
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		<-exited
	})

	var m []string
	await(ts, func() (string, bool) {
		text := ts.ReadFile("log")[earlier:]
		select {
		case <-exited:
			ts.Fatalf("dodo ended:\n%s", text)
		default:
		}
		m = listeningLine.FindStringSubmatch(text)
		return text, m != nil
	})
	ts.Setenv("SSH_PORT", m[1])
	ts.Setenv("DNS_IP", m[2])
	ts.Setenv("DNS_PORT", m[3])
	ts.Setenv("HTTP", "http://"+strings.Replace(m[4], "[::]", "127.0.0.1", 1))
	ts.Setenv("PID", fmt.Sprint(cmd.Process.Pid))
	if wait {
		await(ts, func() (string, bool) {
			resp, err := http.Get(ts.Getenv("HTTP") + "/readyz")
			ts.Check(err)
			ts.Check(resp.Body.Close())
			return ts.ReadFile("log"), resp.StatusCode == http.StatusOK
		})
	}
}

// stop ends dodo with SIGTERM, which must take under ten seconds and succeed.
func stop(ts *testscript.TestScript, _ bool, _ []string) {
	s := serverOf(ts)
	ts.Check(s.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-s.exited:
	case <-time.After(10 * time.Second):
		ts.Fatalf("dodo did not stop")
	}
	if !s.cmd.ProcessState.Success() {
		ts.Fatalf("dodo ended with %s:\n%s", s.cmd.ProcessState, ts.ReadFile("log"))
	}
}

// crash ends dodo with SIGKILL, unless it has killed itself at a step.
func crash(ts *testscript.TestScript, _ bool, _ []string) {
	s := serverOf(ts)
	if err := s.cmd.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		ts.Check(err)
	}
	<-s.exited
}

// relay carries one dodo's connections to the API server, so that a script can
// take the cluster away from it and from nobody else.
type relay struct {
	kubeconfig, address string
	dial                func() (net.Conn, error)
	mu                  sync.Mutex
	down                bool
	// silent makes it swallow requests while down, as a firewall does.
	silent atomic.Bool
	conns  []net.Conn
}

func relayOf(ts *testscript.TestScript) *relay {
	s := serverOf(ts)
	if s.relay == nil {
		s.relay = newRelay(ts, "kubeconfig", func() (net.Conn, error) { return net.Dial("tcp", apiServer) })
		s.relay.writeKubeconfig(ts, os.Getenv("KUBECONFIG"))
	}
	return s.relay
}

// apiServer is the address of every local cluster, on its own network.
const apiServer = "10.77.0.1:6443"

func newRelay(ts *testscript.TestScript, kubeconfig string, dial func() (net.Conn, error)) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	r := &relay{kubeconfig: ts.MkAbs(kubeconfig), address: listener.Addr().String(), dial: dial}
	ts.Defer(func() {
		_ = listener.Close()
		r.set(true)
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.carry(conn)
		}
	}()
	return r
}

func (r *relay) writeKubeconfig(ts *testscript.TestScript, original string) {
	ts.Check(os.WriteFile(r.kubeconfig, []byte(strings.ReplaceAll(ts.ReadFile(original), apiServer, r.address)), 0o600))
}

func (r *relay) carry(client net.Conn) {
	defer func() { _ = client.Close() }()
	r.mu.Lock()
	down := r.down
	r.conns = append(r.conns, client)
	r.mu.Unlock()
	if down {
		if r.silent.Load() {
			_, _ = io.Copy(io.Discard, client)
		}
		return
	}
	server, err := r.dial()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (r *relay) set(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down = down; down || r.silent.Swap(false) {
		for _, conn := range r.conns {
			_ = conn.Close()
		}
		r.conns = nil
	}
}

// outage on|off cuts dodo off from the cluster, or lets it back.
func outage(ts *testscript.TestScript, _ bool, args []string) {
	relayOf(ts).set(slices.Contains(args, "on"))
}
