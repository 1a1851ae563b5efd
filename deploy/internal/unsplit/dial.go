package unsplit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// TCPBackend finds a port of one of an app's Services. With no service named,
// the one named after the app settles any doubt.
func (p *Preview) TCPBackend(app, service, port string) (Backend, error) {
	if backend, err := p.Backend(cmp.Or(service, app), port, string(corev1.ProtocolTCP)); err == nil {
		return backend, nil
	}
	return p.Backend(service, port, string(corev1.ProtocolTCP))
}

// Dial connects to a ready pod of a backend.
func (c *Cluster) Dial(ctx context.Context, space Space, backend Backend) (net.Conn, error) {
	pods, err := c.admin.core.Pods(space.Namespace()).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(backend.Selector).String()})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		if ready && pod.DeletionTimestamp == nil {
			return c.dialPod(ctx, &pod, backend.Target)
		}
	}
	return nil, ErrNoPods
}

// dialPod connects to a TCP port of a pod, given by number or name: directly
// if the pod runs on this machine, and otherwise through the API server.
func (c *Cluster) dialPod(ctx context.Context, pod *corev1.Pod, port string) (net.Conn, error) {
	for _, container := range pod.Spec.Containers {
		for _, p := range container.Ports {
			if p.Name == port {
				port = strconv.Itoa(int(p.ContainerPort))
			}
		}
	}
	if _, err := strconv.Atoi(port); err != nil {
		return nil, fmt.Errorf("pod %s has no port named %s", pod.Name, port)
	}
	if isThisMachine(pod.Status.HostIP) && pod.Status.PodIP != "" {
		if conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, port)); err == nil {
			return conn, nil
		}
	}
	return c.forward(ctx, pod, port)
}

func isThisMachine(ip string) bool {
	addrs, _ := net.InterfaceAddrs() // with none, the API server is the way
	return slices.ContainsFunc(addrs, func(addr net.Addr) bool {
		prefix, ok := addr.(*net.IPNet)
		return ok && prefix.IP.String() == ip
	})
}

func (c *Cluster) forward(ctx context.Context, pod *corev1.Pod, port string) (net.Conn, error) {
	direct := c.access.Load()
	transport, upgrader, err := spdy.RoundTripperFor(direct.config)
	if err != nil {
		return nil, err
	}
	url := c.admin.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, direct.address(url).String(), nil)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, req, "portforward.k8s.io")
	if err != nil {
		return nil, fmt.Errorf("forward to pod %s: %w", pod.Name, err)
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
			return nil, fmt.Errorf("forward to pod %s: %w", pod.Name, err)
		}
		streams = append(streams, stream)
	}
	go func() {
		if n, _ := io.Copy(io.Discard, streams[0]); n > 0 { // the kubelet could not connect
			_ = tunnel.Close()
		}
	}()
	return forwarded{streams[1], tunnel}, nil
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
