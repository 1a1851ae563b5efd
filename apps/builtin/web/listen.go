package web

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	// maxSilent bounds the connections that have not said a word yet.
	maxSilent = 1024
	// tlsHandshake is the first byte of TLS, and of no HTTP request.
	tlsHandshake = 0x16
	// proxyHeader is the same for version 2 of the PROXY protocol.
	proxyHeader = '\r'
)

// queue is a listener whose connections are handed to it.
type queue struct {
	source net.Listener
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newQueue(source net.Listener) *queue {
	return &queue{source: source, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (q *queue) add(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.closed:
		_ = conn.Close()
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() (err error) {
	q.once.Do(func() {
		close(q.closed)
		if q.source != nil {
			err = q.source.Close()
		}
	})
	return err
}

func (q *queue) Addr() net.Addr { return &net.TCPAddr{} }

// sniff passes a listener's connections through sort.
func (s *Server) sniff(l net.Listener) net.Listener {
	q := newQueue(l)
	go q.acceptAll(s.sort)
	return q
}

func (q *queue) acceptAll(sort func(net.Conn, *queue)) {
	silent := make(chan struct{}, maxSilent)
	for {
		silent <- struct{}{}
		conn, err := q.source.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// As when descriptors have run out, which passes.
			<-silent
			<-time.After(100 * time.Millisecond)
			continue
		}
		go func() {
			defer func() { <-silent }()
			sort(conn, q)
		}()
	}
}

// sort goes by a connection's first byte. It ends TLS if that is what begins, and hands a relayed visitor on.
func (s *Server) sort(conn net.Conn, q *queue) {
	p := peeked{conn, bufio.NewReaderSize(conn, 16)}
	_ = conn.SetReadDeadline(time.Now().Add(headerTimeout)) // the read fails too
	first, err := p.reader.Peek(1)
	switch {
	case err != nil:
		_ = conn.Close()
	case first[0] == tlsHandshake:
		q.add(tls.Server(p, s.frontTLS))
	case first[0] == proxyHeader:
		read, _ := p.reader.Peek(p.reader.Buffered()) // it has that much
		go s.backend.Relay(conn, read)
	default:
		q.add(p)
	}
}

type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }
