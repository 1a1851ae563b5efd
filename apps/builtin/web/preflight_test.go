package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPreflights(t *testing.T) {
	f := newFixture(t)
	f.wiki = func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/plain" {
			w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		}
		if r.URL.Path == "/api" && r.Method == http.MethodOptions {
			_, _ = w.Write([]byte("OK" + r.Header.Get("Remote-User")))
			return
		}
		_, _ = w.Write([]byte(strings.Repeat("guarded ", 20)))
	}
	for _, c := range []struct {
		what, method, path, header, value string
		status                            int
		body                              string
	}{
		{"a preflight", "OPTIONS", "/api", "Remote-User", "ana", 200, "OK"},
		{"the request itself", "PUT", "/api", "Accept", "*/*", 401, "Sign in first"},
		{"another environment's page", "OPTIONS", "/api", "Origin", "https://app.work.test", 401, "Sign in first"},
		{"no page", "OPTIONS", "/api", "Origin", "", 401, "Sign in first"},
		{"plain OPTIONS", "OPTIONS", "/api", "Access-Control-Request-Method", "", 401, "Sign in first"},
		{"another method in disguise", "OPTIONS", "/api", "X-HTTP-Method-Override", "GET", 401, "Sign in first"},
		{"a part of a page", "OPTIONS", "/page", "Range", "bytes=0-9", 401, "Sign in first"},
		{"an app with no CORS", "OPTIONS", "/plain", "Accept", "*/*", 403, "wiki does not allow this cross-origin"},
		{"an app that ignores methods", "OPTIONS", "/page", "Accept", "*/*", 403, "wiki answers OPTIONS with a page"},
	} {
		r := httptest.NewRequest(c.method, wikiURL+c.path, nil)
		r.Header.Set("Origin", "https://shop.home.test")
		r.Header.Set("Access-Control-Request-Method", "PUT")
		r.Header.Set(c.header, c.value)
		w := f.serve(r)
		body := w.Body.String()
		if w.Code != c.status || !strings.HasPrefix(body, c.body) || strings.Contains(body, "ana") {
			t.Errorf("%s: %d %q, want %d %q", c.what, w.Code, body, c.status, c.body)
		}
	}

	r := httptest.NewRequest(http.MethodOptions, wikiURL+"/api", strings.NewReader(`{"method": "list"}`))
	r.Header.Set("Origin", "https://shop.home.test")
	r.Header.Set("Access-Control-Request-Method", "PUT")
	if w := f.serve(r); !strings.HasPrefix(w.Body.String(), "Sign in first") {
		t.Errorf("one with a body: %d %q", w.Code, w.Body)
	}
}
