package sshapp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/ssh"
	"github.com/spf13/cobra"
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision"
	"dodo/store"
	"dodo/store/util/guard"
)

// Exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a command that was typed wrong, as against one that was refused.
type usageError struct{ error }

// outcomeError is how some work ended, as against a refusal to start it.
type outcomeError struct{ error }

func (e outcomeError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// session is one command.
type session struct {
	server *Server
	actor  *provision.Actor
	ctx    context.Context
	cancel context.CancelCauseFunc

	raw         gossh.Channel
	out, errOut io.Writer
	environ     []string
	// terminal is nil without one.
	terminal *terminal
	json     bool
	// forFile means that standard output is meant for a file or a program, as JSON always is.
	forFile bool
	// link is a one-time link that goes with the end of the job that the command follows.
	link string
	// caller and connection are the same for all of a dashboard's commands.
	caller     provision.Caller
	connection ssh.Context
	// following, if it is set, is told of the command's job in place of its progress.
	following func(provision.Job)
}

func (s *Server) handle(client ssh.Session) {
	defer guard.Catch(new(error))
	c, _ := client.Context().(*channel)
	sess := &session{server: s, raw: c.raw, out: client, errOut: client.Stderr(), environ: client.Environ()}
	sess.ctx, sess.cancel = context.WithCancelCause(c.life)
	defer sess.cancel(nil)
	if pty, windows, ok := client.Pty(); ok {
		sess.terminal = newTerminal(pty, windows)
		sess.out = &terminalOutput{s: sess, screen: client}
	}
	code := sess.report(sess.run(client))
	s.counters.ended(code)
	_ = client.Exit(code) // fails only if the client has left
}

func (s *session) run(client ssh.Session) (err error) {
	defer guard.Catch(&err)
	// This is the key that was proved, which need not be the first one offered.
	s.caller, s.connection = provision.Caller{Key: gossh.FingerprintSHA256(client.PublicKey()), From: host(client.RemoteAddr())}, client.Context()
	if client.User() != provision.JoinUser {
		return s.execute(client.RawCommand())
	}
	args, err := splitCommand(client.RawCommand())
	if err != nil {
		return err
	}
	return s.join(s.caller, client.PublicKey(), args)
}

// command returns a session for one more command of the same caller, with no terminal.
func (s *session) command(ctx context.Context, out io.Writer) *session {
	next := &session{server: s.server, raw: s.raw, out: out, errOut: io.Discard, caller: s.caller, connection: s.connection}
	next.ctx, next.cancel = context.WithCancelCause(ctx)
	return next
}

func (s *session) execute(line string) (err error) {
	defer guard.Catch(&err)
	defer s.cancel(nil)
	args, err := splitCommand(line)
	if err != nil {
		return err
	}
	caller := s.caller
	root, args := s.commands(), keepDashes(args)
	root.SetArgs(append([]string{}, args...)) // with nil, cobra would read os.Args
	cmd, _, _ := root.Find(args)              // the root takes any arguments
	cmd.InheritedFlags()                      // this adds --json to the command's own
	RefuseRepeats(cmd.Flags())
	caller.Command = commandName(cmd)
	caller.Action = caller.Command
	if err := s.signIn(caller); err != nil {
		return err
	}
	release, ok := s.server.takeCommand(s.connection, caller.Command)
	if !ok {
		s.actor.Refused(errTooManyCommands)
		return errTooManyCommands
	}
	defer release()
	if len(args) == 0 && s.canDraw() {
		return s.showDashboard()
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		s.actor.Describe(action(cmd, args))
		return s.suitTerminal(cmd)
	}
	slog.Debug("command", "user", s.actor.Whoami().User, "from", caller.From, "command", caller.Command)
	err = root.Execute()
	if errors.Is(context.Cause(s.ctx), provision.ErrRevoked) && errors.As(err, new(outcomeError)) {
		return provision.ErrRevoked
	}
	if err != nil && s.ctx.Err() == nil && !errors.As(err, new(usageError)) && !errors.As(err, new(outcomeError)) {
		s.actor.Refused(err)
	}
	return err
}

// signIn finds the actor, and ties the command's life to the actor's rights.
func (s *session) signIn(caller provision.Caller) (err error) {
	if s.actor, err = s.server.service.As(caller); err != nil {
		return err
	}
	s.ctx = s.actor.Guard(s.ctx)
	ctx := s.ctx
	context.AfterFunc(ctx, func() {
		// A command that is blocked on a client must end all the same.
		if errors.Is(context.Cause(ctx), provision.ErrRevoked) {
			time.AfterFunc(time.Second, func() { _ = s.raw.Close() })
		}
	})
	return nil
}

// report shows an error, and returns the exit code.
func (s *session) report(err error) int {
	if err == nil {
		return exitDone
	}
	if code, ok := errors.AsType[exitError](err); ok {
		return int(code)
	}
	if store.IsFull(err) {
		err = fmt.Errorf("%w; %s", err, store.FullAdvice)
	}
	s.notef("error: %v", err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

func (s *session) getenv(name string) string {
	for _, pair := range slices.Backward(s.environ) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}
