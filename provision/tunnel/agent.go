package tunnel

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// dialTimeout is short, as the kernel's own pauses between tries soon grow past what a visitor would wait.
	dialTimeout = 4 * time.Second

	firstRedial = 100 * time.Millisecond
	lastRedial  = 2 * time.Second
)

// ErrRemoved ends an agent.
var ErrRemoved error = errs.Denied.
	Errorf("dodo no longer knows this agent's key: its cluster was removed, or has joined again with another").
	Hint("to join anew, get a token with: ssh dodo cluster invite NAME")

// Server is where an agent finds dodo.
type Server struct {
	Address string `json:"address"`
	// HostKey is the SHA-256 of the key that it must show.
	HostKey []byte `json:"hostKey"`
}

// Client is a connection to dodo.
type Client struct {
	*ssh.Client
	line *Line
}

// Connect signs in as an agent. The connection ends with ctx.
func (s Server) Connect(ctx context.Context, key ssh.Signer) (*Client, error) {
	tcp, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", s.Address)
	if err != nil {
		return nil, errs.Unavailable.Errorf("cannot reach dodo at %s: %v", s.Address, plainCause(err)).
			Hint("check that it runs, and that its firewall lets that port in")
	}
	line := NewLine(tcp)
	line.tune()
	stop := context.AfterFunc(ctx, func() { _ = line.Close() })
	context.AfterFunc(line.life, func() { stop() })
	late := time.AfterFunc(silenceLimit, func() { _ = line.closeFor(errSilent) })
	defer late.Stop()

	conn, channels, requests, err := ssh.NewClientConn(line, s.Address, &ssh.ClientConfig{
		User: User, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: s.checkHostKey,
	})
	if refusal, ok := errors.AsType[*errs.Error](err); ok {
		return nil, refusal
	}
	if errors.Is(context.Cause(line.life), errSilent) {
		err = errSilent
	}
	if err != nil {
		return nil, errs.Unavailable.Errorf("cannot sign in to dodo at %s: %v", s.Address, err)
	}
	return &Client{ssh.NewClient(conn, channels, requests), line}, nil
}

func (s Server) checkHostKey(_ string, _ net.Addr, shown ssh.PublicKey) error {
	if sum := sha256.Sum256(shown.Marshal()); bytes.Equal(sum[:], s.HostKey) {
		return nil
	}
	return errs.Denied.Errorf("the server at %s has the host key %s, and the token is for SHA256:%s",
		s.Address, ssh.FingerprintSHA256(shown), base64.RawStdEncoding.EncodeToString(s.HostKey)).
		Hint("that is not the dodo which made the token, so nothing was sent to it")
}

// Targets are all that dodo can reach through an agent.
type Targets struct {
	APIServer string         `json:"apiServer"`
	Ingress   netip.AddrPort `json:"ingress"`
	// Node has the published ports, from FirstPort to LastPort.
	Node      netip.Addr `json:"node"`
	FirstPort uint16     `json:"firstPort"`
	LastPort  uint16     `json:"lastPort"`
}

// find returns a target's address, and its name in messages.
func (t Targets) find(req dialRequest) (address, name string) {
	switch {
	case req.Name == APIServer.Name:
		return t.APIServer, "the API server"
	case req.Name == Ingress.Name:
		return t.Ingress.String(), "the ingress"
	case req.Name == publishedPort && uint32(t.FirstPort) <= req.Port && req.Port <= uint32(t.LastPort):
		return netip.AddrPortFrom(t.Node, uint16(req.Port)).String(), fmt.Sprint("port ", req.Port)
	}
	return "", ""
}

// Agent keeps a cluster's tunnel open.
type Agent struct {
	Server  Server
	Key     ssh.Signer
	Targets Targets
	// Callback takes the cluster's connections to dodo.
	Callback net.Listener

	client atomic.Pointer[Client]
}

// Run connects again and again, until ctx ends or it returns ErrRemoved.
func (a *Agent) Run(ctx context.Context) error {
	defer func() { _ = a.Callback.Close() }()
	go AcceptAll(a.Callback, func(conn net.Conn) { a.serveCallback(ctx, conn) })

	pauses := backoff.ExponentialBackOff{
		InitialInterval: firstRedial, MaxInterval: lastRedial, Multiplier: 2, RandomizationFactor: 0.2,
	}
	for said := ""; ; {
		lasted, err := a.stayAttached(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, ErrRemoved) {
			return err
		}
		if lasted > 0 || err.Error() != said {
			said = err.Error()
			slog.Warn("not connected to dodo; trying again", "cause", err)
		}
		if lasted > silenceLimit {
			pauses.Reset()
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return nil
		}
	}
}

// stayAttached returns for how long it was attached, and why it is not any more.
func (a *Agent) stayAttached(ctx context.Context) (time.Duration, error) {
	client, err := a.Server.Connect(ctx, a.Key)
	if err != nil {
		return 0, err
	}
	defer func() { _ = client.Close() }()
	go client.line.watch()
	go client.line.ping(client)
	dials := client.HandleChannelOpen(dialChannel)
	// dodo may ask for the API server, and the cluster for dodo, before the answer is read.
	a.client.Store(client)
	accepted, reason, err := client.SendRequest(AttachRequest, true, nil)
	switch {
	case err != nil:
		return 0, cmp.Or(context.Cause(client.line.life), err)
	case !accepted && string(reason) == UnknownKey:
		return 0, ErrRemoved
	case !accepted:
		return 0, errs.Unavailable.Errorf("dodo does not take the connection: %s", text.Line(string(reason)))
	}
	slog.Info("connected to dodo", "address", a.Server.Address)
	began := time.Now()
	for offered := range dials {
		go a.serveDial(ctx, offered)
	}
	return time.Since(began), cmp.Or(context.Cause(client.line.life), io.EOF)
}

func (a *Agent) serveDial(ctx context.Context, offered ssh.NewChannel) {
	var req dialRequest
	_ = ssh.Unmarshal(offered.ExtraData(), &req) // what cannot be read names no target
	address, name := a.Targets.find(req)
	if address == "" {
		_ = offered.Reject(ssh.Prohibited, "has no such target")
		return
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		_ = offered.Reject(ssh.ConnectionFailed, fmt.Sprintf("cannot reach %s: %v", name, plainCause(err)))
		return
	}
	_, _ = conn.Write(req.First) // the next read tells of a failure
	channel, requests, err := offered.Accept()
	if err != nil {
		_ = conn.Close()
		return
	}
	Splice(conn, newStream(channel, requests))
}

func (a *Agent) serveCallback(ctx context.Context, conn net.Conn) {
	client := a.client.Load()
	if client == nil {
		return
	}
	stream, err := openStream(ctx, client, CallbackChannel, callbackRequest{conn.RemoteAddr().String()})
	if err == nil {
		Splice(conn, stream)
	}
}
