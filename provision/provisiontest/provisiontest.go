// Package provisiontest starts dodo's real services on a temporary store, with no cluster. Only tests use it.
//
// Jobs run to their end, and the steps that need a cluster note that they are pending. Charts are rendered as in the
// server, by child processes, which are the test's own program.
package provisiontest

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"testing"

	"dodo/apps/builtin/dns"
	"dodo/deploy/render"
	"dodo/provision"
	"dodo/provision/authz"
	"dodo/provision/people"
	"dodo/provision/release"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/expect"
)

// BaseDomain is reserved, so no name server is asked about it.
const BaseDomain = "dodo.test"

// init makes the test's program a renderer when it is started as one. Were that left to each package's TestMain, one
// that forgot it would run all its tests again in every child.
func init() {
	if len(os.Args) < 2 || os.Args[1] != render.ChildCommand {
		return
	}
	if err := render.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Server is a running dodo, less its SSH server. Its methods end the test that started it if they fail.
type Server struct {
	*provision.Server
	Store *store.Store
	// Repos are the server's own, with its locks.
	Repos *repo.Repos
	// Admin is the first server admin.
	Admin *authz.Actor

	t      *testing.T
	config provision.Config
}

// Start starts a server that ends with the test. Each of configure may change its settings first.
func Start(t *testing.T, configure ...func(*provision.Config)) *Server {
	t.Helper()
	return StartWithAdmin(t, NewKey(t), configure...)
}

// StartWithAdmin is Start with the first admin's public key.
func StartWithAdmin(t *testing.T, adminKey string, configure ...func(*provision.Config)) *Server {
	t.Helper()
	slog.SetLogLoggerLevel(slog.LevelWarn) // a line for each job would bury a failure
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, st.Close()) })
	s := &Server{Store: st, t: t, config: provision.Config{
		BaseDomain: BaseDomain,
		PublicIPs:  []netip.Addr{netip.MustParseAddr("127.0.0.1")},
		Ports:      release.PortRange{First: 30000, Last: 30099},
	}}
	for _, change := range configure {
		change(&s.config)
	}
	s.admit(adminKey)
	s.start()
	t.Cleanup(s.stop)
	return s
}

// Restart stops the server, calls each of meanwhile, and starts it again on the same store. Actors other than Admin
// must then be made anew, with As.
func (s *Server) Restart(meanwhile ...func()) {
	s.t.Helper()
	s.stop()
	for _, do := range meanwhile {
		do()
	}
	s.start()
}

func (s *Server) start() {
	s.t.Helper()
	zones, err := dns.Open(s.Store, dns.Secondaries{})
	expect.Must(s.t, err)
	s.config.VPN, err = net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.Must(s.t, err)
	s.Server, err = provision.Start(s.config, s.Store, zones)
	expect.Must(s.t, err)
	s.Repos = s.Git.Repos
	s.Admin = s.As(people.FirstAdmin)
}

func (s *Server) stop() {
	if s.Server == nil {
		return
	}
	s.Stop(context.Background())
	_ = s.config.VPN.Close() // WireGuard may have closed it
	s.Server = nil
}

// View reads the store.
func (s *Server) View(read func(*store.Tx)) {
	s.t.Helper()
	expect.Must(s.t, s.Store.View(func(tx *store.Tx) error {
		read(tx)
		return nil
	}))
}

// Update writes to the store, to set up a state that only a cluster or a crash would bring about.
func (s *Server) Update(write func(*store.Tx)) {
	s.t.Helper()
	expect.Must(s.t, s.Store.Update(func(tx *store.Tx) error {
		write(tx)
		return nil
	}))
}

// StartHome is Start with one environment, named home.
func StartHome(t *testing.T, configure ...func(*provision.Config)) *Server {
	t.Helper()
	s := Start(t, configure...)
	s.CreateEnv("home")
	return s
}
