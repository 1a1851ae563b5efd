package vpn

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.zx2c4.com/wireguard/device"

	"dodo/store"
)

// Call is a connection that a device makes to an address of its own network.
type Call struct {
	Env    store.Env
	Device store.Device
	To     netip.AddrPort
	UDP    bool
}

// Handler returns what serves a call until that or ctx ends, or nil to refuse
// it. If the device gives up meanwhile, serve is never called, and ctx ends.
type Handler func(ctx context.Context, call Call) (serve func(net.Conn))

// Server is the WireGuard peer.
type Server struct {
	store   *store.Store
	key     *ecdh.PrivateKey
	handler Handler
	device  *device.Device

	mu    sync.Mutex
	peers map[netip.Addr]*peer
}

// peer is a device that is let in. Its context ends with that.
type peer struct {
	store.Device
	ctx    context.Context
	cancel context.CancelFunc
	calls  chan struct{}
}

// maxCalls bounds the open connections of one device.
const maxCalls = 512

// Start serves the devices in the store on a socket.
func Start(st *store.Store, socket *net.UDPConn, handler Handler) (s *Server, err error) {
	raw, err := st.SecretOnce("vpn/key", func() ([]byte, error) {
		key, err := ecdh.X25519().GenerateKey(rand.Reader)
		if err != nil {
			return nil, err
		}
		return key.Bytes(), nil
	})
	if err != nil {
		return nil, err
	}
	s = &Server{store: st, handler: handler, peers: map[netip.Addr]*peer{}}
	s.key, err = ecdh.X25519().NewPrivateKey(raw)
	if err != nil {
		return nil, err
	}
	network, err := newNetwork(s)
	if err != nil {
		return nil, err
	}
	s.device = device.NewDevice(network, &bind{socket: socket}, device.NewLogger(device.LogLevelSilent, ""))
	if err := s.device.IpcSet(fmt.Sprintf("private_key=%x\n", raw)); err != nil {
		return nil, err
	}
	err = st.View(func(tx *store.Tx) error {
		for _, d := range store.Devices.Scan(tx, "") {
			s.admit(d)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, s.device.Up()
}

// PublicKey is the server's.
func (s *Server) PublicKey() string { return encode(s.key.PublicKey().Bytes()) }

// Close ends all connections.
func (s *Server) Close() {
	s.mu.Lock()
	for _, p := range s.peers {
		p.cancel()
	}
	s.mu.Unlock()
	s.device.Close()
}

func (s *Server) configure(d store.Device, settings string) {
	key, _ := base64.StdEncoding.DecodeString(d.PublicKey) // Add has checked it
	if err := s.device.IpcSet(fmt.Sprintf("public_key=%x\n%s\n", key, settings)); err != nil {
		slog.Error("cannot configure a device", "device", d.Name, "error", err)
	}
}

// admit allows the device its one address, so WireGuard drops whatever claims another.
func (s *Server) admit(d store.Device) {
	p := &peer{Device: d, calls: make(chan struct{}, maxCalls)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	s.mu.Lock()
	s.peers[d.Address] = p
	s.mu.Unlock()
	s.configure(d, "allowed_ip="+d.Address.String()+"/32")
}

func (s *Server) expel(d store.Device) {
	s.configure(d, "remove=true")
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.peers[d.Address]; p != nil {
		p.cancel()
		delete(s.peers, d.Address)
	}
}

// Handshakes returns the latest since dodo started, by public key.
func (s *Server) Handshakes() map[string]time.Time {
	state, _ := s.device.IpcGet() // a closed device has none
	times, key := map[string]time.Time{}, ""
	for line := range strings.Lines(state) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), "="); name {
		case "public_key":
			raw, _ := hex.DecodeString(value)
			key = encode(raw)
		case "last_handshake_time_sec":
			if seconds, _ := strconv.ParseInt(value, 10, 64); seconds > 0 {
				times[key] = time.Unix(seconds, 0).UTC()
			}
		}
	}
	return times
}

// SaveHandshakes keeps them for after a restart.
func (s *Server) SaveHandshakes() error {
	times := s.Handshakes()
	if len(times) == 0 {
		return nil
	}
	return s.store.Update(func(tx *store.Tx) error {
		for key, at := range times {
			name, _ := store.DeviceKeys.Get(tx, key)
			store.Devices.Edit(tx, name, func(d *store.Device) { d.Handshake = at })
		}
		return nil
	})
}

// answer runs the handler for a connection that is being made. accept completes
// it or, given false, refuses it.
func (s *Server) answer(from netip.Addr, call Call, accept func(bool) net.Conn) {
	s.mu.Lock()
	p := s.peers[from]
	s.mu.Unlock()
	if p == nil {
		accept(false)
		return
	}
	select {
	case p.calls <- struct{}{}:
		defer func() { <-p.calls }()
	default:
		accept(false)
		return
	}
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	call.Device = p.Device
	if err := s.store.View(call.findEnv); err != nil {
		accept(false)
		return
	}
	serve := s.handler(ctx, call)
	conn := accept(serve != nil)
	if conn == nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	serve(conn)
}

func (c *Call) findEnv(tx *store.Tx) error {
	name, _ := store.Ranges.Get(tx, networkOf(c.Device.Address).String())
	c.Env, _ = store.Envs.Get(tx, name)
	if c.Env.ID == "" || !store.Devices.Has(tx, c.Env.Key(c.Device.Name)) {
		return net.ErrClosed
	}
	return nil
}
