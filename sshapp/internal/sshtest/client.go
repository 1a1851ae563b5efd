package sshtest

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/keygen"
	gossh "golang.org/x/crypto/ssh"

	"dodo/sshapp/cli"
	"dodo/store/util/expect"
)

// Client is the OpenSSH client with one key, and with none of the machine's settings.
type Client struct {
	// PublicKey is a line for authorized_keys.
	PublicKey string
	Signer    gossh.Signer

	server  *Server
	options []string
	input   string
}

// NewClient returns a client with a new key, which the server does not know yet.
func (s *Server) NewClient(name string) *Client {
	s.t.Helper()
	pair, err := keygen.New(filepath.Join(s.dir, name), keygen.WithKeyType(keygen.Ed25519), keygen.WithWrite())
	expect.Must(s.t, err)
	return &Client{PublicKey: pair.AuthorizedKey(), Signer: pair.Signer(), server: s, options: []string{
		"-F", "none", "-i", name, "-p", strconv.Itoa(s.addr.Port),
		"-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none", "-o", "BatchMode=yes", "-o", "LogLevel=ERROR",
		"-o", "UserKnownHostsFile=known_hosts", "-o", "StrictHostKeyChecking=accept-new",
		"-o", "KexAlgorithms=curve25519-sha256", // the default takes far longer
	}}
}

// NewUser returns the client of a new user, who is no admin.
func (s *Server) NewUser(name string) *Client {
	s.t.Helper()
	client := s.NewClient(name)
	s.Admin.OK("user create " + name)
	s.Admin.Input(client.PublicKey).OK("key add --user " + name)
	return client
}

// Addr is where the server listens.
func (s *Server) Addr() string { return s.addr.String() }

// With returns the client with more of ssh's own flags.
func (c Client) With(options ...string) *Client {
	c.options = slices.Concat(c.options, options)
	return &c
}

// Input returns the client with this on its standard input.
func (c Client) Input(input string) *Client {
	c.input = input
	return &c
}

// Command returns ssh, ready to send line. It ends with the test.
func (c *Client) Command(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(c.server.t.Context(), expect.Patience)
	c.server.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat(c.options, []string{"--", "127.0.0.1", line})...)
	cmd.Dir, cmd.Env = c.server.dir, append(os.Environ(), "TERM=xterm")
	return cmd
}

// Result is how a command has ended.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// Run runs a command to its end.
func (c *Client) Run(line string) Result {
	c.server.t.Helper()
	var stdout, stderr strings.Builder
	cmd := c.Command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.input), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		expect.Must(c.server.t, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// OK runs a command that must succeed, and returns its output, which must hold each of want.
func (c *Client) OK(line string, want ...string) string {
	c.server.t.Helper()
	got := c.Run(line)
	if got.Exit != cli.ExitDone {
		c.server.t.Fatalf("%s: %+v", line, got)
	}
	for _, part := range want {
		if !strings.Contains(got.Stdout, part) {
			c.server.t.Errorf("%s: %q lacks %q", line, got.Stdout, part)
		}
	}
	return got.Stdout
}

// JSON runs a command that must succeed with --json, and decodes its result.
func (c *Client) JSON(line string, into any) {
	c.server.t.Helper()
	expect.Must(c.server.t, json.Unmarshal([]byte(c.OK(line+" --json")), into))
}

// Fails runs a command that must end with this exit code, and with an error in text that holds reason.
func (c *Client) Fails(exit int, line, reason string) {
	c.server.t.Helper()
	got := c.Run(line)
	_, message, _ := strings.Cut(got.Stderr, "error: ")
	if got.Exit != exit || !strings.Contains(message, reason) {
		c.server.t.Errorf("%.200s: want exit code %d and the error %q, got %+v", line, exit, reason, got)
	}
}
