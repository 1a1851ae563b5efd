package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
)

// Exec runs a command in a container. An exit code other than 0 is an exec.CodeExitError.
func (c *Conn) Exec(
	ctx context.Context, ns Namespace, pod, container string, args []string, streams remotecommand.StreamOptions,
) error {
	return c.ExecIn(ctx, ns.Name(), pod, container, args, streams)
}

// ExecIn is Exec in a namespace that need not be dodo's.
func (c *Conn) ExecIn(
	ctx context.Context, namespace, pod, container string, args []string, streams remotecommand.StreamOptions,
) error {
	options := &corev1.PodExecOptions{
		Container: container, Command: args, TTY: streams.Tty,
		Stdin: streams.Stdin != nil, Stdout: streams.Stdout != nil, Stderr: streams.Stderr != nil,
	}
	request := c.podRequest(namespace, pod, "exec").VersionedParams(options, scheme.ParameterCodec)
	executor, err := c.credentials.Load().executor(request.URL(), streams.Tty)
	if err != nil {
		return fmt.Errorf("pod %s: %w", pod, err)
	}
	tunnelBroken := c.watchTunnel()
	err = executor.StreamWithContext(ctx, streams)
	if errors.Is(err, errNoExitCode) {
		err = TransientError{errNoExitCode}
	}
	if err := cmp.Or(tunnelBroken(), err); err != nil {
		return fmt.Errorf("pod %s: %w", pod, err)
	}
	return nil
}

func (c *Conn) podRequest(namespace, pod, subresource string) *rest.Request {
	return c.Admin.Core.RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource(subresource)
}

// executor tries WebSocket first for a terminal, and SPDY first for a pipe. client-go's WebSocket gives up
// on a stream that is held up for a minute, as that of a backup or of a database's import may well be.
func (c *credentials) executor(u *url.URL, terminal bool) (remotecommand.Executor, error) {
	address := c.address(u)
	overWebSocket, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	overSPDY, err := newSPDYExecutor(c.config, address)
	if err != nil {
		return nil, err
	}
	if terminal {
		return remotecommand.NewFallbackExecutor(overWebSocket, overSPDY, isWebSocketRefused)
	}
	return remotecommand.NewFallbackExecutor(overSPDY, overWebSocket, isSPDYRefused)
}

func isWebSocketRefused(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

// isSPDYRefused reports whether a proxy has refused the upgrade, or has dropped it on its way to the API server.
// client-go has no type for either. The command has not started in both cases.
func isSPDYRefused(err error) bool {
	return strings.HasPrefix(err.Error(), "unable to upgrade connection") || err.Error() == "Upgrade request required"
}
