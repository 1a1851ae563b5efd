package kube

import (
	"errors"
	"io"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // client-go's Upgrader is spelled with its types
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
)

var errNoExitCode = errors.New("the connection has ended before the command's exit code came, " +
	"so the command may not have run to its end")

// newSPDYExecutor returns one that fails if no exit code comes. client-go's own takes that for success.
func newSPDYExecutor(config *rest.Config, address *url.URL) (remotecommand.Executor, error) {
	transport, upgrader, err := spdy.RoundTripperFor(config)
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
	if err != nil || headers.Get(corev1.StreamType) != corev1.StreamTypeError {
		return stream, err
	}
	return &exitCodeStream{Stream: stream}, nil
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
