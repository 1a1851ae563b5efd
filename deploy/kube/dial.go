package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"dodo/store/util/errs"
)

// DialPod connects to a TCP port of a pod, given by number or name: directly
// if the pod runs on this machine, and otherwise through the API server.
func (c *Conn) DialPod(ctx context.Context, pod *corev1.Pod, port string) (net.Conn, error) {
	for _, container := range pod.Spec.Containers {
		for _, p := range container.Ports {
			if p.Name == port {
				port = strconv.Itoa(int(p.ContainerPort))
			}
		}
	}
	if _, err := strconv.Atoi(port); err != nil {
		return nil, errs.NotFound.Errorf("pod %s has no port named %s", pod.Name, port)
	}
	if c.IsThisMachine(pod.Status.HostIP) && pod.Status.PodIP != "" {
		direct := net.Dialer{Timeout: time.Second}
		conn, err := direct.DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, port))
		if err == nil {
			return conn, nil
		}
	}
	conn, err := c.forward(ctx, pod, port)
	if err != nil {
		return nil, fmt.Errorf("forward to pod %s: %w", pod.Name, err)
	}
	return conn, nil
}

func (c *Conn) forward(ctx context.Context, pod *corev1.Pod, port string) (net.Conn, error) {
	dialer, err := c.credentials.Load().tunnelDialer(c.podRequest(pod.Namespace, pod.Name, "portforward").URL())
	if err != nil {
		return nil, err
	}
	tunnel, err := openTunnel(ctx, dialer)
	if err != nil {
		return nil, err
	}
	var streams []httpstream.Stream
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		stream, err := tunnel.CreateStream(headers)
		if err != nil {
			_ = tunnel.Close()
			return nil, err
		}
		streams = append(streams, stream)
	}
	go func() {
		n, _ := io.Copy(io.Discard, streams[0])
		if n > 0 { // the kubelet could not connect
			_ = tunnel.Close()
		}
	}()
	return forwarded{streams[1], tunnel}, nil
}

func (c *credentials) tunnelDialer(u *url.URL) (httpstream.Dialer, error) {
	address := c.address(u)
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	overSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	return portforward.NewFallbackDialerForStreaming(overWebSocket, overSPDY, isWebSocketRefused), nil
}

// openTunnel returns when ctx ends, though client-go's dialers take no context.
func openTunnel(ctx context.Context, dialer httpstream.Dialer) (httpstream.Connection, error) {
	type result struct {
		tunnel httpstream.Connection
		err    error
	}
	dialed := make(chan result)
	go func() {
		tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
		select {
		case dialed <- result{tunnel, err}:
		case <-ctx.Done():
			if err == nil {
				_ = tunnel.Close()
			}
		}
	}()
	select {
	case r := <-dialed:
		return r.tunnel, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// forwarded is a port-forward as a connection. It has no deadlines; Close
// interrupts it.
type forwarded struct {
	httpstream.Stream
	tunnel httpstream.Connection
}

func (f forwarded) CloseWrite() error { return f.Stream.Close() }

func (f forwarded) Close() error {
	_ = f.Reset() // the tunnel goes next
	return f.tunnel.Close()
}

func (forwarded) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (forwarded) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (forwarded) SetDeadline(time.Time) error      { return nil }
func (forwarded) SetReadDeadline(time.Time) error  { return nil }
func (forwarded) SetWriteDeadline(time.Time) error { return nil }
