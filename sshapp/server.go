// Package sshapp owns the SSH server: its host key, authentication, the limits on what a client may have
// open, port forwarding, and what a cluster's agent may ask. It hands each session to cli, or to dashboard if it
// has a terminal and no command.
//
// Imports run down this list:
//
//	dashboard    the full-screen view
//	cli          the commands, git's among them
//	view         how jobs and apps look
//	cmdline      splitting and quoting a command line
//	term         input, output and the terminal
package sshapp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/charmbracelet/ssh"
	"github.com/charmbracelet/wish"
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision"
	"dodo/provision/background"
	"dodo/provision/tunnel"
	"dodo/sshapp/cli/appcmd"
	"dodo/sshapp/cli/command"
	"dodo/store"
	"dodo/store/util/errs"
)

// Config is what the server says about itself.
type Config struct {
	Version string
	// Host and Port are where clients reach it.
	Host string
	Port int
}

// Addresses is a repeatable flag of IP addresses.
type Addresses = command.Addresses

// Server is the SSH server.
type Server struct {
	config   Config
	services *provision.Services
	ssh      *ssh.Server
	hostKey  gossh.PublicKey
	counters counters

	unauthenticated              unauthenticatedConns
	commands, sessions, forwards background.Tally

	life context.Context
	stop context.CancelCauseFunc
}

// New returns a server whose host key is kept in st.
func New(config Config, st *store.Store, services *provision.Services) (*Server, error) {
	pem, err := hostKey(st)
	if err != nil {
		return nil, fmt.Errorf("host key: %w", err)
	}
	s := &Server{config: config, services: services}
	s.life, s.stop = context.WithCancelCause(context.Background())
	s.ssh, err = wish.NewServer(
		wish.WithHostKeyPEM(pem),
		wish.WithVersion("dodo"),
		wish.WithPublicKeyAuth(s.offered),
		wish.WithMiddleware(func(ssh.Handler) ssh.Handler { return s.handle }),
	)
	if err != nil {
		return nil, fmt.Errorf("host key: %w", err)
	}
	s.hostKey = s.ssh.HostSigners[0].PublicKey()
	s.ssh.SubsystemHandlers = map[string]ssh.SubsystemHandler{appcmd.SFTPCommand: s.handle}
	s.ssh.ConnCallback = s.accept
	s.ssh.BannerHandler = func(ssh.Context) string { return damageBanner(st) }
	s.ssh.ChannelHandlers = map[string]ssh.ChannelHandler{
		"session": notForAgents(s.sessionChannel), "direct-tcpip": notForAgents(s.forward),
		tunnel.JoinChannel: s.join, tunnel.CallbackChannel: s.callback,
	}
	s.ssh.RequestHandlers = map[string]ssh.RequestHandler{tunnel.AttachRequest: s.attach}
	return s, nil
}

// damageBanner says why no key gets in, if that is because the store's table of keys is damaged.
func damageBanner(st *store.Store) string {
	_, _, err := store.Keys.Read(st, "")
	if errors.Is(err, store.ErrDamaged) {
		return fmt.Sprintf("error: %v\n", err)
	}
	return ""
}

// Fingerprint is that of the host key.
func (s *Server) Fingerprint() string { return gossh.FingerprintSHA256(s.hostKey) }

// Serve accepts connections until Shutdown.
func (s *Server) Serve(l net.Listener) error {
	if err := s.ssh.Serve(l); !errors.Is(err, ssh.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown tells every command why it ends, and closes all connections.
func (s *Server) Shutdown(ctx context.Context) {
	s.stop(errs.Unavailable.Errorf("dodo is shutting down"))
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// A client that shares its connection keeps it open, so the wait is short.
	_ = s.ssh.Shutdown(ctx)
	_ = s.ssh.Close()
}

// SSHConfig is the lines of ~/.ssh/config that make `ssh dodo` reach the server.
func (c Config) SSHConfig() string {
	return command.Server{Host: c.Host, Port: c.Port}.SSHConfig()
}
