package provisiontest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"dodo/provision/authz"
	"dodo/provision/builds"
	"dodo/provision/jobs"
	"dodo/store/repo"
	"dodo/store/util/expect"
)

// Clone is a user's copy of a repository, worked on with the git program. That reaches the server by git's own
// protocol on loopback, which carries what SSH would.
type Clone struct {
	Dir    string
	server *Server
	user   string
}

// Clone clones a repository as a user.
func (s *Server) Clone(user, repository string) *Clone {
	s.t.Helper()
	c := &Clone{Dir: s.t.TempDir(), server: s, user: user}
	c.OK("clone", "dodo:"+repository, ".")
	return c
}

// Commit commits files, and does not push them.
func (c *Clone) Commit(files Files) {
	t := c.server.t
	t.Helper()
	for name, text := range files {
		path := filepath.Join(c.Dir, name)
		if text == "" {
			expect.Must(t, os.Remove(path))
			continue
		}
		expect.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	c.OK("add", "--all")
	c.OK("commit", "--message", "Edit files in a clone")
}

// OK is Git for a command that must succeed.
func (c *Clone) OK(args ...string) string {
	c.server.t.Helper()
	output, err := c.Git(args...)
	if err != nil {
		c.server.t.Fatalf("git %s: %v\n%s", args, err, output)
	}
	return output
}

// Refused is Git for a command that must fail, with an output that holds reason.
func (c *Clone) Refused(reason string, args ...string) {
	c.server.t.Helper()
	output, err := c.Git(args...)
	if err == nil || !strings.Contains(output, reason) {
		c.server.t.Errorf("git %s: want the refusal %q, got %v\n%s", args, reason, err, output)
	}
}

// Git runs git, and returns all that the user would see. The error is the server's, if it has one. A push waits for
// its job, and says "job is STATE".
func (c *Clone) Git(args ...string) (output string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	var warnings strings.Builder
	served, actor := make(chan error, 1), c.server.As(c.user)
	go func() { served <- c.server.serveGit(listener, actor, &warnings) }()

	options := []string{
		"-c", fmt.Sprintf("url.git://%s/.insteadOf=dodo:", listener.Addr()),
		"-c", "user.name=" + c.user, "-c", "user.email=" + c.user + "@example.test", "-c", "maintenance.auto=false",
	}
	cmd := exec.CommandContext(c.server.t.Context(), "git", append(options, args...)...)
	cmd.Dir = c.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	printed, gitErr := cmd.CombinedOutput()
	_ = listener.Close() // git may not have needed the server
	err = errors.Join(<-served, gitErr)
	return strings.TrimSpace(warnings.String() + string(printed)), err
}

// serveGit serves one connection, if one comes.
func (s *Server) serveGit(listener net.Listener, actor *authz.Actor, warnings io.Writer) error {
	conn, err := listener.Accept()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	command, path, err := readGitRequest(conn)
	if err != nil {
		return err
	}
	ctx, client := s.t.Context(), repo.Client{Stdin: conn, Stdout: conn, Stderr: warnings}
	follow := func(job jobs.Job, remote io.Writer) {
		job, _ = s.Jobs.Follow(ctx, actor, job.ID, func(jobs.Job) {}) // its state tells
		_, _ = fmt.Fprintf(remote, "job is %s\n", job.State)
	}
	switch env, app, isCode := builds.SplitPath(path); {
	case isCode && command == authz.FetchCommand:
		return s.Builds.Fetch(ctx, actor, env, app, client)
	case isCode:
		return s.Builds.Push(ctx, actor, env, app, client, func(job jobs.Job, _ string, remote io.Writer) error {
			follow(job, remote)
			return nil
		})
	case command == authz.FetchCommand:
		return s.Git.Fetch(ctx, actor, path, client)
	}
	return s.Git.Push(ctx, actor, path, client, follow)
}

// readGitRequest reads the first packet: its length in four hex digits, then "COMMAND PATH" and a zero byte.
func readGitRequest(from io.Reader) (command, path string, err error) {
	prefix := make([]byte, 4)
	if _, err := io.ReadFull(from, prefix); err != nil {
		return "", "", err
	}
	length, err := strconv.ParseInt(string(prefix), 16, 32)
	if err != nil {
		return "", "", err
	}
	packet, err := io.ReadAll(io.LimitReader(from, length-4))
	request, _, _ := strings.Cut(string(packet), "\x00")
	command, path, _ = strings.Cut(request, " ")
	return command, path, err
}
