package e2e

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// scriptCommands are beside testscript's own, and the programs in testdata/bin.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"binary":            chooseBinary,
	"browser":           browse,
	"capture":           capture,
	"close-port-80":     keepFromIngress,
	"crash":             crash,
	"dns-api":           startDNSAPI,
	"end-wait":          endRolloverWait,
	"eventually":        eventually,
	"exits":             exits,
	"free-port":         freePort,
	"golden":            compareGolden,
	"internet":          startInternet,
	"keygen":            makeKeys,
	"limited-ca":        limitedCA,
	"outage":            outage,
	"outdate-bootstrap": outdateBootstrap,
	"outlast":           outlast,
	"own-cluster":       ownCluster,
	"pin-commands":      pinCommands,
	"pin-json":          pinJSON,
	"pin-lines":         pinLines,
	"pin-metrics":       pinMetrics,
	"pin-stdout":        pinStdout,
	"pin-store":         pinStore,
	"proxy":             startProxy,
	"rejuvenate":        rejuvenate,
	"s3":                s3,
	"sftp-host":         startSFTPHost,
	"small-disk":        mountTmpfs,
	"webhook":           startWebhook,
	"serve":             serve,
	"stop-server":       stopServer,
	"unfinished":        listUnfinished,
	"walk-rights":       walkRights,
}

// waitTimeout is how long a script waits for one thing. $DODO_TEST_PATIENCE shortens it, for work on a script.
var waitTimeout = func() time.Duration {
	given, _ := time.ParseDuration(os.Getenv("DODO_TEST_PATIENCE"))
	return cmp.Or(given, 2*time.Minute)
}()

// await fails the script unless a condition comes true in good time.
func await(ts *testscript.TestScript, condition func() (state string, ok bool)) {
	deadline := time.After(waitTimeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		state, ok := condition()
		if ok {
			return
		}
		select {
		case <-time.After(pause):
		case <-deadline:
			ts.Fatalf("the condition never came true; last seen:\n%s", state)
		}
	}
}

// keygen NAME... makes keys/NAME, with which `ssh NAME` signs in.
func makeKeys(ts *testscript.TestScript, _ bool, names []string) {
	ts.Check(os.MkdirAll(ts.MkAbs("keys"), 0o700))
	for _, name := range names {
		file := ts.MkAbs("keys/" + name)
		if !exists(file) {
			ts.Check(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", file).Run())
		}
	}
}

// exits CODE COMMAND... runs a command that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := exitCode(ts, ts.Exec(args[1], args[2:]...))
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// exitCode returns the code of a command that ended with err. One that could not run fails the script.
func exitCode(ts *testscript.TestScript, err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// eventually PATTERN COMMAND... runs a command until its output matches; with
// !, until it succeeds and its output does not.
func eventually(ts *testscript.TestScript, not bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	await(ts, func() (string, bool) {
		out, err := scriptCommand(ts, args[1:]...).CombinedOutput()
		ok := pattern.Match(out)
		if not {
			ok = !ok && err == nil
		}
		if ok {
			_, _ = ts.Stdout().Write(out)
		}
		return fmt.Sprintf("%s(%v)", out, err), ok
	})
}

// capture NAME PATTERN [FILE] sets a variable to the pattern's first group, as
// found in a file or in the last command's stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	file := "stdout"
	if len(args) > 2 {
		file = args[2]
	}
	text := ts.ReadFile(file)
	m := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(text)
	if m == nil {
		ts.Fatalf("no match for %s in:\n%s", args[1], text)
	}
	ts.Setenv(args[0], m[1])
}

// scriptCommand is a command as the script would run it, but kept out of its log.
func scriptCommand(ts *testscript.TestScript, args ...string) *exec.Cmd {
	cmd := exec.Command("env", args...) // env finds the program on the script's PATH
	cmd.Dir = ts.MkAbs(".")
	const passed = "PATH HOME WORK ROOT REAL_SSH SSH_PORT DNS_IP DNS_PORT KUBECONFIG LC_ALL CLUSTER_DIR CLUSTER_TOOLS"
	for name := range strings.FieldsSeq(passed) {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	return cmd
}

// free-port NAME sets a variable to a port on loopback that nothing listens on.
func freePort(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	ts.Setenv(args[0], port)
	ts.Check(listener.Close())
}

const acmeDirectory = `{
	"newNonce": "https://%[1]s/nonce",
	"newAccount": "https://%[1]s/account",
	"newOrder": "https://%[1]s/order"
}`

// limited-ca starts an ACME server that answers every request for work with 429,
// which Pebble cannot. It sets $ACME and $ACME_TLS, and counts those in the file refusals.
func limitedCA(ts *testscript.TestScript, _ bool, _ []string) {
	var refusals atomic.Int32
	count := ts.MkAbs("refusals")
	ca := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Replay-Nonce", "bm9uY2U")
		if r.Method != http.MethodPost {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, acmeDirectory, r.Host)
			return
		}
		_ = os.WriteFile(count, fmt.Appendln(nil, refusals.Add(1)), 0o600)
		w.Header().Set("Content-Type", "application/problem+json")
		w.Header().Set("Retry-After", "Thu, 01 Jan 2099 00:00:00 GMT")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = fmt.Fprint(w, `{"type": "urn:ietf:params:acme:error:rateLimited", "detail": "too many certificates"}`)
	}))
	ts.Defer(ca.Close)
	ts.Setenv("ACME", ca.URL)
	ts.Setenv("ACME_TLS", ts.MkAbs("limited.pem"))
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Certificate().Raw})
	ts.Check(os.WriteFile(ts.Getenv("ACME_TLS"), certificate, 0o600))
}
