package web

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAPanicEndsOneRequestAndIsLogged(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	server := httptest.NewUnstartedServer(nil)
	server.Config = newHTTPServer(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/bug" {
			panic("a bug")
		}
	})
	server.Start()
	for _, path := range []string{"/bug", "/sound"} {
		resp, err := http.Get(server.URL + path)
		if (err != nil) != (path == "/bug") {
			t.Errorf("%s gave %v", path, err)
		}
		if err != nil {
			continue
		}
		if err := resp.Body.Close(); err != nil {
			t.Errorf("%s gave %v", path, err)
		}
	}
	server.Close()
	if !strings.Contains(log.String(), `msg=panic value="a bug"`) {
		t.Errorf("the log has %q", &log)
	}
}
