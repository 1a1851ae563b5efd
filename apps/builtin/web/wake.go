package web

import (
	"net/http"
	"net/http/httputil"
	"strings"

	"dodo/store"
)

// serveSleeper holds a request that the ingress has diverted, and passes it on as it came once its app is awake. The
// ingress has seen to sign-in. A stopped app's requests come this way too.
func (s *Server) serveSleeper(w http.ResponseWriter, r *http.Request, token string) {
	env, app, site, ok := s.backend.SleeperOf(token)
	if !ok {
		http.NotFound(w, r)
		return
	}
	if strings.HasSuffix(r.URL.Path, store.ProbePath) {
		w.Header().Set(store.ProbeHeader, app)
		return
	}
	t := target{PrivateClient{Env: env}, app, site}
	s.passOn(w, r, t, func(p *httputil.ProxyRequest) {
		t.address(p)
		p.Out.Header.Del(store.WakeHeader)
		for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
			if values := p.In.Header.Values(name); values != nil {
				p.Out.Header[name] = values
			}
		}
	})
}
