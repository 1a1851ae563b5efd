package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"time"

	"dodo/apps/builtin/pages"
	"dodo/store"
)

type target struct {
	PrivateClient
	app  string
	site store.Site
}

type targetKey struct{}

func newPodTransport(backend Backend) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, headerTimeout)
			defer cancel()
			t := ctx.Value(targetKey{}).(target)
			return backend.DialSite(ctx, t.Env, t.app, t.site)
		},
		MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second, DisableCompression: true,
	}
}

var replacedHeaders = regexp.MustCompile(store.ReplacedHeaders)

func (t target) address(p *httputil.ProxyRequest) {
	// The transport pools connections by this name.
	p.Out.URL.Host = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, t.Env.ID, "/", t.app, "/", t.site)))
	p.Out.URL.Scheme, p.Out.URL.RawQuery = "http", p.In.URL.RawQuery
}

// rewrite addresses a request to the app, with the headers that the gate has passed.
func (t target) rewrite(p *httputil.ProxyRequest, pass http.Header) {
	t.address(p)
	maps.DeleteFunc(p.Out.Header, func(name string, _ []string) bool {
		return replacedHeaders.MatchString(name) || strings.HasPrefix(name, "X-Forwarded-")
	})
	for name, values := range pass {
		if values[0] != "" {
			p.Out.Header[name] = values
		}
	}
	for name, value := range map[string]string{
		"X-Forwarded-For": t.From, "X-Real-Ip": t.From, "X-Forwarded-Host": p.In.Host, "X-Forwarded-Proto": "https",
	} {
		p.Out.Header.Set(name, value)
	}
	if prefix := strings.TrimSuffix(t.site.Path, "/"); t.site.StripPrefix && prefix != "" {
		p.Out.URL.Path = cmp.Or(strings.TrimPrefix(p.In.URL.Path, prefix), "/")
		p.Out.URL.RawPath = strings.TrimPrefix(p.In.URL.RawPath, prefix)
		p.Out.Header.Set("X-Forwarded-Prefix", prefix)
	}
}

// passOn wakes an app if it sleeps, and keeps it awake until it has answered.
func (s *Server) passOn(w http.ResponseWriter, r *http.Request, t target, rewrite func(*httputil.ProxyRequest)) {
	if app, _, _ := store.Apps.Read(s.store, store.Key(t.Env.Name, t.app)); app.Applied.Stopped {
		pages.Stopped(t.Env, t.app).Send(w, r)
		return
	}
	done, err := s.backend.Visit(r.Context(), t.Env, t.app)
	if err != nil {
		pages.StillAsleep(t.Env, t.app).Send(w, r)
		return
	}
	defer done()
	proxy := httputil.ReverseProxy{
		Transport: s.pods, FlushInterval: -1, ErrorLog: s.inner.ErrorLog, Rewrite: rewrite,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { pages.Silent(t.Env, t.app).Send(w, r) },
	}
	proxy.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), targetKey{}, t)))
}
