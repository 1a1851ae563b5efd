package e2e

import (
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
)

// apiServer is the address of every local cluster, on its own network.
const apiServer = "10.77.0.1:6443"

func dialSharedCluster() (net.Conn, error) { return net.Dial("tcp", apiServer) }

// relay carries one dodo's connections to the API server, so that a test can
// take the cluster away from it and from nobody else.
type relay struct {
	listener net.Listener
	dial     func() (net.Conn, error)
	// silent makes it swallow requests while down, as a firewall does.
	silent atomic.Bool

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func startRelay(dial func() (net.Conn, error)) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener, dial: dial}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(conn)
		}
	}()
	return r, nil
}

func (r *relay) close() {
	_ = r.listener.Close()
	r.setDown(true)
}

// writeKubeconfig copies a cluster's kubeconfig, with the relay in place of the API server.
func (r *relay) writeKubeconfig(from, to string) error {
	original, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	relayed := strings.ReplaceAll(string(original), apiServer, r.listener.Addr().String())
	return os.WriteFile(to, []byte(relayed), 0o600)
}

func (r *relay) carry(client net.Conn) {
	defer func() { _ = client.Close() }()
	r.mu.Lock()
	down := r.down
	r.conns = append(r.conns, client)
	r.mu.Unlock()
	if down {
		if r.silent.Load() {
			_, _ = io.Copy(io.Discard, client)
		}
		return
	}
	server, err := r.dial()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// setDown cuts all connections, or lets new ones through again and ends those that it has swallowed.
func (r *relay) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
	if !down {
		wasSilent := r.silent.Swap(false)
		if !wasSilent {
			return
		}
	}
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.conns = nil
}
