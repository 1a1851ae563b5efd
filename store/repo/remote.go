package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// maxFetchMemory bounds git, as no meter stands before a fetch, and a small pack can unpack into any amount.
const maxFetchMemory = 2 << 30

// Remote is a repository on another host.
type Remote struct {
	URL string
	// Proxy is the HTTP proxy through which alone git gets there.
	Proxy              string
	Username, Password string
}

// ErrRemote is wrapped by what another host has answered.
var ErrRemote = errors.New("git")

// askRemote runs a git command on a remote. Its credentials are in git's variables, where no other user sees them.
func (c Code) askRemote(ctx context.Context, remote Remote, args ...string) (string, error) {
	settings := [][2]string{
		{"http.proxy", remote.Proxy}, {"protocol.allow", "never"},
		{"protocol.http.allow", "always"}, {"protocol.https.allow", "always"},
		{"fetch.fsckObjects", "true"}, {"gc.auto", "0"}, {"maintenance.auto", "false"}, {"pack.threads", "1"},
		{"http.lowSpeedLimit", "1000"}, {"http.lowSpeedTime", "60"},
	}
	if remote.Username != "" {
		// Unlike a header, a helper's answer is not sent on to where a redirect leads.
		address, _ := url.Parse(remote.URL) // it has been checked
		helper := `!f() { printf 'username=%s\npassword=%s\n' "$REMOTE_USER" "$REMOTE_PASSWORD"; }; f`
		settings = append(settings, [2]string{
			"credential." + address.Scheme + "://" + address.Host + ".helper", helper,
		})
	}
	cmd := c.repo.command(ctx, args...)
	limit := fmt.Sprintf(`ulimit -d %d && exec "$@"`, maxFetchMemory>>10)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", limit, "sh"}, cmd.Args...)
	cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0", "GIT_SMART_HTTP=1",
		fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)),
		"REMOTE_USER="+remote.Username, "REMOTE_PASSWORD="+remote.Password)
	if authorities := os.Getenv("SSL_CERT_FILE"); authorities != "" {
		cmd.Env = append(cmd.Env, "GIT_SSL_CAINFO="+authorities) // as for all that dodo itself calls
	}
	for i, setting := range settings {
		cmd.Env = append(cmd.Env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	var out, complaint text.Head
	cmd.Stdout, cmd.Stderr = &out, &complaint
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%w: %s", ErrRemote, text.Line(strings.TrimSpace(cmp.Or(string(complaint), err.Error()))))
	}
	return string(out), nil
}

// FindBranch checks that a remote has a branch. With none given, it returns the remote's default.
func (c Code) FindBranch(ctx context.Context, remote Remote, branch string) (string, error) {
	ref := "HEAD"
	if branch != "" {
		ref = branchPrefix + branch
	}
	out, err := c.askRemote(ctx, remote, "ls-remote", "--symref", "--", remote.URL, ref)
	if err != nil {
		return "", err
	}
	if named, ok := strings.CutPrefix(out, "ref: "+branchPrefix); ok && branch == "" {
		branch, _, _ = strings.Cut(named, "\t")
	}
	if out == "" || branch == "" {
		return "", errs.NotFound.Errorf("the repository has no branch %s", cmp.Or(branch, "yet")).
			Hint("name one that it has with --branch, or none for its default")
	}
	return branch, CheckBranchName(branch)
}

// Fetch gets the latest commit of a remote's branch, without its history, and returns it.
func (c Code) Fetch(ctx context.Context, remote Remote, branch string) (commit string, err error) {
	c.repo.receiving.RLock()
	defer c.repo.receiving.RUnlock()
	before := c.Wanted(branch)
	_, err = c.askRemote(ctx, remote, "fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head",
		"--", remote.URL, "+"+branchPrefix+branch+":"+wantedRef(branch))
	if commit = c.Wanted(branch); err != nil || before != "" && commit != before {
		c.repo.SuspectGarbage()
	}
	return commit, err
}
