package kube

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"                 //nolint:staticcheck // client-go's Upgrader has its types
	streamspdy "k8s.io/apimachinery/pkg/util/httpstream/spdy" //nolint:staticcheck // likewise
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
)

var errNoExitCode = errors.New("the connection has ended before the command's exit code came, " +
	"so the command may not have run to its end")

// keepAlivePeriod is below the time after which load balancers commonly close an idle connection.
const keepAlivePeriod = 5 * time.Second

// newSPDYExecutor returns one that fails if no exit code comes, which client-go's own takes for success. It sends no
// pings, as a server that has written everything and closed its socket answers one with a reset. That drops what a
// slow reader has yet to get.
func newSPDYExecutor(config *rest.Config, address *url.URL) (remotecommand.Executor, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	upgrader, err := streamspdy.NewRoundTripperWithConfig(
		streamspdy.RoundTripperConfig{TLS: tlsConfig, Proxier: config.Proxy})
	if err != nil {
		return nil, err
	}
	transport, err := rest.HTTPWrappersForConfig(config, upgrader)
	if err != nil {
		return nil, err
	}
	// In older versions of the protocol, success has no message.
	return remotecommand.NewSPDYExecutorForProtocols(transport, strictUpgrader{upgrader}, http.MethodPost, address,
		protocol.StreamProtocolV5Name, protocol.StreamProtocolV4Name)
}

type strictUpgrader struct{ spdy.Upgrader }

func (u strictUpgrader) NewConnection(resp *http.Response) (httpstream.Connection, error) {
	conn, err := u.Upgrader.NewConnection(resp)
	if err != nil {
		return nil, err
	}
	return strictConnection{conn}, nil
}

type strictConnection struct{ httpstream.Connection }

func (c strictConnection) CreateStream(headers http.Header) (httpstream.Stream, error) {
	stream, err := c.Connection.CreateStream(headers)
	if err != nil {
		return nil, err
	}
	switch headers.Get(corev1.StreamType) {
	case corev1.StreamTypeError:
		return &exitCodeStream{Stream: stream}, nil
	case corev1.StreamTypeStdout:
		return outputStream{stream}, nil
	}
	return stream, nil
}

// outputStream keeps the connection of a silent command alive. While a read waits, no output is on its way to be lost.
type outputStream struct{ httpstream.Stream }

func (s outputStream) Read(p []byte) (int, error) {
	read := make(chan struct{})
	defer close(read)
	silence := time.AfterFunc(keepAlivePeriod, func() { s.keepAlive(read) })
	defer silence.Stop()
	return s.Stream.Read(p)
}

// keepAlive sends empty frames, which the server passes over.
func (s outputStream) keepAlive(until <-chan struct{}) {
	for {
		_, _ = s.Write(nil) // the read finds a broken connection too
		select {
		case <-until:
			return
		case <-time.After(keepAlivePeriod):
		}
	}
}

// exitCodeStream must not end empty.
type exitCodeStream struct {
	httpstream.Stream
	received int
}

func (s *exitCodeStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	if s.received += n; s.received == 0 && errors.Is(err, io.EOF) {
		return 0, errNoExitCode
	}
	return n, err
}
