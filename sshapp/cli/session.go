package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	gossh "golang.org/x/crypto/ssh"

	"dodo/provision"
	"dodo/provision/authz"
	"dodo/provision/people"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/cli/envcmd"
	"dodo/sshapp/cli/peoplecmd"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
	"dodo/store/util/guard"
)

// Session runs the commands of one SSH session. That is one command, or all those of a dashboard.
type Session struct {
	Services *provision.Services
	Server   command.Server
	// Caller has the key that was proved, and where it came from.
	Caller authz.Caller
	// Admit counts one more open command of the caller until release, or refuses it.
	Admit func() (release func(), err error)
}

// NewCall returns a call that ends with ctx at the latest.
func (s *Session) NewCall(ctx context.Context, console *term.Console) *command.Call {
	c := &command.Call{Console: console, Services: s.Services, Server: s.Server}
	c.Ctx, c.Cancel = context.WithCancelCause(ctx)
	return c
}

// Run runs a command line, and ends the call.
func (s *Session) Run(c *command.Call, line string) (err error) {
	defer guard.Catch(&err)
	defer c.Cancel(nil)
	root := Tree(c)
	args, err := split(line)
	if err != nil {
		cmd, rest := find(root, cmdline.Guess(line))
		c.JSON = command.AsksForJSON(cmd.Flags(), rest)
		return err
	}
	args = envcmd.KeepDashes(args)
	cmd, rest := find(root, args)
	c.JSON = command.AsksForJSON(cmd.Flags(), rest)

	release, err := s.begin(c, command.Name(cmd), command.IsUnlimited(cmd))
	if err != nil {
		return err
	}
	defer release()
	slog.Debug("command", "user", c.Actor.Whoami().User, "from", s.Caller.From, "command", command.Name(cmd))
	command.RefuseRepeats(cmd.Flags())
	root.SetArgs(append([]string{}, args...)) // with nil, cobra would read os.Args
	err = root.Execute()
	if command.IsOutcome(err) && errors.Is(context.Cause(c.Ctx), authz.ErrRevoked) {
		return authz.ErrRevoked
	}
	if err != nil && c.Ctx.Err() == nil && errs.CodeOf(err) != errs.Usage && !command.IsOutcome(err) {
		c.Actor.Refused(err)
	}
	return err
}

// Begin signs in a call that is no command, as the dashboard is. It counts as an open one until release.
func (s *Session) Begin(c *command.Call) (release func(), err error) { return s.begin(c, "", false) }

// Join is Run for the SSH user join, who has no account yet and only one command.
func (s *Session) Join(c *command.Call, key gossh.PublicKey, line string) (err error) {
	defer guard.Catch(&err)
	defer c.Cancel(nil)
	args, err := split(line)
	if err != nil {
		_, c.JSON = cutJSONFlag(cmdline.Guess(line))
		return err
	}
	args, c.JSON = cutJSONFlag(args)
	return peoplecmd.Join(c, s.Caller, key, args)
}

// cutJSONFlag takes out the only flag that join has.
func cutJSONFlag(args []string) (rest []string, asksForJSON bool) {
	i := slices.Index(args, "--json")
	if i < 0 {
		return args, false
	}
	asksForJSON = !slices.Contains(args[:i], "--")
	return slices.Delete(args, i, i+1), asksForJSON
}

// split returns a line's words. A private key is refused first, so that no later error can quote it.
func split(line string) ([]string, error) {
	if err := cmdline.Check(line); err != nil {
		return nil, err
	}
	if people.HoldsPrivateKey(line) {
		return nil, people.ErrPrivateKey
	}
	return cmdline.Split(line)
}

// find returns the command that args name, and the arguments that are left for it.
func find(root *cobra.Command, args []string) (cmd *cobra.Command, rest []string) {
	cmd, rest, _ = root.Find(args) // the root takes any arguments
	cmd.InheritedFlags()           // this adds --json to the command's own
	return cmd, rest
}

// begin signs the caller in for the command of this name, and counts that as open.
func (s *Session) begin(c *command.Call, name string, unlimited bool) (release func(), err error) {
	if err := s.signIn(c, name); err != nil {
		return nil, err
	}
	if unlimited {
		return func() {}, nil
	}
	release, err = s.Admit()
	if err != nil {
		c.Actor.Refused(err)
		return nil, err
	}
	return release, nil
}

// signIn finds the actor, and ties the call's life to the actor's rights.
func (s *Session) signIn(c *command.Call, name string) error {
	caller := s.Caller
	caller.Command, caller.Action = name, name
	actor, err := s.Services.Authz.As(caller)
	if err != nil {
		return err
	}
	ctx := actor.Guard(c.Ctx)
	c.Actor, c.Ctx = actor, ctx
	context.AfterFunc(ctx, func() {
		// A command that is blocked on a client must end all the same.
		if errors.Is(context.Cause(ctx), authz.ErrRevoked) {
			time.AfterFunc(time.Second, func() { _ = c.Raw.Close() })
		}
	})
	return nil
}
