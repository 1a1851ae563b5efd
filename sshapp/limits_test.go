package sshapp

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"dodo/provision/people"
	"dodo/provision/tunnel"
	"dodo/store"
	"dodo/store/util/expect"
)

// brokenServer has no service, so all that needs one panics.
func brokenServer(t *testing.T) *Server {
	// Hundreds of stack traces would bury the message of a test that fails.
	log.SetOutput(io.Discard)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	server, err := New(Config{}, st, nil)
	expect.Must(t, err)
	expect.Must(t, st.Close())
	return server
}

// listenBroken returns a way to connect to a broken server as a user who needs no known key.
func listenBroken(t *testing.T, user string) (connect func() (*gossh.Client, error)) {
	server := brokenServer(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Shutdown(t.Context()) })
	key, err := gossh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	expect.Must(t, err)
	return func() (*gossh.Client, error) {
		return gossh.Dial("tcp", listener.Addr().String(), &gossh.ClientConfig{
			User:            user,
			Auth:            []gossh.AuthMethod{gossh.PublicKeys(key)},
			HostKeyCallback: gossh.FixedHostKey(server.hostKey),
		})
	}
}

func TestAPanicEndsOneCommandOrForward(t *testing.T) {
	client, err := listenBroken(t, people.JoinUser)()
	expect.Must(t, err)
	for range 2 {
		session, err := client.NewSession()
		expect.Must(t, err)
		out, err := session.CombinedOutput("token ana")
		if err == nil || !strings.Contains(string(out), "internal error") {
			t.Errorf("a command gave %q, %v", out, err)
		}
		_, err = client.Dial("tcp", "hello.home:80")
		if err == nil || !strings.Contains(err.Error(), "internal error") {
			t.Errorf("a forward gave %v", err)
		}
	}
}

func TestJoinStaysUnauthenticated(t *testing.T) {
	join := listenBroken(t, people.JoinUser)
	var client *gossh.Client
	var err error
	for range maxUnauthenticatedPerNetwork {
		client, err = join()
		expect.Must(t, err)
	}
	if _, err := join(); err == nil || !strings.Contains(err.Error(), "limit of 64 connections") {
		t.Errorf("one connection too many gave %v", err)
	}
	for range maxSessions {
		_, err = client.NewSession()
		expect.Must(t, err)
	}
	if _, err := client.NewSession(); err == nil || !strings.Contains(err.Error(), "limit of 256 open sessions") {
		t.Errorf("one session too many gave %v", err)
	}
	for sent := 0; sent <= maxUnauthenticatedBytes; sent += 1 << 10 {
		if _, _, err := client.SendRequest("filler", true, make([]byte, 1<<10)); err != nil {
			return
		}
	}
	t.Errorf("it still listens after %d bytes", maxUnauthenticatedBytes)
}

func TestASilentConnectionIsClosed(t *testing.T) {
	server := brokenServer(t)
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		began := time.Now()
		go server.ssh.HandleConn(&connFrom{Conn: far, ip: "192.0.2.1"})
		_, err := io.Copy(io.Discard, near)
		synctest.Wait()
		if err != nil || time.Since(began) != signInTimeout || server.unauthenticated.count != 0 {
			t.Errorf("closed after %s, with %d still waiting: %v", time.Since(began), server.unauthenticated.count, err)
		}
	})
}

type connFrom struct {
	net.Conn
	ip     string
	closed bool
}

func (c *connFrom) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.ip), Port: 1} }

func (c *connFrom) Close() error {
	if c.Conn != nil {
		return c.Conn.Close()
	}
	c.closed = true
	return nil
}

func TestUnauthenticatedConnectionsLockNobodyOut(t *testing.T) {
	var l unauthenticatedConns
	known := false
	enter := func(ip string) (*connFrom, bool) {
		conn := &connFrom{ip: ip}
		return conn, l.add(&unauthenticatedConn{Conn: conn, registered: func() bool { return known }})
	}
	slow, _ := enter("198.51.100.1")
	for i := range 4 * maxUnauthenticated {
		enter(net.IPv4(192, 0, 2, byte(i%32)).String())
	}
	if late, ok := enter("198.51.100.2"); !ok || late.closed || slow.closed || l.count != maxUnauthenticated {
		t.Errorf("let in: %t, the slow one closed: %t, waiting: %d", ok, slow.closed, l.count)
	}
	known = true
	enter("198.51.100.3")
	if l.count != 1 || slow.closed {
		t.Errorf("%d still count after signing in", l.count)
	}
	known = false
	for range maxUnauthenticatedPerNetwork {
		enter("2001:db8::1")
	}
	if _, ok := enter("2001:db8::2"); ok {
		t.Error("another address of the same /64 got in")
	}
}

func TestAnAgentsKeyGetsNoCommandAndNoForward(t *testing.T) {
	client, err := listenBroken(t, tunnel.User)()
	expect.Must(t, err)
	_, sessionErr := client.NewSession()
	_, forwardErr := client.Dial("tcp", "hello.home:80")
	for _, err := range []error{sessionErr, forwardErr} {
		expect.Contains(t, fmt.Sprint(err), "an agent's key can only carry its cluster's tunnel")
	}
	_, err = client.Listen("tcp", "127.0.0.1:0")
	expect.Contains(t, fmt.Sprint(err), "denied")
}
