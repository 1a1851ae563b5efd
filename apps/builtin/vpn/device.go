// Package vpn is each environment's private network. dodo is the one WireGuard
// peer of all devices, in user space, and a tunnel address decides its environment.
package vpn

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"dodo/apps"
	"dodo/store"
	"dodo/store/util/errs"
)

// An environment's /24 holds dodo at 1, then devices, then private apps.
const (
	firstDevice = 2
	firstApp    = 160
	lastApp     = 254
)

func at(network netip.Prefix, host byte) netip.Addr {
	ip := network.Addr().As4()
	ip[3] = host
	return netip.AddrFrom4(ip)
}

func networkOf(ip netip.Addr) netip.Prefix { return netip.PrefixFrom(ip, 24).Masked() }

// Gateway is dodo's own address in an environment's network.
func Gateway(env store.Env) netip.Addr { return at(env.Range, 1) }

func isDevice(ip netip.Addr) bool { return ip.As4()[3] >= firstDevice && ip.As4()[3] < firstApp }

func free(env store.Env, first, last byte, taken map[netip.Addr]bool) netip.Addr {
	for host := first; host <= last; host++ {
		if !taken[at(env.Range, host)] {
			return at(env.Range, host)
		}
	}
	return netip.Addr{}
}

// AppAddress returns one that no private app has, or none if all are taken.
func AppAddress(tx *store.Tx, env store.Env) netip.Addr {
	taken := map[netip.Addr]bool{}
	for _, app := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		taken[app.Address] = true
	}
	return free(env, firstApp, lastApp, taken)
}

func encode(key []byte) string { return base64.StdEncoding.EncodeToString(key) }

// NewKey returns a key pair, as WireGuard spells them.
func NewKey() (private, public string, err error) {
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return "", "", err
	}
	return encode(key.Bytes()), encode(key.PublicKey().Bytes()), nil
}

var errNoPublicKey = errs.Invalid.Errorf("that is no WireGuard public key").
	Hint("it has 44 characters and ends in =, as `wg pubkey` prints it")

// checkKey returns a public key in its one spelling. No error quotes it, as it may be the private one.
func (s *Server) checkKey(typed string) (string, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(typed))
	if err != nil {
		return "", errNoPublicKey
	}
	key, err := ecdh.X25519().NewPublicKey(raw)
	// X25519 ignores the top bit, which would give one key a second spelling.
	if err != nil || raw[31] >= 0x80 {
		return "", errNoPublicKey
	}
	if _, err := s.key.ECDH(key); err != nil {
		return "", errNoPublicKey
	}
	return encode(raw), nil
}

// Add gives a device an address, and lets it in once tx is committed.
func (s *Server) Add(tx *store.Tx, env store.Env, d store.Device) (_ store.Device, err error) {
	if err := apps.CheckName("device", d.Name); err != nil {
		return d, err
	}
	d.PublicKey, err = s.checkKey(d.PublicKey)
	if err != nil {
		return d, err
	}
	taken := map[netip.Addr]bool{}
	for _, other := range store.Devices.Scan(tx, env.Key("")) {
		taken[other.Address] = true
	}
	d.Address, d.Added = free(env, firstDevice, firstApp-1, taken), time.Now().UTC()
	switch {
	case store.Devices.Has(tx, env.Key(d.Name)) || store.Apps.Has(tx, store.Key(env.Name, d.Name)):
		return d, errs.Exists.Errorf("a device or app is named %s already", d.Name).
			Hint("choose another name, such as %s-2", d.Name)
	case store.DeviceKeys.Has(tx, d.PublicKey) || d.PublicKey == s.PublicKey():
		return d, errs.Exists.Errorf("that public key is in use, and a key has one device").
			Hint("make a new one with `wg genkey`, or leave it out")
	case !d.Address.IsValid():
		return d, errs.Limit.Errorf("an environment may have %d devices at most", firstApp-firstDevice).
			Hint("remove one first")
	}
	store.Devices.Put(tx, env.Key(d.Name), d)
	store.DeviceKeys.Put(tx, d.PublicKey, env.Key(d.Name))
	tx.AfterCommit(func() { s.admit(d) })
	return d, nil
}

// Remove deletes the chosen devices of an environment, and cuts them off once tx is committed.
func (s *Server) Remove(tx *store.Tx, env store.Env, chosen func(store.Device) bool) {
	for _, d := range store.Devices.List(tx, env.Key("")) {
		if chosen(d) {
			store.Devices.Delete(tx, env.Key(d.Name))
			store.DeviceKeys.Delete(tx, d.PublicKey)
			tx.AfterCommit(func() { s.expel(d) })
		}
	}
}

// Config is what a stock client needs. With no private key, it leaves a gap for the device's own.
func (s *Server) Config(env store.Env, d store.Device, private, endpoint string) string {
	keyLine := "PrivateKey = " + private
	if private == "" {
		keyLine = "# PrivateKey = the one that this device has"
	}
	return fmt.Sprintf(`[Interface]
%s
Address = %s/32
DNS = %s
MTU = %d

[Peer]
PublicKey = %s
Endpoint = %s
AllowedIPs = %s
PersistentKeepalive = 25
`, keyLine, d.Address, Gateway(env), mtu, s.PublicKey(), endpoint, env.Range)
}
