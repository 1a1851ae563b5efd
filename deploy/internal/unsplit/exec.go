package unsplit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"dodo/store/util/text"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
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
var ErrCrashed = errors.New("nothing can run in an app that keeps crashing")

// Exec runs a command in an app's main container, or in the target, and returns its exit code.
func (c *Cluster) Exec(ctx context.Context, space Space, app string, t Target, cmd Command) (int, error) {
	sources, err := c.sources(ctx, space, app, t)
	if err != nil {
		return 0, err
	}
	if main := sources[0]; !main.running && main.problem != "" {
		return 0, fmt.Errorf("%w: pod %s: %s", ErrCrashed, main.pod, text.Line(main.problem))
	}
	err = c.exec(ctx, space, sources[0].pod, sources[0].container, cmd)
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code, nil
	}
	return 0, err
}

func (c *Cluster) exec(ctx context.Context, space Space, pod, container string, cmd Command) error {
	streams := remotecommand.StreamOptions{Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr}
	if cmd.NextSize != nil {
		streams.Tty, streams.Stderr, streams.TerminalSizeQueue = true, nil, sizes(cmd.NextSize)
	}
	url := c.admin.core.RESTClient().Post().Namespace(space.Namespace()).Resource("pods").Name(pod).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{
			Container: container, Command: cmd.Args, TTY: streams.Tty,
			Stdin: streams.Stdin != nil, Stdout: streams.Stdout != nil, Stderr: streams.Stderr != nil,
		}, scheme.ParameterCodec).URL()
	direct := c.access.Load()
	executor, err := remotecommand.NewSPDYExecutor(direct.config, http.MethodPost, direct.address(url))
	if err == nil {
		err = executor.StreamWithContext(ctx, streams)
	}
	if err != nil {
		return fmt.Errorf("pod %s: %w", pod, err)
	}
	return nil
}
