package fetch

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
	"time"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// maxProxied is as much as a push of code may bring.
const maxProxied = 1 << 30

// Dial opens a connection.
type Dial func(ctx context.Context, network, hostPort string) (net.Conn, error)

// Proxy is an HTTP proxy on loopback, through which a program such as git can reach only what its Dial allows.
type Proxy struct {
	// URL has the password that keeps other programs of this machine out.
	URL string

	dial     Dial
	server   *http.Server
	password string
	received atomic.Int64
	refusal  atomic.Pointer[error]
}

// StartProxy returns a proxy, which the caller must Close. Its connections end with ctx.
func StartProxy(ctx context.Context, dial Dial) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{dial: dial, password: rand.Text()}
	p.URL = "http://dodo:" + p.password + "@" + listener.Addr().String()
	p.server = &http.Server{
		Handler: p, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = p.server.Serve(listener) }() // it ends only with Close
	return p, nil
}

// Close stops it.
func (p *Proxy) Close() { _ = p.server.Close() }

// Refusal is why it has last failed a request, if it has. Its client only learns that it has.
func (p *Proxy) Refusal() error {
	if refusal := p.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	want := "Basic " + base64.StdEncoding.EncodeToString([]byte("dodo:"+p.password))
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(want)) != 1 {
		w.Header().Set("Proxy-Authenticate", `Basic realm="dodo"`)
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	if r.Method == http.MethodConnect {
		p.tunnel(w, r)
		return
	}
	forward := httputil.ReverseProxy{
		Rewrite:      func(*httputil.ProxyRequest) {},
		Transport:    &http.Transport{DialContext: p.meteredDial, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	forward.ServeHTTP(w, r)
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	far, err := p.meteredDial(r.Context(), "tcp", r.Host)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = far.Close() }()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = near.Close() }()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n") // the copies fail too
	go func() {
		_, _ = io.Copy(far, buffered)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func (p *Proxy) meteredDial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	conn, err := p.dial(ctx, network, hostPort)
	if err != nil {
		p.refusal.Store(&err)
		return nil, err
	}
	return meteredConn{conn, p}, nil
}

type meteredConn struct {
	net.Conn
	proxy *Proxy
}

func (c meteredConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.proxy.received.Add(int64(n)) > maxProxied {
		var tooLarge error = errs.Limit.Errorf("it is larger than the limit of %s", text.Size(maxProxied))
		c.proxy.refusal.Store(&tooLarge)
		return 0, tooLarge
	}
	return n, err
}
