package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/pages"
	"dodo/store"
)

// PrivateClient is a client inside one environment's network: a device, or ssh.
type PrivateClient struct {
	Env  store.Env
	From string
}

type privateConn struct {
	net.Conn
	PrivateClient
	closed func()
}

func (c *privateConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// ServePrivate serves port 443 or else port 80 of an environment's network, until conn is closed.
func (s *Server) ServePrivate(conn net.Conn, in PrivateClient, secure bool) {
	done := make(chan struct{})
	conn = &privateConn{conn, in, sync.OnceFunc(func() { close(done) })}
	if secure {
		conn = tls.Server(conn, s.privateTLS(in.Env))
	}
	s.private.add(conn)
	<-done
}

func (s *Server) privateTLS(env store.Env) *tls.Config {
	certificate := func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return s.backend.Certificate(env, hostName(hello.ServerName))
	}
	return &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: certificate}
}

type privateClientKey struct{}

func withPrivateClient(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, privateClientKey{}, conn.(*privateConn).PrivateClient)
}

// servePrivate looks for the host only within the connection's own environment.
func (s *Server) servePrivate(w http.ResponseWriter, r *http.Request) {
	in, host := r.Context().Value(privateClientKey{}).(PrivateClient), hostName(r.Host)
	app, site, found := s.privateSite(in.Env, host, r.URL.Path)
	switch {
	case !found && host != in.Env.Portal():
		pages.NoPrivateApp(in.Env).Send(w, r)
	case r.TLS == nil:
		http.Redirect(w, r, "https://"+host+r.URL.RequestURI(), http.StatusPermanentRedirect)
	case !found:
		s.portal.Serve(w, r, in.Env, in.From)
	case slices.Contains(strings.Split(r.URL.Path, "/"), ".."):
		http.Error(w, "The path may not hold two dots.", http.StatusBadRequest)
	default:
		s.servePrivateApp(w, r, target{in, app.Name, site}, app)
	}
}

// servePrivateApp ends a WebSocket or a long answer when its request would no longer get through.
func (s *Server) servePrivateApp(w http.ResponseWriter, r *http.Request, t target, app auth.Guarded) {
	asked, pass, ok := r.Clone(r.Context()), http.Header{"Cookie": {auth.AppsCookies(r)}}, true
	asked.Host = t.site.Host
	if app.Auth != "" {
		pass, ok = s.admit(w, asked, app, t.From)
	}
	if !ok {
		return
	}
	signedIn := pass.Get("Remote-User") != ""
	s.passOn(w, r.WithContext(s.backend.While(r.Context(), func() bool {
		now, _, found := s.privateSite(t.Env, asked.Host, asked.URL.Path)
		return found && now.Name == app.Name && (now.Auth == "" || s.auth.StillAdmits(asked, now, signedIn))
	})), t, func(p *httputil.ProxyRequest) { t.rewrite(p, pass) })
}

func (s *Server) privateSite(env store.Env, host, path string) (g auth.Guarded, best store.Site, found bool) {
	err := s.store.View(func(tx *store.Tx) error {
		now, _ := store.Envs.Get(tx, env.Name)
		// A wildcard serves only the names that have no website of their own.
		for _, name := range []string{host, store.WildcardOver(host)} {
			if !found && now.ID == env.ID && host != now.Portal() && store.MayServe(tx, now, name) {
				g, best, found = privateSiteNamed(tx, env, name, path)
			}
		}
		return nil
	})
	best.Host = host
	return g, best, found && err == nil
}

func privateSiteNamed(tx *store.Tx, env store.Env, host, path string) (g auth.Guarded, best store.Site, found bool) {
	for _, app := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		access := app.Applied.Access
		if site, ok := access.SiteNamed(host, path); ok && access.Private && len(site.Path) > len(best.Path) {
			g, best, found = auth.Guarded{Env: env, Name: app.Name, Access: access}, site, true
		}
	}
	return g, best, found
}

// tellOfPrivateNetwork answers a request for a private name that has come through the ingress, and so from outside.
func (s *Server) tellOfPrivateNetwork(w http.ResponseWriter, r *http.Request, cluster string) (answered bool) {
	_, above, _ := strings.Cut(hostName(r.Host), ".")
	domain, isPrivate := strings.CutPrefix(above, "p.")
	if !isPrivate {
		return false
	}
	var env store.Env
	_ = s.store.View(func(tx *store.Tx) error { // after an error, it is no environment's
		env, answered = store.EnvOfDomain(tx, domain)
		return nil
	})
	if answered = answered && env.Cluster == cluster; answered {
		pages.NeedsVPN(env).Send(w, r)
	}
	return answered
}
