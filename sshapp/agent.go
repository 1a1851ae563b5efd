package sshapp

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/charmbracelet/ssh"
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision/authz"
	"dodo/provision/clusterops"
	"dodo/provision/jobs"
	"dodo/provision/tunnel"
	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

// An agent signs in with any key, as a new one is not known yet. Its connection gets only what is in this file.

func isAgent(ctx ssh.Context) bool { return ctx.User() == tunnel.User }

// notForAgents keeps them from a kind of channel.
func notForAgents(handle ssh.ChannelHandler) ssh.ChannelHandler {
	return func(srv *ssh.Server, conn *gossh.ServerConn, offered gossh.NewChannel, ctx ssh.Context) {
		if isAgent(ctx) {
			_ = offered.Reject(gossh.Prohibited, "an agent's key can only carry its cluster's tunnel")
			return
		}
		handle(srv, conn, offered, ctx)
	}
}

func agentKey(ctx ssh.Context) string {
	key, ok := ctx.Value(ssh.ContextKeyPublicKey).(ssh.PublicKey)
	if !ok || !isAgent(ctx) {
		return ""
	}
	return gossh.FingerprintSHA256(key)
}

// attach makes a connection the tunnel of the cluster whose agent has its key.
func (s *Server) attach(ctx ssh.Context, _ *ssh.Server, _ *gossh.Request) (ok bool, reason []byte) {
	defer guard.Catch(new(error))
	if s.life.Err() != nil {
		return false, []byte("it is shutting down")
	}
	conn, try := ctx.Value(ssh.ContextKeyConn).(*gossh.ServerConn), attemptOf(ctx)
	caller := authz.Caller{Key: agentKey(ctx), From: host(ctx.RemoteAddr())}
	try.isWelcome.Store(s.services.ClusterOps.Attach(caller, conn, try.line))
	if !try.isWelcome.Load() {
		return false, []byte(tunnel.UnknownKey)
	}
	return true, nil
}

// callback carries one connection from an agent's cluster to dodo's HTTP server.
func (s *Server) callback(_ *ssh.Server, _ *gossh.ServerConn, offered gossh.NewChannel, ctx ssh.Context) {
	defer guard.Catch(new(error))
	release, ok := s.forwards.Take("agent "+agentKey(ctx), maxCallbacks)
	if !ok {
		_ = offered.Reject(gossh.ResourceShortage, "too many connections are open")
		return
	}
	defer release()
	s.services.ClusterOps.ServeCallback(agentKey(ctx), offered, s.services.Network.Web.ServeTunneled)
}

// join holds the talk that clusterops describes, as lines of JSON.
func (s *Server) join(_ *ssh.Server, _ *gossh.ServerConn, offered gossh.NewChannel, sshCtx ssh.Context) {
	defer guard.Catch(new(error))
	release, ok := s.sessions.Take("agent from "+host(sshCtx.RemoteAddr()), maxJoins)
	if !ok {
		_ = offered.Reject(gossh.ResourceShortage, "too many joins are under way from this address")
		return
	}
	defer release()
	if !isAgent(sshCtx) {
		_ = offered.Reject(gossh.Prohibited, "this is only for `dodo join`")
		return
	}
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	go func() {
		gossh.DiscardRequests(requests)
		cancel()
	}()
	out := json.NewEncoder(channel)
	reply := func(r clusterops.JoinReply) { _ = out.Encode(r) } // a peer that has left ends ctx
	if err := s.serveJoin(ctx, sshCtx, json.NewDecoder(io.LimitReader(channel, maxJoinBytes)), reply); err != nil {
		reply(clusterops.JoinReply{Error: new(errs.ReportOf(cmp.Or(context.Cause(ctx), err)))})
	}
}

func (s *Server) serveJoin(
	ctx context.Context, sshCtx ssh.Context, in *json.Decoder, reply func(clusterops.JoinReply),
) error {
	ops, caller := s.services.ClusterOps, authz.Caller{Key: agentKey(sshCtx), From: host(sshCtx.RemoteAddr())}
	unreadable := errs.Invalid.Errorf("the agent's request cannot be read").
		Hint("run the same version of dodo at both ends")
	var application clusterops.Application
	if in.Decode(&application) != nil {
		return unreadable
	}
	admission, err := ops.Admit(caller, application)
	if err != nil {
		return err
	}
	attemptOf(sshCtx).isWelcome.Store(true)
	reply(clusterops.JoinReply{Admission: &admission})
	if !admission.HasJoined {
		var entry clusterops.Entry
		if in.Decode(&entry) != nil {
			return unreadable
		}
		if err := ops.Join(ctx, caller, application, entry); err != nil {
			return err
		}
	}
	return ops.FollowBootstrap(ctx, caller.Key, func(job jobs.Job) { reply(clusterops.JoinReply{Job: &job}) })
}
