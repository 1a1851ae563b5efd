package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"dodo/store/util/errs"
)

func connectTo(t *testing.T, server string, ca []byte) *Conn {
	t.Helper()
	conn, err := Connect("test", fmt.Appendf(nil, `current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: u, user: {token: t}}]`, server, base64.StdEncoding.EncodeToString(ca)), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// connectToHandler reaches a web server that knows nothing of Kubernetes, like a proxy in front of one.
func connectToHandler(t *testing.T, handler http.HandlerFunc) *Conn {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return connectTo(t, server.URL, nil)
}

func TestWorkWaitsForAClusterThatIsDown(t *testing.T) {
	var up atomic.Bool
	conn := connectToHandler(t, func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	err := conn.Do(t.Context(), conn.Ping)
	down, ok := errors.AsType[*UnreachableError](err)
	if !ok || errs.CodeOf(err) != errs.Unavailable || !strings.Contains(err.Error(), "is not ready: 503") {
		t.Fatalf("got %v", err)
	}
	err = conn.Do(t.Context(), func(context.Context) error { return errors.New("the work has run") })
	wantRefusal(t, "work while it is down", err, "cluster test is unreachable")
	up.Store(true)
	<-down.Back
	wantRefusal(t, "work once it is back", conn.Do(t.Context(), conn.Ping), "")
}

func TestClosingWakesWhoeverWaits(t *testing.T) {
	conn := connectToHandler(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	down, ok := errors.AsType[*UnreachableError](conn.Do(t.Context(), conn.Ping))
	if !ok {
		t.Fatal("the cluster counts as reachable")
	}
	wantRefusal(t, "a refused token", down, "refuses dodo's credentials")
	conn.Close()
	<-down.Back
}

func TestOnlyAnOutageIsTransient(t *testing.T) {
	for status, want := range map[int]bool{http.StatusBadGateway: true, http.StatusForbidden: false} {
		conn := connectToHandler(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/readyz" {
				w.WriteHeader(status)
			}
		})
		err := conn.Do(t.Context(), conn.Ping)
		if err == nil || errors.As(err, new(TransientError)) != want || conn.Unreachable() != nil {
			t.Errorf("%d: got %#v", status, err)
		}
	}
}
