package repo

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync/atomic"
	"syscall"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

// Client is the far end of a git connection.
type Client struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Protocol is the client's GIT_PROTOCOL, the one variable that git is given.
	Protocol string
}

var protocolForm = regexp.MustCompile(`^[\w.=:-]{1,100}$`)

// UploadPack serves a clone or fetch.
func (r *Repo) UploadPack(ctx context.Context, client Client) error {
	// A partial clone asks for single objects, which git's second protocol allows by itself and the first does not.
	cmd := r.command(ctx, "-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true",
		"upload-pack", "--strict", ".")
	t, err := r.start(cmd, client, func(to io.Writer, from io.Reader) { _, _ = io.Copy(to, from) })
	if err != nil {
		return err
	}
	err = t.wait()
	// git's own words do not tell a client that left from damage.
	if errors.As(err, new(*exec.ExitError)) {
		if damage := r.verifyObjects(ctx, "--all"); errors.Is(damage, ErrDamaged) {
			return damage
		}
	}
	return err
}

// command runs git in the repository, blind to this machine's configuration.
func (r *Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.repos.git, append([]string{"-c", "core.fsync=all"}, args...)...)
	cmd.Dir = r.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "LC_ALL=C",
		// Left to search, git would take a repository above a damaged one.
		"GIT_DIR=.",
	}
	// git removes its lock files on SIGTERM. The group includes its helpers.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = time.Minute
	return cmd
}

// ErrRemoved ends a transfer whose repository is removed.
var ErrRemoved error = errs.NotFound.Errorf("the repository was removed")

// transfer is a git that talks to a client.
type transfer struct {
	repo    *Repo
	cmd     *exec.Cmd
	aborted atomic.Bool
}

// start runs git, with feed copying its input. git reports input that is cut off.
func (r *Repo) start(cmd *exec.Cmd, c Client, feed func(to io.Writer, from io.Reader)) (*transfer, error) {
	if err := r.checkFolder(); err != nil {
		return nil, err
	}
	if protocolForm.MatchString(c.Protocol) {
		cmd.Env = append(cmd.Env, "GIT_PROTOCOL="+c.Protocol)
	}
	cmd.Stdout, cmd.Stderr = c.Stdout, c.Stderr
	// With Stdin set, Wait would wait for the client to close its side first.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t := &transfer{repo: r, cmd: cmd}
	r.transfers.Store(t, nil)
	go func() {
		defer func() { _ = stdin.Close() }()
		defer guard.Catch(new(error))
		feed(stdin, c.Stdin)
	}()
	return t, nil
}

// abort ends git before it can miss its files, which it would report as corruption.
func (t *transfer) abort() {
	t.aborted.Store(true)
	_ = syscall.Kill(-t.cmd.Process.Pid, syscall.SIGKILL) // it may have just ended
}

func (t *transfer) wait() error {
	defer t.repo.transfers.Delete(t)
	err := t.cmd.Wait()
	if err != nil && t.aborted.Load() {
		return ErrRemoved
	}
	return err
}
