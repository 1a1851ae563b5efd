package tunnel

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"dodo/store/util/errs"
	"dodo/store/util/guard"
	"dodo/store/util/text"
)

// Link is dodo's end of one cluster's tunnel. It outlasts each connection of the agent.
type Link struct {
	// Cluster has the agent whose Key, by its fingerprint, this is for.
	Cluster, Key string
	// api leads to the API server. Kubernetes' libraries dial by themselves for streams, as do the renderers.
	api net.Listener
	// expected is when an agent that is well has connected, after a join or dodo's start. Until then it is waited for.
	expected time.Time

	mu  sync.Mutex
	now *attachment
	// changed is closed at the next attachment.
	changed chan struct{}
	// apiTrouble is why the agent could not reach the API server at its last try.
	apiTrouble error
	closed     bool
}

// attachment is one connection of the agent.
type attachment struct {
	conn  ssh.Conn
	line  *Line
	since time.Time
}

// NewLink returns one to which no agent is attached yet.
func NewLink(cluster, key string) (*Link, error) {
	api, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{
		Cluster: cluster, Key: key, api: api, expected: time.Now().Add(2 * lastRedial), changed: make(chan struct{}),
	}
	go AcceptAll(api, l.serveAPI)
	return l, nil
}

// AcceptAll serves each connection in a goroutine of its own, until the listener is closed.
func AcceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			<-time.After(100 * time.Millisecond) // as when descriptors have run out, which passes
			continue
		}
		go func() {
			defer guard.Catch(new(error))
			defer func() { _ = conn.Close() }()
			serve(conn)
		}()
	}
}

func (l *Link) serveAPI(conn net.Conn) {
	starting, cancel := context.WithDeadline(context.Background(), l.expected)
	defer cancel()
	l.AwaitAgent(starting)
	stream, err := l.Dial(context.Background(), APIServer, nil)
	l.mu.Lock()
	l.apiTrouble = err
	l.mu.Unlock()
	if err == nil {
		Splice(conn, stream)
	}
}

// Attach has the link use a connection, in place of the one before. That may be dead without knowing it.
func (l *Link) Attach(conn ssh.Conn, line *Line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		_ = line.Close()
		return
	}
	if l.now != nil && l.now.line == line {
		return
	}
	if l.now != nil {
		_ = l.now.line.closeFor(errors.New("a newer connection has taken its place"))
	}
	l.now, l.apiTrouble = &attachment{conn: conn, line: line, since: time.Now().UTC()}, nil
	close(l.changed)
	l.changed = make(chan struct{})
	line.tune()
	go line.watch()
	go line.ping(conn)
	slog.Info("agent is connected", "cluster", l.Cluster, "from", conn.RemoteAddr())
	context.AfterFunc(line.life, func() {
		slog.Info("agent's connection has ended", "cluster", l.Cluster, "cause", context.Cause(line.life))
	})
}

func (l *Link) current() (*attachment, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.now == nil {
		return nil, errs.Unavailable.Errorf("its agent is not connected")
	}
	if cause := context.Cause(l.now.line.life); cause != nil {
		return nil, errs.Unavailable.Errorf("its agent is not connected: %v", cause)
	}
	return l.now, nil
}

// Peer returns from where, and since when, the agent is connected, if it is.
func (l *Link) Peer() (from string, since time.Time, ok bool) {
	now, err := l.current()
	if err != nil {
		return "", time.Time{}, false
	}
	return now.conn.RemoteAddr().String(), now.since, true
}

// AwaitAgent returns once the agent is connected, or ctx has ended.
func (l *Link) AwaitAgent(ctx context.Context) {
	l.mu.Lock()
	changed := l.changed
	l.mu.Unlock()
	if _, err := l.current(); err == nil {
		return
	}
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

// Dial has the agent connect to a target, and write first to it.
func (l *Link) Dial(ctx context.Context, to Target, first []byte) (*Stream, error) {
	now, err := l.current()
	if err != nil {
		return nil, err
	}
	stream, err := openStream(ctx, now.conn, dialChannel, dialRequest{to.Name, uint32(to.Port), first})
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, errs.Unavailable.Errorf("its agent %s", text.Shorten(text.Line(refusal.Message), 200))
	}
	return stream, err
}

// APIAddress is on loopback, and leads to the API server. It implements kube.Tunnel, as the next two do.
func (l *Link) APIAddress() string { return l.api.Addr().String() }

// Trouble says why that address leads nowhere now, if the link knows.
func (l *Link) Trouble() error {
	if _, err := l.current(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.apiTrouble
}

// Watch returns a function that says why the connection of this moment has ended, if it has.
func (l *Link) Watch() (broken func() error) {
	now, err := l.current()
	return func() error {
		if err != nil || now.line.life.Err() == nil {
			return err
		}
		return errs.Unavailable.Errorf("the connection to its agent broke: %v", context.Cause(now.line.life))
	}
}

// Close ends the agent's connection, and takes no other.
func (l *Link) Close() {
	_ = l.api.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.now != nil {
		_ = l.now.line.Close()
	}
}

// Addr is the other end of a connection that has come through a tunnel.
type Addr struct {
	Cluster string
	netip.AddrPort
}

// Network implements net.Addr.
func (Addr) Network() string { return "tunnel" }

type callbackConn struct {
	net.Conn
	from Addr
}

func (c callbackConn) RemoteAddr() net.Addr { return c.from }

// ServeCallback gives serve the connection that a CallbackChannel offers, and returns once that has ended.
func (l *Link) ServeCallback(offered ssh.NewChannel, serve func(net.Conn)) {
	var req callbackRequest
	_ = ssh.Unmarshal(offered.ExtraData(), &req) // the address is only for logs and limits
	from, _ := netip.ParseAddrPort(req.From)
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	// An HTTP server needs deadlines, which a pipe has and a channel has not.
	near, far := net.Pipe()
	go serve(callbackConn{far, Addr{l.Cluster, from}})
	Splice(near, newStream(channel, requests))
}
