package sshapp

import (
	"context"
	"io"
	"math"
	"net"
	"strconv"

	"github.com/charmbracelet/ssh"
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision/authz"
	"dodo/store/util/errs"
	"dodo/store/util/guard"
	"dodo/store/util/text"
)

// forward serves ssh -L, -D and -W. It bypasses the commands, so it finds the actor itself.
func (s *Server) forward(_ *ssh.Server, _ *gossh.ServerConn, offered gossh.NewChannel, sshCtx ssh.Context) {
	defer guard.Catch(new(error))
	release, ok := s.forwards.Take(s.holder(sshCtx), maxForwards)
	if !ok {
		_ = offered.Reject(gossh.ResourceShortage, errTooManyForwards.Error()) // fails only if the client has left
		return
	}
	defer release()
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	defer context.AfterFunc(sshCtx, cancel)()
	ctx, target, err := s.dial(ctx, sshCtx, offered)
	if err != nil {
		_ = offered.Reject(gossh.Prohibited, text.Line(err.Error())) // fails only if the client has left
		return
	}
	defer func() { _ = target.Close() }()
	client, requests, err := offered.Accept()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	go func() {
		gossh.DiscardRequests(requests)
		cancel()
	}()
	go func() {
		if _, err := io.Copy(target, client); err != nil {
			return
		}
		// One side may still have things to say after the other has finished.
		if half, ok := target.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	go func() {
		_, _ = io.Copy(client, target)
		cancel()
	}()
	<-ctx.Done()
}

// dial returns a context that ends with the caller's rights.
func (s *Server) dial(
	ctx context.Context, sshCtx ssh.Context, offered gossh.NewChannel,
) (_ context.Context, _ net.Conn, err error) {
	defer guard.Catch(&err)
	var to struct {
		Host     string
		Port     uint32
		From     string
		FromPort uint32
	}
	key, _ := sshCtx.Value(ssh.ContextKeyPublicKey).(ssh.PublicKey)
	err = gossh.Unmarshal(offered.ExtraData(), &to)
	if err != nil || key == nil || to.Port > math.MaxUint16 {
		return nil, nil, errs.Invalid.Errorf("the request is not valid")
	}
	port := strconv.Itoa(int(to.Port))
	actor, err := s.services.Authz.As(authz.Caller{
		Key:     gossh.FingerprintSHA256(key),
		From:    host(sshCtx.RemoteAddr()),
		Command: "forward",
		Action:  "forward to " + net.JoinHostPort(to.Host, port),
	})
	if err != nil {
		return nil, nil, err
	}
	ctx = actor.Guard(ctx)
	target, err := s.services.Network.Forward(ctx, actor, to.Host, uint16(to.Port))
	if err != nil {
		actor.Refused(err)
	}
	return ctx, target, err
}
