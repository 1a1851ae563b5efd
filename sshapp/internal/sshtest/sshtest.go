// Package sshtest starts a real server with no cluster on loopback, and drives it with the OpenSSH client.
// Only tests use it. They must not render a chart, as that needs the dodo program.
package sshtest

import (
	"context"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"dodo/apps/builtin/dns"
	"dodo/provision"
	"dodo/provision/people"
	"dodo/sshapp"
	"dodo/sshapp/cli"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store"
)

// patience bounds each wait, on a busy machine.
const patience = time.Minute

// Server is a running dodo under the domain dodo.test, about which no name server is asked.
type Server struct {
	// Admin has the key of the first admin.
	Admin *Client

	t    *testing.T
	dir  string
	addr *net.TCPAddr
}

// Start starts a server that ends with the test. Each of configure may change its settings first.
func Start(t *testing.T, configure ...func(*provision.Config)) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	s := &Server{t: t, dir: t.TempDir(), addr: listener.Addr().(*net.TCPAddr)}
	s.Admin = s.NewClient("admin")

	st, err := store.Open(t.TempDir(), "")
	Must(t, err)
	t.Cleanup(func() { Must(t, st.Close()) })
	_, err = people.AdmitAdmin(st, []byte(s.Admin.PublicKey))
	Must(t, err)
	service := startService(t, st, configure)

	server, err := sshapp.New(sshapp.Config{Version: "1.2.3", Host: "127.0.0.1", Port: s.addr.Port}, st, service)
	Must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Shutdown(context.Background()) })
	return s
}

func startService(t *testing.T, st *store.Store, configure []func(*provision.Config)) *provision.Services {
	packets, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Must(t, err)
	t.Cleanup(func() { _ = packets.Close() })
	config := provision.Config{
		BaseDomain: "dodo.test",
		PublicIPs:  []netip.Addr{netip.MustParseAddr("127.0.0.1")},
		VPN:        packets,
	}
	for _, change := range configure {
		change(&config)
	}
	zones, err := dns.Open(st, dns.Secondaries{})
	Must(t, err)
	service, err := provision.Start(config, st, zones)
	Must(t, err)
	t.Cleanup(func() { service.Stop(context.Background()) })
	return &service.Services
}

// Must ends the test if there is an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done reports true.
func Eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Verbs returns all commands below cmd that the help lists, but for the nouns.
func Verbs(cmd *cobra.Command) (list []*cobra.Command) {
	for _, sub := range command.Visible(cmd) {
		if sub.HasSubCommands() {
			list = append(list, Verbs(sub)...)
		} else {
			list = append(list, sub)
		}
	}
	return list
}

// Tree returns all commands, to be read and not run.
func Tree() *cobra.Command {
	return cli.Tree(&command.Call{Console: &term.Console{Out: io.Discard, Err: io.Discard}})
}
