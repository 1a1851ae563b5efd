// Package agent owns `dodo join` and `dodo agent`, which run beside a cluster that dodo cannot dial. The first
// registers the cluster and installs the service. The second is that service, and keeps the tunnel open.
package agent

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"dodo/provision/tunnel"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	// DataPath is the service's folder. The agent keeps no credentials of the cluster there, only its own key.
	DataPath = "/etc/dodo-agent"
	// RemovedExit is the exit code of an agent whose key has ended, at which systemd does not start it again.
	RemovedExit = 3

	stateFile = "agent.json"
	// joiningFile has the key for a join that is under way, while the agent of an earlier one may still run.
	joiningFile = "joining.json"
)

// state is all that an agent knows.
type state struct {
	Cluster string `json:"cluster"`
	// Token is the hash of the secret with which it has joined, and Seed that of its Ed25519 key.
	Token   string         `json:"token"`
	Seed    []byte         `json:"seed"`
	Server  tunnel.Server  `json:"server"`
	Listen  netip.AddrPort `json:"listen"`
	Targets tunnel.Targets `json:"targets"`
}

// readState returns an empty one if there is no such file.
func readState(dir, name string) (s state, err error) {
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s, nil
	case err != nil:
		return s, errs.Denied.Errorf("%w", err).Hint("run this with sudo, or name another folder with --data")
	case json.Unmarshal(data, &s) != nil || len(s.Seed) != ed25519.SeedSize:
		return s, errs.Damaged.Errorf("%s is damaged", path).
			Hint("delete it, and join again with a token from: ssh dodo cluster invite NAME")
	}
	return s, nil
}

func (s state) write(dir, name string) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	err = store.MakeFolder(dir)
	if err == nil {
		err = store.WriteFile(filepath.Join(dir, name), append(data, '\n'), 0o600)
	}
	if err != nil {
		return errs.Denied.Errorf("cannot keep the agent's key: %w", err).
			Hint("run this with sudo, or name another folder with --data")
	}
	return nil
}

func (s state) key() (ssh.Signer, error) { return ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(s.Seed)) }

func (s state) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", s.Listen.String())
	if err != nil {
		return nil, errs.Unavailable.Errorf("%w", err).Hint("stop the agent or the program that has the port; " +
			"for another address, join with a new token and --listen")
	}
	return listener, nil
}

// Run keeps the tunnel of the cluster that has joined with a folder, until ctx ends.
func Run(ctx context.Context, dir string) error {
	s, err := readState(dir, stateFile)
	if err != nil {
		return err
	}
	if s.Cluster == "" {
		return errs.NotFound.Errorf("no cluster has joined with %s", dir).Hint("run `dodo join` first")
	}
	key, err := s.key()
	if err != nil {
		return err
	}
	callback, err := s.listen()
	if err != nil {
		return err
	}
	return (&tunnel.Agent{Server: s.Server, Key: key, Targets: s.Targets, Callback: callback}).Run(ctx)
}
