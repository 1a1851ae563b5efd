package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"
)

var remotePod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "n"}}

func TestStreamsFallBackToTheOtherProtocol(t *testing.T) {
	exec := func(terminal bool) func(*Conn) error {
		return func(conn *Conn) error {
			streams := remotecommand.StreamOptions{Stdout: io.Discard, Tty: terminal}
			return conn.Exec(t.Context(), System, "web", "main", []string{"true"}, streams)
		}
	}
	forward := func(conn *Conn) error {
		_, err := conn.DialPod(t.Context(), remotePod, "80")
		return err
	}
	for _, c := range []struct {
		name          string
		open          func(*Conn) error
		first, second string
	}{
		{"terminal", exec(true), "websocket", "SPDY/3.1"},
		{"pipe", exec(false), "SPDY/3.1", "websocket"},
		{"port", forward, "websocket", "SPDY/3.1"},
	} {
		upgrades := make(chan string, 2)
		err := c.open(connectToHandler(t, func(w http.ResponseWriter, r *http.Request) {
			upgrades <- r.Header.Get("Upgrade")
			http.Error(w, "no upgrades here", http.StatusBadRequest)
		}))
		wantRefusal(t, c.name, err, "no upgrades here")
		close(upgrades)
		if first, second := <-upgrades, <-upgrades; first != c.first || second != c.second {
			t.Errorf("%s: tried %q, then %q", c.name, first, second)
		}
	}
}

func TestDialEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	conn := connectToHandler(t, func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})
	_, err := conn.DialPod(ctx, remotePod, "80")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
