package vpn

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun/netstack"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var (
	home = store.Env{ID: "h1", Name: "home", Range: netip.MustParsePrefix("10.160.1.0/24")}
	work = store.Env{ID: "w1", Name: "work", Range: netip.MustParsePrefix("10.160.2.0/24")}
)

// openPort is the one port at which the fixture takes calls.
const openPort = 443

// fixture is a server on a real store and a loopback socket, with the environments home and work.
type fixture struct {
	*testing.T
	store  *store.Store
	server *Server
	socket *net.UDPConn
	// ended gets a value for each call that has been served to its end.
	ended chan struct{}
}

func loopbackSocket(t *testing.T) *net.UDPConn {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

func newFixture(t *testing.T) *fixture {
	st, err := store.Open(t.TempDir(), "")
	expect.Must(t, err)
	t.Cleanup(func() { expect.Must(t, st.Close()) })
	expect.Must(t, st.Update(func(tx *store.Tx) error {
		for _, env := range []store.Env{home, work} {
			store.Envs.Put(tx, env.Name, env)
			store.Ranges.Put(tx, env.Range.String(), env.Name)
		}
		return nil
	}))
	f := &fixture{T: t, store: st, ended: make(chan struct{}, 10)}
	f.start()
	return f
}

func (f *fixture) start() {
	f.socket = loopbackSocket(f.T)
	server, err := Start(f.store, f.socket, f.handle)
	expect.Must(f.T, err)
	f.Cleanup(server.Close)
	f.server = server
}

// handle answers whatever a device says with who it takes that device for.
func (f *fixture) handle(_ context.Context, call Call) func(net.Conn) {
	if call.To.Port() != openPort {
		return nil
	}
	return func(conn net.Conn) {
		defer func() { f.ended <- struct{}{} }()
		for {
			if _, err := conn.Read(make([]byte, 100)); err != nil {
				return
			}
			_, _ = fmt.Fprintf(conn, "%s of %s, UDP %v", call.Device.Name, call.Env.Name, call.UDP)
		}
	}
}

func (f *fixture) add(env store.Env, name, publicKey string) (d store.Device, err error) {
	err = f.store.Update(func(tx *store.Tx) error {
		d, err = f.server.Add(tx, env, store.Device{Name: name, PublicKey: publicKey})
		return err
	})
	return d, err
}

func (f *fixture) remove(env store.Env, name string) {
	expect.Must(f.T, f.store.Update(func(tx *store.Tx) error {
		f.server.Remove(tx, env, func(d store.Device) bool { return d.Name == name })
		return nil
	}))
}

func (f *fixture) newKey() (private, public string) {
	private, public, err := NewKey()
	expect.Must(f.T, err)
	return private, public
}

// client is a stock WireGuard peer, with a TCP/IP stack in memory.
type client struct {
	*testing.T
	store.Device
	net *netstack.Net
}

func (f *fixture) join(env store.Env, name string) client {
	private, public := f.newKey()
	d, err := f.add(env, name, public)
	expect.Must(f.T, err)
	return f.connect(d, private)
}

// connect routes every address into the tunnel, as a device's owner can.
func (f *fixture) connect(d store.Device, private string) client {
	tunnel, stack, err := netstack.CreateNetTUN([]netip.Addr{d.Address}, nil, mtu)
	expect.Must(f.T, err)
	peer := device.NewDevice(tunnel, &bind{socket: loopbackSocket(f.T)}, device.NewLogger(device.LogLevelSilent, ""))
	f.Cleanup(peer.Close)
	raw := func(key string) []byte {
		decoded, err := base64.StdEncoding.DecodeString(key)
		expect.Must(f.T, err)
		return decoded
	}
	expect.Must(f.T, peer.IpcSet(fmt.Sprintf("private_key=%x\npublic_key=%x\nendpoint=%s\nallowed_ip=0.0.0.0/0\n",
		raw(private), raw(f.server.PublicKey()), f.socket.LocalAddr())))
	expect.Must(f.T, peer.Up())
	return client{f.T, d, stack}
}

func (c client) dial(network string, to netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(c.Context(), 20*time.Second)
	defer cancel()
	return c.net.DialContext(ctx, network, netip.AddrPortFrom(to, port).String())
}

// call returns what is answered at an address, and leaves the connection open.
func (c client) call(network string, to netip.Addr) string {
	c.Helper()
	conn, err := c.dial(network, to, openPort)
	expect.Must(c.T, err)
	_, err = conn.Write([]byte("hello"))
	expect.Must(c.T, err)
	return c.read(conn)
}

func (c client) read(conn net.Conn) string {
	c.Helper()
	expect.Must(c.T, conn.SetReadDeadline(time.Now().Add(20*time.Second)))
	buf := make([]byte, 100)
	n, err := conn.Read(buf)
	expect.Must(c.T, err)
	return string(buf[:n])
}

func TestACallComesWithItsDeviceAndEnvironment(t *testing.T) {
	f := newFixture(t)
	phone, laptop := f.join(home, "phone"), f.join(work, "laptop")
	for want, got := range map[string]string{
		"phone of home, UDP false":  phone.call("tcp", Gateway(home)),
		"phone of home, UDP true":   phone.call("udp", at(home.Range, firstApp)),
		"laptop of work, UDP false": laptop.call("tcp", Gateway(work)),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if _, err := phone.dial("tcp", Gateway(home), 22); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("a call that the handler refuses gives %v", err)
	}
}

func TestDevicesReachEachOtherOnlyWithinAnEnvironment(t *testing.T) {
	f := newFixture(t)
	phone, tablet, laptop := f.join(home, "phone"), f.join(home, "tablet"), f.join(work, "laptop")
	inbox, err := tablet.net.ListenUDPAddrPort(netip.AddrPortFrom(tablet.Address, 7))
	expect.Must(t, err)
	tablet.call("tcp", Gateway(home))
	send := func(from client, env store.Env) {
		conn, err := from.dial("udp", tablet.Address, 7)
		expect.Must(t, err)
		_, err = conn.Write([]byte(from.Name))
		expect.Must(t, err)
		// A device's packets keep their order, so this answer shows that the one before has been dealt with.
		from.call("tcp", Gateway(env))
	}
	send(laptop, work)
	send(phone, home)
	if first := tablet.read(inbox); first != "phone" {
		t.Errorf("the tablet has heard from %s", first)
	}
}

func TestRemovingADeviceEndsItsCallsAndFreesWhatItHad(t *testing.T) {
	f := newFixture(t)
	phone := f.join(home, "phone")
	phone.call("tcp", Gateway(home))
	f.remove(home, "phone")
	select {
	case <-f.ended:
	case <-time.After(20 * time.Second):
		t.Fatal("the call goes on")
	}
	if peers := f.server.Handshakes(); len(peers) > 0 {
		t.Errorf("WireGuard still has %v", peers)
	}
	if again, err := f.add(home, "phone", phone.PublicKey); err != nil || again.Address != phone.Address {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestKeysDevicesAndHandshakesOutlastARestart(t *testing.T) {
	f := newFixture(t)
	private, public := f.newKey()
	d, err := f.add(home, "phone", public)
	expect.Must(t, err)
	f.connect(d, private).call("tcp", Gateway(home))
	expect.Must(t, f.server.SaveHandshakes())
	key := f.server.PublicKey()
	f.server.Close()

	f.start()
	saved, _, err := store.Devices.Read(f.store, home.Key("phone"))
	if err != nil || time.Since(saved.Handshake) > time.Minute || f.server.PublicKey() != key {
		t.Errorf("got %+v, %v, and the key %s for %s", saved, err, f.server.PublicKey(), key)
	}
	f.connect(d, private).call("tcp", Gateway(home))
}

func TestWhichDevicesAreRefused(t *testing.T) {
	f := newFixture(t)
	_, used := f.newKey()
	_, fresh := f.newKey()
	_, err := f.add(home, "phone", " "+used+"\n")
	expect.Must(t, err)
	expect.Must(t, f.store.Update(func(tx *store.Tx) error {
		store.Apps.Put(tx, "home/wiki", store.App{Name: "wiki"})
		return nil
	}))
	twin, err := base64.StdEncoding.DecodeString(used)
	expect.Must(t, err)
	twin[31] |= 0x80
	for _, c := range []struct {
		env       store.Env
		name, key string
		code      errs.Code
		reason    string
	}{
		{home, "My Phone", fresh, errs.Invalid, "is not valid"},
		{home, "phone", fresh, errs.Exists, "named phone already; choose another name, such as phone-2"},
		{home, "wiki", fresh, errs.Exists, "named wiki already"},
		{work, "phone", used, errs.Exists, "that public key is in use"},
		{work, "phone", f.server.PublicKey(), errs.Exists, "that public key is in use"},
		{work, "phone", "not base64", errs.Invalid, "no WireGuard public key"},
		{work, "phone", fresh[:40], errs.Invalid, "no WireGuard public key"},
		{work, "phone", encode(make([]byte, 32)), errs.Invalid, "no WireGuard public key"},
		{work, "phone", encode(twin), errs.Invalid, "no WireGuard public key"},
	} {
		_, err := f.add(c.env, c.name, c.key)
		if errs.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s with %s: got %v, want %s", c.name, c.key, err, c.reason)
		}
	}
}

func TestDevicesAndAppsHaveAddressesOfTheirOwn(t *testing.T) {
	f := newFixture(t)
	expect.Must(t, f.store.Update(func(tx *store.Tx) error {
		for host := byte(firstDevice); host < firstApp; host++ {
			store.Devices.Put(tx, home.Key(fmt.Sprint(host)), store.Device{Address: at(home.Range, host)})
		}
		for host := byte(firstApp); host <= lastApp; host++ {
			address := AppAddress(tx, home)
			if address != at(home.Range, host) {
				t.Fatalf("app %d gets %s", host, address)
			}
			store.Apps.Put(tx, store.Key(home.Name, fmt.Sprint(host)), store.App{Address: address})
		}
		if address := AppAddress(tx, home); address.IsValid() {
			t.Errorf("one app too many gets %s", address)
		}
		return nil
	}))
	_, key := f.newKey()
	_, err := f.add(home, "phone", key)
	if errs.CodeOf(err) != errs.Limit || !strings.Contains(err.Error(), "158 devices at most") {
		t.Errorf("one device too many gives %v", err)
	}
}

func TestAConfigurationRoutesOnlyItsEnvironment(t *testing.T) {
	f, phone := newFixture(t), store.Device{Address: at(home.Range, 2)}
	for private, keyLine := range map[string]string{"KEY": "\nPrivateKey = KEY\n", "": "\n# PrivateKey = "} {
		config := f.server.Config(home, phone, private, "vpn.test:51820")
		for _, want := range []string{
			keyLine, "Address = 10.160.1.2/32\n", "DNS = 10.160.1.1\n", "AllowedIPs = 10.160.1.0/24\n",
			"PublicKey = " + f.server.PublicKey(), "Endpoint = vpn.test:51820\n",
		} {
			if !strings.Contains(config, want) {
				t.Errorf("%q is not in:\n%s", want, config)
			}
		}
	}
}
