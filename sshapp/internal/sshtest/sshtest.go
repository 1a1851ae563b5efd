// Package sshtest starts a real server with no cluster on loopback, and drives it with the OpenSSH client.
// Only tests use it.
package sshtest

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/provision/provisiontest"
	"dodo/sshapp"
	"dodo/sshapp/cli"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/expect"
)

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
	expect.Must(t, err)
	s := &Server{t: t, dir: t.TempDir(), addr: listener.Addr().(*net.TCPAddr)}
	s.Admin = s.NewClient("admin")
	behind := provisiontest.StartWithAdmin(t, s.Admin.PublicKey, configure...)

	config := sshapp.Config{Version: "1.2.3", Host: "127.0.0.1", Port: s.addr.Port}
	server, err := sshapp.New(config, behind.Store, &behind.Services)
	expect.Must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Shutdown(context.Background()) })
	return s
}

// Eventually waits until done reports true.
func Eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	expect.Eventually(t, what, done)
}

// Verbs returns all commands below cmd that the help lists, but for the nouns.
func Verbs(cmd *cobra.Command) (list []*cobra.Command) {
	for _, sub := range command.Visible(cmd) {
		if command.HasOwnWork(sub) {
			list = append(list, sub)
		}
		list = append(list, Verbs(sub)...)
	}
	return list
}

// Tree returns all commands, to be read and not run.
func Tree() *cobra.Command {
	return cli.Tree(&command.Call{Console: &term.Console{Out: io.Discard, Err: io.Discard}})
}
