package tunnel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func listen(t *testing.T, serve func(net.Conn)) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	if serve != nil {
		go AcceptAll(listener, serve)
	}
	return listener
}

// shout answers only once its peer has said all, so it needs each half of a connection to end by itself.
func shout(conn net.Conn) {
	heard, _ := io.ReadAll(conn)
	_, _ = conn.Write(bytes.ToUpper(heard))
}

// pair is both ends of a tunnel, with the least of an SSH server between them.
type pair struct {
	link    *Link
	agent   *Agent
	ended   chan error
	port    uint16
	removed atomic.Bool
}

func startPair(t *testing.T) *pair {
	link, err := NewLink("attic", "key")
	expect.Must(t, err)
	t.Cleanup(link.Close)
	p, hostKey := &pair{link: link, ended: make(chan error, 1)}, newSigner(t)
	server := listen(t, func(conn net.Conn) { p.serve(conn, hostKey) })
	target := netip.MustParseAddrPort(listen(t, shout).Addr().String())
	token := NewToken(server.Addr().String(), hostKey.PublicKey())
	p.port, p.agent = target.Port(), &Agent{
		Server: Server{token.Address, token.HostKey[:]}, Key: newSigner(t), Callback: listen(t, nil),
		Targets: Targets{
			APIServer: target.String(), Node: target.Addr(), FirstPort: target.Port(), LastPort: target.Port(),
		},
	}
	go func() { p.ended <- p.agent.Run(t.Context()) }()
	link.AwaitAgent(t.Context())
	return p
}

func (p *pair) serve(tcp net.Conn, hostKey ssh.Signer) {
	config, line := &ssh.ServerConfig{NoClientAuth: true}, NewLine(tcp)
	config.AddHostKey(hostKey)
	conn, channels, requests, err := ssh.NewServerConn(line, config)
	if err != nil {
		return
	}
	go func() {
		for offered := range channels {
			go p.link.ServeCallback(offered, func(conn net.Conn) {
				_, _ = fmt.Fprint(conn, conn.RemoteAddr().(Addr).Cluster, " ", conn.RemoteAddr())
				_ = conn.Close()
			})
		}
	}()
	for request := range requests {
		if request.Type == AttachRequest && !p.removed.Load() {
			p.link.Attach(conn, line)
		}
		_ = request.Reply(!p.removed.Load(), []byte(UnknownKey))
	}
}

func say(t *testing.T, conn interface {
	io.ReadWriteCloser
	CloseWrite() error
}, words string) string {
	t.Helper()
	defer func() { _ = conn.Close() }()
	_, err := io.WriteString(conn, words)
	expect.Must(t, errors.Join(err, conn.CloseWrite()))
	answer, err := io.ReadAll(conn)
	expect.Must(t, err)
	return string(answer)
}

func TestBothEndsReachTheirTargets(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	stream, err := p.link.Dial(t.Context(), PublishedPort(p.port), []byte("first "))
	expect.Must(t, err)
	expect.Equal(t, "a port's answer", say(t, stream, "second"), "FIRST SECOND")

	api, err := net.Dial("tcp", p.link.APIAddress())
	expect.Must(t, err)
	expect.Equal(t, "the length of a long answer", len(say(t, api.(*net.TCPConn), strings.Repeat("a", 5<<20))), 5<<20)

	callback, err := net.Dial("tcp", p.agent.Callback.Addr().String())
	expect.Must(t, err)
	answer, err := io.ReadAll(callback)
	expect.Must(t, errors.Join(err, callback.Close()))
	expect.Equal(t, "whom dodo has seen", string(answer), "attic "+callback.LocalAddr().String())
}

func TestAnAgentDialsOnlyItsOwnTargets(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	for _, target := range []Target{PublishedPort(p.port + 1), PublishedPort(p.port - 1), {Name: "ssh"}, {}} {
		_, err := p.link.Dial(t.Context(), target, nil)
		expect.Refused(t, err, errs.Unavailable, "its agent has no such target")
	}
	address, _ := p.agent.Targets.find(dialRequest{Name: publishedPort, Port: uint32(p.port) + 1<<16})
	if address != "" {
		t.Errorf("a port beyond 65535 leads to %s", address)
	}
}

func TestAStreamThatNobodyReadsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	unread, err := p.link.Dial(t.Context(), APIServer, nil)
	expect.Must(t, err)
	_, err = unread.Write(make([]byte, 20<<20))
	expect.Must(t, errors.Join(err, unread.CloseWrite()))
	_, err = unread.Read(make([]byte, 1))
	expect.Must(t, err)
	stream, err := p.link.Dial(t.Context(), APIServer, nil)
	expect.Must(t, err)
	expect.Equal(t, "the answer", say(t, stream, "quick"), "QUICK")
}

func TestAnAgentComesBackUntilItsKeyHasEnded(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	drop := func() {
		now, err := p.link.current()
		expect.Must(t, err)
		expect.Must(t, now.line.closeFor(errSilent))
	}
	broken := p.link.Watch()
	expect.Must(t, broken())
	drop()
	p.link.AwaitAgent(t.Context())
	expect.Must(t, p.link.Trouble())
	expect.Refused(t, broken(), errs.Unavailable, "the connection to its agent broke: nothing has come through")

	p.removed.Store(true)
	drop()
	expect.Equal(t, "the agent's end", <-p.ended, ErrRemoved)
	expect.Refused(t, p.link.Trouble(), errs.Unavailable, "its agent is not connected")
}

func TestAnotherHostKeyIsRefused(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	impostor := Server{Address: p.agent.Server.Address, HostKey: make([]byte, sha256.Size)}
	_, err := impostor.Connect(t.Context(), p.agent.Key)
	expect.Refused(t, err, errs.Denied, "has the host key SHA256:", "that is not the dodo which made the token")
}

func TestOnlySilenceEndsALine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		line := NewLine(near)
		go line.watch()
		go func() { _, _ = io.Copy(io.Discard, line) }()
		for range 10 {
			time.Sleep(silenceLimit - 2*time.Second)
			_, err := far.Write([]byte{0})
			expect.Must(t, err)
		}
		last := time.Now()
		<-line.life.Done()
		expect.Equal(t, "the cause", context.Cause(line.life), errSilent)
		if took := time.Since(last); took < silenceLimit || took > silenceLimit+time.Second {
			t.Errorf("it was given up after %s", took)
		}
	})
}
