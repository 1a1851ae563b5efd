package provision

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/vpn"
	"dodo/store"
	"dodo/store/util/text"
)

// Device is one on an environment's private network. Only a new one shows its Config.
type Device struct {
	Name      string    `json:"name"`
	Member    string    `json:"member"`
	Host      string    `json:"host"`
	Address   string    `json:"address"`
	PublicKey string    `json:"publicKey"`
	Added     time.Time `json:"added"`
	Handshake time.Time `json:"lastHandshake,omitzero"`
	Config    string    `json:"config,omitempty"`
	// Warning says why other machines cannot use the configuration, if they cannot.
	Warning string `json:"warning,omitempty"`
}

func deviceView(tx *store.Tx, env store.Env, d store.Device) Device {
	member, _ := store.Members.Get(tx, env.Key(d.Member))
	return Device{
		Name: d.Name, Member: member.Name, Host: d.Name + ".p." + env.Domain, Address: d.Address.String(),
		PublicKey: d.PublicKey, Added: d.Added, Handshake: d.Handshake,
	}
}

// endpoint is where devices find dodo.
func (s *Service) endpoint() netip.AddrPort {
	bound, ips := s.vpnAddr(), s.config.PublicIPs
	// Every phone has IPv4.
	ip := ips[max(0, slices.IndexFunc(ips, netip.Addr.Is4))]
	if ip.IsLoopback() && !bound.Addr().IsUnspecified() {
		return bound
	}
	return netip.AddrPortFrom(ip, bound.Port())
}

func (s *Service) vpnAddr() netip.AddrPort {
	return netip.MustParseAddrPort(s.config.VPN.LocalAddr().String())
}

// asMember opens an environment for what any member may do. It returns the
// actor's own account, which an SSH user may not have yet.
func (a *Actor) asMember(tx *store.Tx, envName string) (env store.Env, me store.Member, err error) {
	if a.visit == nil {
		env, err = a.envIn(tx, envName, store.Read)
		me, _ = auth.OfUser(tx, env, a.user.Name)
		return env, me, err
	}
	who, ok := auth.Resume(tx, a.visit.env, a.visit.session)
	if !ok {
		return env, me, ErrRevoked
	}
	return a.visit.env, who.Member, nil
}

// NewDevice asks for a device: the actor's own unless Member is given, and with a new key unless PublicKey is.
type NewDevice struct{ Name, Member, PublicKey string }

// AddDevice lets a device into the private network. dodo does not keep its private key.
func (a *Actor) AddDevice(envName string, req NewDevice) (view Device, err error) {
	var private string
	if req.PublicKey == "" {
		if private, req.PublicKey, err = vpn.NewKey(); err != nil {
			return view, err
		}
	}
	err = a.update(func(tx *store.Tx) error {
		env, member, err := a.asMember(tx, envName)
		if err == nil && req.Member != "" && req.Member != member.Name {
			if _, err = a.envIn(tx, envName, store.Admin); err == nil {
				member, err = auth.Find(tx, env, req.Member)
			}
		} else if err == nil && member.ID == "" {
			member, err = auth.ForUser(tx, env, a.user.Name)
		}
		if err != nil {
			return err
		}
		d, err := a.vpn.Add(tx, env, store.Device{Name: req.Name, Member: member.ID, PublicKey: req.PublicKey})
		view = deviceView(tx, env, d)
		view.Config = a.vpn.Config(env, d, private, a.endpoint().String())
		return err
	})
	if a.vpnAddr().Addr().IsLoopback() || a.endpoint().Addr().IsLoopback() {
		view.Warning = "this works only on the server's own machine, until its operator sets --vpn-listen and --public-ip"
	}
	return view, err
}

// Devices lists an environment's. In the portal, a member sees only their own.
func (a *Actor) Devices(envName string) (list []Device, err error) {
	handshakes := a.vpn.Handshakes()
	err = a.store.View(func(tx *store.Tx) error {
		env, me, err := a.asMember(tx, envName)
		if err != nil {
			return err
		}
		for _, d := range store.Devices.List(tx, env.Key("")) {
			if latest, ok := handshakes[d.PublicKey]; ok {
				d.Handshake = latest
			}
			if a.seesDevice(me, d) {
				list = append(list, deviceView(tx, env, d))
			}
		}
		return nil
	})
	return list, err
}

// RemoveDevice cuts off one of the actor's devices or, for an admin, anybody's.
func (a *Actor) RemoveDevice(envName, name string) (view Device, err error) {
	err = a.update(func(tx *store.Tx) error {
		env, me, err := a.asMember(tx, envName)
		if err != nil {
			return err
		}
		d, ok := store.Devices.Get(tx, env.Key(name))
		if !ok {
			var others []string
			for _, other := range store.Devices.List(tx, env.Key("")) {
				if a.seesDevice(me, other) {
					others = append(others, other.Name)
				}
			}
			return fmt.Errorf("%s has no device %q%s; list them with: ssh dodo vpn list %[1]s", envName, text.Shorten(name, 60), text.Suggest(name, others))
		}
		if d.Member != me.ID {
			_, err = a.envIn(tx, envName, store.Admin)
		}
		view = deviceView(tx, env, d)
		a.vpn.Remove(tx, env, func(other store.Device) bool { return other.Name == name })
		return err
	})
	return view, err
}

func (a *Actor) seesDevice(me store.Member, d store.Device) bool {
	return a.visit == nil || d.Member == me.ID
}
