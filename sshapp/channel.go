package sshapp

import (
	"context"
	"sync"

	"github.com/charmbracelet/ssh"
	gossh "golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

var errHungUp = errs.Canceled.Errorf("the connection was closed")

// channel is the context of one command. The library's belongs to the whole
// connection, which a multiplexing client shares between commands.
type channel struct {
	ssh.Context
	// life ends with the channel or the server.
	life context.Context
	// raw bypasses the emulated terminal, which would damage binary output.
	raw    gossh.Channel
	values sync.Map
}

func (c *channel) SetValue(key, value any) { c.values.Store(key, value) }

func (c *channel) Value(key any) any {
	if value, ok := c.values.Load(key); ok {
		return value
	}
	return c.Context.Value(key)
}

// offer keeps the channel that the library accepts, as a session does not give it out.
type offer struct {
	gossh.NewChannel
	channel *channel
}

func (o offer) Accept() (raw gossh.Channel, requests <-chan *gossh.Request, err error) {
	o.channel.raw, requests, err = o.NewChannel.Accept()
	return o.channel.raw, requests, err
}

func (s *Server) sessionChannel(srv *ssh.Server, conn *gossh.ServerConn, offered gossh.NewChannel, ctx ssh.Context) {
	defer guard.Catch(new(error))
	release, ok := s.sessions.Take(s.holder(ctx), maxSessions)
	if !ok {
		_ = offered.Reject(gossh.ResourceShortage, errTooManySessions.Error()) // fails only if the client has left
		return
	}
	defer release()
	life, cancel := context.WithCancelCause(s.life)
	defer cancel(errHungUp)
	c := &channel{Context: ctx, life: life}
	ssh.DefaultSessionHandler(srv, conn, offer{offered, c}, c)
}
