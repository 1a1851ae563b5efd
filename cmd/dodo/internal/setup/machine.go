package setup

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"dodo/store/util/errs"
)

const (
	// startTimeout covers a slow disk. The cluster's bootstrap is not waited for.
	startTimeout = 30 * time.Second
	// probeInterval is short, as a probe costs one connection on this machine.
	probeInterval = 200 * time.Millisecond
	// sshBanner is how dodo's SSH server opens each connection.
	sshBanner = "SSH-2.0-dodo"
)

// machine is the users, files and services that setup changes. With a root, it is only the files there.
type machine struct{ root string }

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func (m machine) dataFolder(s *settings) string { return m.path(cmp.Or(s.get("DATA"), DataPath)) }

func (m machine) filesOnly() bool { return m.root != "" }

func (m machine) check() error {
	if m.filesOnly() {
		return nil
	}
	if os.Geteuid() != 0 {
		return errs.Denied.Errorf("setup needs root").Hint("run it with sudo")
	}
	if _, err := exec.LookPath("git"); err != nil {
		return errs.NotFound.Errorf("dodo needs git").Hint("install it, and run this again")
	}
	if !HasSystemd() {
		return errs.Unavailable.Errorf("systemd does not run here").Hint("have your service manager start `dodo serve`")
	}
	if err := m.systemctl("cat"); err != nil {
		return errs.NotFound.Errorf("%w", err).Hint("install dodo's package, or run `make install`")
	}
	return nil
}

// HasSystemd reports whether that runs this machine's services.
func HasSystemd() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// RunProgram returns an error that quotes the program, if it fails.
func RunProgram(name string, args ...string) error {
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s %s: %s (%w)", name, strings.Join(args, " "), bytes.TrimSpace(out), err)
	}
	return nil
}

func (m machine) systemctl(args ...string) error {
	if m.filesOnly() {
		return nil
	}
	return RunProgram("systemctl", append(args, "dodo.service")...)
}

func (m machine) serviceIsRunning() bool {
	if m.filesOnly() {
		return false
	}
	return m.systemctl("is-active") == nil
}

// startService enables the service, and waits for its SSH server, which is the last part to answer.
func (m machine) startService(ctx context.Context, sshAddress string) error {
	if m.filesOnly() {
		return nil
	}
	if err := m.systemctl("enable", "--now"); err != nil {
		return err
	}
	return waitForSSH(ctx, sshAddress, startTimeout)
}

// waitForSSH returns once dodo, and no other program, answers at an address.
func waitForSSH(ctx context.Context, address string, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	probe := func() (struct{}, error) { return struct{}{}, probeSSH(address, deadline) }
	_, err := backoff.Retry(ctx, probe,
		backoff.WithBackOff(backoff.NewConstantBackOff(probeInterval)),
		backoff.WithMaxElapsedTime(timeout),
	)
	if err != nil {
		return errs.Unavailable.Errorf("the service does not answer on %s", address).
			Hint("`journalctl -u dodo` says why. Fix %s, and run this again", SettingsPath)
	}
	return nil
}

func probeSSH(address string, deadline time.Time) error {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	banner := make([]byte, len(sshBanner))
	if _, err := io.ReadFull(conn, banner); err != nil {
		return err
	}
	if string(banner) != sshBanner {
		return fmt.Errorf("another program answers with %q", banner)
	}
	return nil
}
