// Package web is dodo's HTTP server. It answers the ingress's questions about visitors, passes requests on to private
// and sleeping apps, and hands those for a portal to package pages.
package web

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/certs"
	"dodo/apps/builtin/pages"
	"dodo/store"
	"dodo/store/util/guard"
)

// Server serves the listener that the ingress reaches, and private connections.
type Server struct {
	store   *store.Store
	auth    *auth.Service
	backend Backend

	portal       *pages.Portal
	front, inner *http.Server
	frontTLS     *tls.Config
	// private and tunneled hold the connections that come by no listener.
	private, tunneled *queue
	pods              *http.Transport
	// gates spare each request to a guarded app the reading of its records.
	gates store.Memo[string, auth.Guarded]
}

// New returns a server, which takes private connections from now on.
func New(st *store.Store, signIn *auth.Service, backend Backend) *Server {
	s := &Server{store: st, auth: signIn, backend: backend, private: newQueue(nil), pods: newPodTransport(backend)}
	s.front, s.inner = newHTTPServer(s.serveFront), newHTTPServer(s.servePrivate)
	s.portal, s.tunneled, s.inner.ConnContext = pages.New(st, signIn, backend), newQueue(nil), withPrivateClient
	// Without HTTP/2, Traefik keeps two connections to the gate, and shakes hands for each request beyond those.
	s.frontTLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: s.frontCertificate}
	// These end only with Close.
	go func() { _ = s.inner.Serve(s.private) }()
	go func() { _ = s.front.Serve(s.tunneled) }()
	return s
}

func newHTTPServer(handler http.HandlerFunc) *http.Server {
	// net/http would catch a panic too, but into ErrorLog, where nobody sees it.
	guarded := func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if p := recover(); p != nil {
				if p != any(http.ErrAbortHandler) {
					guard.Log(p)
				}
				panic(http.ErrAbortHandler)
			}
		}()
		handler(w, r)
	}
	return &http.Server{
		Handler:           http.HandlerFunc(guarded),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    256 << 10,
		// Anybody's failed handshake would be a line.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
}

// Serve answers plain HTTP and TLS on one listener, until Close.
func (s *Server) Serve(l net.Listener) error {
	err := s.front.Serve(s.sniff(l))
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// ServeTunneled is Serve for one connection, which a cluster has made through its agent.
func (s *Server) ServeTunneled(conn net.Conn) { s.sort(conn, s.tunneled) }

// Close ends all connections.
func (s *Server) Close() {
	_, _ = s.front.Close(), s.inner.Close() // nothing is left to do about an error
	s.pods.CloseIdleConnections()
}

// frontCertificate gives pods that of their environment's own CA, which they
// trust whichever CA the ingress's comes from.
func (s *Server) frontCertificate(hello *tls.ClientHelloInfo) (cert *tls.Certificate, err error) {
	env, ok := s.portalAt(hello.ServerName)
	if !ok {
		return s.backend.CallbackCertificate(hello.ServerName)
	}
	err = s.store.View(func(tx *store.Tx) error {
		pair, _ := certs.Current(tx, env.Domain)
		cert, err = pair.TLS()
		return err
	})
	return cert, err
}

func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

func (s *Server) portalAt(host string) (env store.Env, ok bool) {
	host = hostName(host)
	err := s.store.View(func(tx *store.Tx) error {
		env, ok = store.EnvOfDomain(tx, strings.TrimPrefix(host, "portal."))
		return nil
	})
	return env, ok && err == nil && host == env.Portal() && env.State != store.EnvDeleting
}

// serveFront believes forwarded headers only beside a cluster's credential, and
// then only for that cluster's environments.
func (s *Server) serveFront(w http.ResponseWriter, r *http.Request) {
	cluster, fromIngress := s.backend.ClusterOf(r.Header.Get(store.KeyHeader))
	env, isPortal := s.portalAt(r.Host)
	switch {
	case !fromIngress && r.Header.Get(store.WakeHeader) != "":
		s.serveSleeper(w, r, r.Header.Get(store.WakeHeader))
	case fromIngress && strings.HasPrefix(r.URL.Path, store.ChallengePath):
		ServeChallenge(w, r, s.backend.AnswerChallenge)
	case isPortal && (fromIngress || r.TLS != nil) && strings.HasPrefix(r.URL.Path, store.WebhookPath):
		s.backend.ServeWebhook(w, r, env, strings.Trim(strings.TrimPrefix(r.URL.Path, store.WebhookPath), "/"))
	case fromIngress && s.tellOfPrivateNetwork(w, r, cluster):
	case fromIngress && !isPortal && strings.HasPrefix(r.URL.Path, "/v2/"):
		s.backend.ServeImages(w, r)
	case isPortal && fromIngress && env.Cluster == cluster:
		s.portal.Serve(w, r, env, forwardedFor(r))
	case isPortal && r.TLS != nil && auth.IsOIDC(r.URL.Path):
		s.portal.Serve(w, r, env, hostName(r.RemoteAddr))
	case fromIngress && !isPortal && r.URL.Path == "/gate":
		s.serveGate(w, r, cluster)
	case fromIngress && r.URL.Path == store.ProbePath:
		w.Header().Set(store.ProbeHeader, "dodo")
		w.Header().Set(store.VisitorHeader, forwardedFor(r))
	case r.URL.Path == "/readyz":
		if err := s.backend.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	default:
		http.Error(w, "dodo answers here only to a cluster's ingress", http.StatusForbidden)
	}
}

// ServeChallenge answers a CA. It needs to know of no order, as the answer to a token is the same for every name.
func ServeChallenge(w http.ResponseWriter, r *http.Request, answerTo func(token string) (string, error)) {
	answer, err := answerTo(strings.TrimPrefix(r.URL.Path, store.ChallengePath))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = fmt.Fprint(w, answer)
}

// forwardedFor is the visitor's address, as the ingress has seen it.
func forwardedFor(r *http.Request) string {
	hops := strings.Split(r.Header.Get("X-Forwarded-For"), ",")
	return strings.TrimSpace(hops[len(hops)-1])
}

// serveGate is Traefik's forward auth. Only an answer of 200 lets a request through.
func (s *Server) serveGate(w http.ResponseWriter, r *http.Request, cluster string) {
	uri, err := url.ParseRequestURI(r.Header.Get("X-Forwarded-Uri"))
	if err != nil {
		http.Error(w, "the address is not valid", http.StatusBadRequest)
		return
	}
	asked := r.Clone(r.Context())
	asked.URL = uri
	asked.Method, asked.Host = r.Header.Get("X-Forwarded-Method"), hostName(r.Header.Get("X-Forwarded-Host"))
	named := strings.Split(r.Header.Get(store.AppHeader), "/")
	if strings.HasSuffix(asked.URL.Path, store.ProbePath) {
		// The bootstrap's probe names no app, and goes on to try the portal's way too.
		w.Header().Set(store.ProbeHeader, named[len(named)-1])
		if !strings.HasSuffix(asked.Host, ".invalid") || len(named) > 1 {
			w.WriteHeader(http.StatusForbidden)
		}
		return
	}
	app, ok := s.guarded(named)
	if !ok || app.Env.Cluster != cluster || app.Private {
		http.NotFound(w, r)
		return
	}
	// The route may still ask, for a moment, after sign-in was turned off.
	pass := http.Header{"Cookie": {auth.AppsCookies(r)}}
	if app.Auth != "" {
		pass, _ = s.admit(w, asked, app, forwardedFor(r))
	}
	maps.Copy(w.Header(), pass)
}

func (s *Server) guarded(named []string) (g auth.Guarded, ok bool) {
	if len(named) != 3 {
		return g, false
	}
	err := s.store.View(func(tx *store.Tx) error {
		g = s.gates.Get(tx, store.Key(named[0], named[2]), func() auth.Guarded {
			return readGuarded(tx, named[0], named[2])
		})
		return nil
	})
	return g, err == nil && g.Name != "" && g.Env.ID == named[1]
}

// readGuarded returns nothing for an app that has never been applied.
func readGuarded(tx *store.Tx, envName, name string) auth.Guarded {
	env, _ := store.Envs.Get(tx, envName)
	app, _ := store.Apps.Get(tx, store.Key(env.Name, name))
	if app.Applied.Hash == "" {
		return auth.Guarded{}
	}
	return auth.Guarded{Env: env, Name: app.Name, Access: app.Applied.Access}
}
