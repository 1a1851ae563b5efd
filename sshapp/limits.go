package sshapp

import (
	"github.com/charmbracelet/ssh"
	gossh "golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
)

// What one user may have open at once, over all keys and connections.
const (
	maxCommands = 64
	// maxSessions also counts channels that have sent no command. It is higher, so
	// that one command too many gets as far as an error that the client shows.
	maxSessions = 4 * maxCommands
	// A browser behind ssh -D opens a few hundred connections.
	maxForwards = 512
)

// What an agent may have open, and send in order to join.
const (
	maxCallbacks = 2048
	maxJoins     = 8
	maxJoinBytes = 4 << 20
)

var errTooManyCommands = errs.Limit.
	Errorf("you have reached the limit of %d commands and git transfers open at once", maxCommands).
	Hint("end some, such as those with --follow, or close a shared connection with: ssh -O exit dodo. " +
		"To end all that a key has open, wherever that is: ssh dodo key remove FINGERPRINT")

var errTooManySessions = errs.Limit.Errorf("you have reached the limit of %d open sessions", maxSessions).
	Hint("close some, or a shared connection with: ssh -O exit dodo")

var errTooManyForwards = errs.Limit.Errorf("you have reached the limit of %d forwarded connections", maxForwards).
	Hint("close some, or end the ssh that carries them")

// holder is whom a connection's streams count against.
func (s *Server) holder(ctx ssh.Context) string {
	key, ok := ctx.Value(ssh.ContextKeyPublicKey).(ssh.PublicKey)
	if !ok || !registered(ctx) {
		return "from " + host(ctx.RemoteAddr())
	}
	return s.services.Authz.Holder(gossh.FingerprintSHA256(key))
}

// admitCommand counts one more open command on a connection, until release.
func (s *Server) admitCommand(ctx ssh.Context) (release func(), err error) {
	release, ok := s.commands.Take(s.holder(ctx), maxCommands)
	if !ok {
		return nil, errTooManyCommands
	}
	return release, nil
}
