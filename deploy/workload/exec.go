package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Command is a program to run in a container.
type Command struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// NextSize, if it is set, asks for a terminal. It returns the terminal's
	// size at once, then waits for each change, and returns false at the end.
	NextSize func() (width, height int, ok bool)
}

type sizes func() (int, int, bool)

func (next sizes) Next() *remotecommand.TerminalSize {
	width, height, ok := next()
	if !ok {
		return nil
	}
	return &remotecommand.TerminalSize{Width: uint16(width), Height: uint16(height)}
}

// ErrCrashed means that the container for a command is between two of its crashes.
var ErrCrashed error = errs.Conflict.Errorf("nothing can run in an app that keeps crashing")

// Exec runs a command in an app's main container, or in the target, and returns its exit code.
func (c *Client) Exec(ctx context.Context, ns kube.Namespace, app string, t Target, cmd Command) (int, error) {
	containers, err := c.containers(ctx, ns, app, t)
	if err != nil {
		return 0, err
	}
	main := containers[0]
	if !main.running && main.problem != "" {
		return 0, fmt.Errorf("%w: pod %s: %s", ErrCrashed, main.pod, text.Line(main.problem))
	}
	return c.ExecIn(ctx, ns, main.pod, main.container, cmd)
}

// ExecIn runs a command in one container, and returns its exit code.
func (c *Client) ExecIn(ctx context.Context, ns kube.Namespace, pod, container string, cmd Command) (int, error) {
	streams := remotecommand.StreamOptions{Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr}
	if cmd.NextSize != nil {
		streams.Tty, streams.Stderr, streams.TerminalSizeQueue = true, nil, sizes(cmd.NextSize)
	}
	if cmd.Stdin != nil && !streams.Tty {
		cmd.Args = holdingOutput(cmd.Args)
	}
	err := c.conn.Exec(ctx, ns, pod, container, cmd.Args, streams)
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	return 0, err
}

// holdingOutput runs a shell below a second one, which keeps the output open. containerd ends a command's input as soon
// as nothing holds its output, so `sh -c 'cat >file'` would lose data and still succeed.
func holdingOutput(args []string) []string {
	if len(args) == 0 || !slices.Contains([]string{"sh", "bash", "ash", "dash"}, path.Base(args[0])) {
		return args
	}
	return append([]string{args[0], "-c", `"$0" "$@"; exit`}, args...)
}
