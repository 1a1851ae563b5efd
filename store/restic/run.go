package restic

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"dodo/store/util/errs"
)

// untrustedMemory bounds a restic that reads what a tenant may have written. It is enough for some terabytes.
const untrustedMemory = 2 << 30

// command is one run of restic.
type command struct {
	access access
	args   []string
	// remote, if there is one, runs it in place of dodo's machine, and without these three.
	remote Remote
	dir    string
	stdin  io.Reader
	stdout io.Writer
	// output, if there is one, is told what it has reported.
	output *output
}

// CheckInstalled returns why restic cannot run on dodo's machine, if it cannot.
func CheckInstalled() error {
	if _, err := exec.LookPath("restic"); err != nil {
		return errs.Unavailable.Errorf("restic is not installed on dodo's server").
			Hint("its operator can install it with: sudo apt install restic")
	}
	return nil
}

func (r *Repository) run(ctx context.Context, c command) error {
	if c.output == nil {
		c.output = new(output)
	}
	if c.access == readOnly {
		c.args = append([]string{"--no-lock"}, c.args...)
	}
	b := r.newBackend(ctx, c.access)
	defer b.fail(nil)
	runIt := r.runHere
	if c.remote != nil {
		runIt = r.runThere
	}
	code, err := runIt(b, c)
	b.mu.Lock()
	defer b.mu.Unlock()
	c.output.snapshot = b.snapshot
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case b.ctx.Err() != nil:
		return r.wrap(context.Cause(b.ctx))
	case err != nil:
		return err
	case code != 0:
		return r.wrap(c.output.failure(code))
	}
	return nil
}

func (r *Repository) runHere(b *backend, c command) (code int, err error) {
	if err := CheckInstalled(); err != nil {
		return 0, err
	}
	dir, err := r.scratch()
	if err != nil {
		return 0, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer func() { _ = listener.Close() }()
	password := rand.Text()
	if r.Untrusted {
		c.args = append([]string{"--no-cache"}, c.args...)
	}
	cmd := exec.CommandContext(b.ctx, "restic", c.args...)
	cmd.Env = []string{
		"RESTIC_REPOSITORY=rest:http://dodo:" + password + "@" + listener.Addr().String() + "/",
		"RESTIC_PASSWORD=" + r.Key, "RESTIC_CACHE_DIR=" + dir, "TMPDIR=" + dir, progressRate,
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, c.stdout, c.output
	if c.stdout == nil {
		cmd.Stdout = c.output
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := feed(cmd, c.stdin); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	// It has read nothing yet, as its requests are answered only from here on.
	if r.Untrusted {
		limit := unix.Rlimit{Cur: untrustedMemory, Max: untrustedMemory}
		_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_DATA, &limit, nil) // it may have ended
	}
	server := newServer(withPassword(b, password))
	defer func() { _ = server.Close() }()
	go func() { _ = server.Serve(listener) }() // it ends only with Close
	err = cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// feed gives a command its input. With cmd.Stdin, Wait would not return while that input is silent.
func feed(cmd *exec.Cmd, input io.Reader) error {
	if input == nil {
		return nil
	}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(pipe, input) // it fails only once the command has ended
		_ = pipe.Close()
	}()
	return nil
}

func (r *Repository) scratch() (dir string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dir != "" {
		return r.dir, nil
	}
	if err := os.MkdirAll(r.Scratch, 0o700); err != nil {
		return "", err
	}
	dir, err = os.MkdirTemp(r.Scratch, "restic-")
	if err != nil {
		return "", err
	}
	r.dir, err = filepath.Abs(dir) // restic may run in another folder
	return r.dir, err
}

func newServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
}

// withPassword keeps the machine's other programs out.
func withPassword(next http.Handler, password string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
