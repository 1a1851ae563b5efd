package kube

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// endingWith reads a command's input, writes a status, and hangs up.
func endingWith(status string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{protocol.StreamProtocolV4Name}); err != nil {
			return
		}
		streams := make(chan httpstream.Stream, 2)
		accept := func(stream httpstream.Stream, _ <-chan struct{}) error {
			streams <- stream
			return nil
		}
		conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, accept)
		outcome, input := <-streams, <-streams
		_, _ = io.ReadAll(input)
		_, _ = io.WriteString(outcome, status)
		_ = conn.Close()
	}
}

func TestACommandWithNoExitCodeHasNotSucceeded(t *testing.T) {
	for status, want := range map[string]string{
		`{"status": "Success"}`:                          "",
		`{"status": "Failure", "message": "it is gone"}`: "pod web: it is gone",
		"": "pod web: the connection has ended before the command's exit code came",
	} {
		conn := connectToHandler(t, endingWith(status))
		streams := remotecommand.StreamOptions{Stdin: strings.NewReader("x")}
		wantRefusal(t, status, conn.Exec(t.Context(), System, "web", "main", []string{"true"}, streams), want)
	}
}

// quietStream has the output that is written to its pipe, and counts what is sent the other way.
type quietStream struct {
	httpstream.Stream
	output *io.PipeReader
	frames atomic.Int32
}

func (s *quietStream) Read(p []byte) (int, error) { return s.output.Read(p) }

func (s *quietStream) Write(p []byte) (int, error) {
	s.frames.Add(1)
	return len(p), nil
}

func TestOnlyASilentCommandIsKeptAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output, command := io.Pipe()
		stream := &quietStream{output: output}
		time.AfterFunc(3*keepAlivePeriod+time.Second, func() { _, _ = command.Write([]byte("x")) })
		if _, err := (outputStream{stream}).Read(make([]byte, 1)); err != nil || stream.frames.Load() != 3 {
			t.Fatalf("in three periods of silence: %d frames, %v", stream.frames.Load(), err)
		}
		time.Sleep(time.Hour)
		if more := stream.frames.Load() - 3; more != 0 {
			t.Errorf("%d frames were sent while the reader was held up", more)
		}
	})
}
