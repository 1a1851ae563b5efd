package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"regexp"
	"strconv"
	"sync"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"

	"dodo/store/restic/storage/storagetest"
)

// s3Gate stands in front of SeaweedFS, so that a script can stop a job at a request of its choice.
type s3Gate struct {
	*httptest.Server
	heldFile string

	mu     sync.Mutex
	isDown bool
	// held matches the requests that get no answer until passed is closed, after the first skip of them.
	held   *regexp.Regexp
	skip   int
	passed chan struct{}
}

// s3 up starts SeaweedFS, sets $S3 to its URL, and writes the file credentials.
// s3 down ends each connection. s3 hold PATTERN [SKIP] leaves the requests whose method and path match with no answer,
// and then makes the file held. s3 pass undoes both.
func s3(ts *testscript.TestScript, _ bool, args []string) {
	state := stateOf(ts)
	if args[0] == "up" {
		state.s3 = startS3(ts)
		return
	}
	gate := state.s3
	gate.mu.Lock()
	defer gate.mu.Unlock()
	close(gate.passed)
	gate.isDown, gate.held, gate.passed = args[0] == "down", nil, make(chan struct{})
	ts.Check(os.RemoveAll(gate.heldFile))
	if args[0] == "hold" {
		gate.held = regexp.MustCompile(args[1])
		gate.skip, _ = strconv.Atoi(args[len(args)-1])
	}
}

func startS3(ts *testscript.TestScript) *s3Gate {
	ts.Check(os.Mkdir(ts.MkAbs("weed"), 0o700))
	address, stop, err := storagetest.StartS3(context.Background(), ts.MkAbs("weed"))
	ts.Check(err)
	ts.Defer(stop)
	gate := &s3Gate{heldFile: ts.MkAbs("held"), passed: make(chan struct{})}
	proxy := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(p *httputil.ProxyRequest) {
		p.Out.URL.Scheme, p.Out.URL.Host = "http", address
	}}
	gate.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gate.admit(r)
		proxy.ServeHTTP(w, r)
	}))
	ts.Defer(func() { _ = gate.Config.Close() })
	ts.Setenv("S3", gate.URL)
	c := storagetest.S3Credentials
	file := fmt.Appendf(nil, "AWS_ACCESS_KEY_ID=%s\nAWS_SECRET_ACCESS_KEY=%s\n", c.AccessKey, c.SecretKey)
	ts.Check(os.WriteFile(ts.MkAbs("credentials"), file, 0o600))
	return gate
}

// admit returns only for a request that is to pass.
func (g *s3Gate) admit(r *http.Request) {
	g.mu.Lock()
	isDown, passed := g.isDown, g.passed
	isHeld := g.held != nil && g.held.MatchString(r.Method+" "+r.URL.Path)
	if isHeld && g.skip > 0 {
		isHeld, g.skip = false, g.skip-1
	}
	g.mu.Unlock()
	if isHeld {
		_ = os.WriteFile(g.heldFile, []byte(r.Method+" "+r.URL.Path+"\n"), 0o600) // the script waits for it
		<-passed
	}
	if isDown || isHeld {
		panic(http.ErrAbortHandler)
	}
}

// sftp-host starts a server whose user is at home in $WORK, sets $SFTP to its address, and writes the file id_ed25519.
func startSFTPHost(ts *testscript.TestScript, _ bool, _ []string) {
	server, err := storagetest.StartSFTP(ts.MkAbs("."))
	ts.Check(err)
	ts.Defer(func() { _ = server.Close() })
	ts.Setenv("SFTP", server.Addr().String())
	ts.Check(os.WriteFile(ts.MkAbs("id_ed25519"), []byte(server.Credentials.PrivateKey), 0o600))
}

// small-disk FOLDER SIZE mounts one there, until the script ends.
func mountTmpfs(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	ts.Check(os.Mkdir(dir, 0o700))
	ts.Check(syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+args[1]))
	ts.Defer(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
}

// webhook starts one that adds each request's method and body to the file hooks, and writes its URL to the file url.
func startWebhook(ts *testscript.TestScript, _ bool, _ []string) {
	hooks, err := os.OpenFile(ts.MkAbs("hooks"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	ts.Check(err)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(hooks, "%s %s\n", r.Method, body)
	}))
	ts.Defer(func() {
		server.Close()
		_ = hooks.Close()
	})
	ts.Check(os.WriteFile(ts.MkAbs("url"), []byte(server.URL+"/token-in-the-path\n"), 0o600))
}
