package relay

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pires/go-proxyproto"

	"dodo/provision/clusters"
	"dodo/provision/tunnel"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/guard"
	"dodo/store/util/text"
)

const (
	helloTimeout = 10 * time.Second
	// agentWait is how long a visitor is held for an agent that is not connected. It bridges a restart.
	agentWait = 15 * time.Second
	// A connection to a slow reader holds up to 2 MiB, which is SSH's window.
	maxVisitors           = 4096
	maxVisitorsPerNetwork = 512
)

// visitor is a connection that is to be relayed.
type visitor struct {
	net.Conn
	// from is its true address, unless the ingress that has passed it on is not to be believed.
	from       netip.AddrPort
	isBelieved bool
	// through is the cluster by whose tunnel it has come, if any.
	through string
}

func directVisitor(conn net.Conn) visitor {
	from, _ := netip.ParseAddrPort(conn.RemoteAddr().String()) // it is a TCP address
	return visitor{Conn: conn, from: netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), isBelieved: true}
}

// admit counts a visitor until release, if there is room.
func (s *Service) admit(v visitor) (release func(), ok bool) {
	releaseOne, ok := s.visitors.Take("", maxVisitors)
	if !ok || !v.isBelieved {
		return releaseOne, ok
	}
	network, _ := v.from.Addr().Prefix(min(v.from.Addr().BitLen(), 64))
	releaseOther, ok := s.visitors.Take(network.String(), maxVisitorsPerNetwork)
	if !ok {
		releaseOne()
	}
	return func() { releaseOne(); releaseOther() }, ok
}

func (s *Service) serveDirect(conn net.Conn) { s.serveWebsite(directVisitor(conn), nil) }

// ServeForwarded relays a connection that a Traefik has passed on to the callback endpoint. read is how it began.
func (s *Service) ServeForwarded(conn net.Conn, read []byte) {
	defer guard.Catch(new(error))
	defer func() { _ = conn.Close() }()
	_ = conn.SetReadDeadline(time.Now().Add(helloTimeout)) // the read fails too
	buffered := bufio.NewReader(io.MultiReader(bytes.NewReader(read), conn))
	header, err := proxyproto.Read(buffered)
	if err != nil {
		return
	}
	v := directVisitor(conn)
	v.isBelieved = false
	// Pods reach that endpoint too, and could claim any address.
	if by, ok := conn.RemoteAddr().(tunnel.Addr); ok {
		v.through = by.Cluster
	} else if claimed, _, ok := header.TCPAddrs(); ok && s.isTraefik(v.from.Addr()) {
		v.from, v.isBelieved = claimed.AddrPort(), true
	}
	rest, _ := buffered.Peek(buffered.Buffered()) // it has that much
	s.serveWebsite(v, rest)
}

func (s *Service) isTraefik(ip netip.Addr) bool {
	if until, ok := s.traefiks.Load(ip); ok && time.Now().Before(until.(time.Time)) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	isOne := slices.ContainsFunc(s.Clusters.All(), func(c *clusters.Cluster) bool {
		forwards, _, _ := store.Forwards.Read(s.Store, c.Name)
		return len(forwards) > 0 && s.Clusters.Link(c.Name) == nil && c.IsUsable() && c.Ingress.IsTraefik(ctx, ip)
	})
	if isOne {
		s.traefiks.Store(ip, time.Now().Add(trustLife))
	}
	return isOne
}

// trustLife spares a busy Traefik's connections a question to the API server. A new pod gets its address much later.
const trustLife = time.Minute

// readHello returns the name that a TLS client asks for, and all that it has sent so far.
func readHello(conn net.Conn, read []byte) (name string, sent []byte) {
	all := bytes.NewBuffer(slices.Clone(read))
	input := listenOnly{conn, io.MultiReader(bytes.NewReader(read), io.TeeReader(conn, all))}
	_ = tls.Server(input, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name = strings.ToLower(hello.ServerName)
		return nil, io.EOF // the hello is all that is wanted
	}}).Handshake()
	return name, all.Bytes()
}

// listenOnly keeps TLS from answering.
type listenOnly struct {
	net.Conn
	input io.Reader
}

func (c listenOnly) Read(p []byte) (int, error) { return c.input.Read(p) }
func (listenOnly) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

func (s *Service) serveWebsite(v visitor, read []byte) {
	release, ok := s.admit(v)
	if !ok {
		return
	}
	defer release()
	_ = v.SetReadDeadline(time.Now().Add(helloTimeout)) // the read fails too
	name, sent := readHello(v.Conn, read)
	_ = v.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithTimeout(context.Background(), agentWait)
	defer cancel()
	far, err := s.dialWebsite(ctx, v, name, sent)
	if err != nil {
		slog.Debug("visitor is not relayed", "name", text.Shorten(name, 253), "cause", err)
		return
	}
	tunnel.Splice(v.Conn, far)
}

func (s *Service) dialWebsite(ctx context.Context, v visitor, name string, sent []byte) (io.ReadWriteCloser, error) {
	var env store.Env
	var joined store.Cluster
	var isRelayed bool
	err := s.Store.View(func(tx *store.Tx) error {
		env, _ = store.EnvOfHost(tx, name)
		joined, isRelayed = s.relayedTo(tx, env)
		return nil
	})
	own := s.Clusters.Get(env.Cluster)
	// Each condition also keeps a route that is out of date from sending a visitor round in a circle.
	switch {
	case err != nil:
		return nil, err
	case isRelayed && joined.Name != v.through:
		if joined.Agent.Proxy != store.ProxyRefused {
			sent = slices.Concat(proxyHeader(v.from), sent)
		}
		return s.dialAgent(ctx, joined.Name, tunnel.Ingress, sent)
	case own != nil && env.Move.HasLeft() && !env.Move.Paused && own.Name != v.through:
		conn, err := own.Ingress.DialTraefik(ctx)
		if err == nil {
			_, _ = conn.Write(sent) // the next read tells of a failure
		}
		return conn, err
	}
	return nil, errs.NotFound.Errorf("no relayed environment has that name")
}

func proxyHeader(from netip.AddrPort) []byte {
	to := &net.TCPAddr{IP: net.IPv4zero, Port: 443}
	header, _ := proxyproto.HeaderProxyFromAddrs(2, net.TCPAddrFromAddrPort(from), to).Format() // both are TCP's
	return header
}

func (s *Service) dialAgent(
	ctx context.Context, cluster string, to tunnel.Target, first []byte,
) (*tunnel.Stream, error) {
	link := s.Clusters.Link(cluster)
	if link == nil {
		return nil, errs.NotFound.Errorf("%s has no agent", cluster)
	}
	link.AwaitAgent(ctx)
	return link.Dial(ctx, to, first)
}

func (s *Service) clusterOfPort(tx *store.Tx, port uint16) (store.Cluster, bool) {
	app, _ := store.Ports.Get(tx, store.Serial(uint64(port)))
	env, _ := store.Envs.Get(tx, path.Dir(app))
	return s.relayedTo(tx, env)
}

// servePort sends no PROXY header, as an app's own protocol has no place for one.
func (s *Service) servePort(conn net.Conn, port uint16) {
	release, ok := s.admit(directVisitor(conn))
	if !ok {
		return
	}
	defer release()
	var joined store.Cluster
	err := s.Store.View(func(tx *store.Tx) error {
		joined, ok = s.clusterOfPort(tx, port)
		return nil
	})
	if err != nil || !ok {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), agentWait)
	defer cancel()
	far, err := s.dialAgent(ctx, joined.Name, tunnel.PublishedPort(port), nil)
	if err != nil {
		slog.Debug("visitor is not relayed", "port", port, "cause", err)
		return
	}
	tunnel.Splice(conn, far)
}
