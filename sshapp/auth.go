package sshapp

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/ssh"
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision/authz"
	"dodo/provision/people"
	"dodo/provision/tunnel"
	"dodo/store/util/guard"
)

// signInTimeout is OpenSSH's, and leaves time to read a fingerprint and type a passphrase.
const signInTimeout = 2 * time.Minute

// attempt is a connection that has not signed in yet.
type attempt struct {
	lastOffered atomic.Pointer[string]
	line        *tunnel.Line
	// isWelcome is set once an agent has shown a known key or a good token.
	isWelcome atomic.Bool
}

type attemptKey struct{}

func attemptOf(ctx ssh.Context) *attempt { return ctx.Value(attemptKey{}).(*attempt) }

func signedIn(ctx ssh.Context) bool { return ctx.Value(ssh.ContextKeyPublicKey) != nil }

// registered reports whether the caller has proved to be somebody whom dodo knows.
func registered(ctx ssh.Context) bool {
	return signedIn(ctx) && (!takesAnyKey(ctx) || attemptOf(ctx).isWelcome.Load())
}

func takesAnyKey(ctx ssh.Context) bool { return ctx.User() == people.JoinUser || isAgent(ctx) }

func host(addr net.Addr) string {
	name, _, _ := net.SplitHostPort(addr.String()) // it is a TCP address
	return name
}

// accept sees every new connection.
func (s *Server) accept(ctx ssh.Context, conn net.Conn) net.Conn {
	try := &attempt{line: tunnel.NewLine(conn)}
	ctx.SetValue(attemptKey{}, try)
	quick := &quickAckConn{Conn: try.line, socket: conn}
	caller := &unauthenticatedConn{Conn: quick, registered: func() bool { return registered(ctx) }}
	if !s.unauthenticated.add(caller) {
		s.counters.refused.Add(1)
		s.unauthenticated.refuse(conn)
		return nil
	}
	s.admitLeftKeys()
	s.counters.open.Add(1)
	late := time.AfterFunc(signInTimeout, func() {
		if !registered(ctx) {
			_ = conn.Close()
		}
	})
	context.AfterFunc(ctx, func() {
		defer guard.Catch(new(error))
		late.Stop()
		s.unauthenticated.remove(caller)
		s.counters.open.Add(-1)
		if signedIn(ctx) {
			return
		}
		s.counters.refused.Add(1)
		if key := try.lastOffered.Load(); key != nil {
			refused := authz.Caller{Key: *key, From: host(conn.RemoteAddr()), Action: "sign in"}
			s.services.Authz.RefusedUnauthenticated(refused, errors.New("no registered key was proved"))
		}
	})
	return caller
}

func (s *Server) admitLeftKeys() {
	defer guard.Catch(new(error))
	s.services.People.AdmitLeftKeys()
}

// offered is asked about each key that a client offers, before that is proved,
// so it must decide nothing about who the client is.
func (s *Server) offered(ctx ssh.Context, key ssh.PublicKey) bool {
	defer guard.Catch(new(error))
	fingerprint := gossh.FingerprintSHA256(key)
	if try, ok := ctx.Value(attemptKey{}).(*attempt); ok {
		try.lastOffered.Store(&fingerprint)
	}
	if _, isCertificate := key.(*gossh.Certificate); isCertificate {
		return false
	}
	return takesAnyKey(ctx) || s.services.Authz.Knows(fingerprint)
}
