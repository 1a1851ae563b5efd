package privatenet

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/apps/builtin/vpn"
	"dodo/provision/authz"
	"dodo/store"
	"dodo/store/util/errs"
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

// asMember opens an environment for what any member may do. It returns the actor's own account, which an SSH user
// may not have yet.
func asMember(tx *store.Tx, actor *authz.Actor, envName string) (store.Env, store.Member, error) {
	if actor.IsMember() {
		env, who, err := actor.Visitor(tx)
		return env, who.Member, err
	}
	env, err := actor.EnvIn(tx, envName, store.Read)
	if err != nil {
		return env, store.Member{}, err
	}
	me, _ := auth.OfUser(tx, env, actor.Name())
	return env, me, nil
}

// visibleDevices are all of an environment's, but in the portal only the member's own.
func visibleDevices(tx *store.Tx, actor *authz.Actor, env store.Env, me store.Member) []store.Device {
	return slices.DeleteFunc(store.Devices.List(tx, env.Key("")), func(d store.Device) bool {
		return actor.IsMember() && d.Member != me.ID
	})
}

// NewDevice asks for a device: the actor's own unless Member is given, and with a new key unless PublicKey is.
type NewDevice struct{ Name, Member, PublicKey string }

// spellEndpoint gives a device a name for dodo where the address may change. The domain's wildcard covers it.
func (s *Service) spellEndpoint(env store.Env, endpoint netip.AddrPort) string {
	if s.Domains.Follow.IsOn() && slices.Contains(s.Domains.PublicIPs(), endpoint.Addr()) {
		return fmt.Sprintf("dodo-vpn.%s:%d", env.Domain, endpoint.Port())
	}
	return endpoint.String()
}

// AddDevice lets a device into the private network. dodo does not keep its private key.
func (s *Service) AddDevice(actor *authz.Actor, envName string, req NewDevice) (view Device, err error) {
	var private string
	if req.PublicKey == "" {
		private, req.PublicKey, err = vpn.NewKey()
		if err != nil {
			return view, err
		}
	}
	endpoint := Endpoint(s.Listening, s.Domains.PublicIPs())
	err = actor.Update(func(tx *store.Tx) error {
		env, owner, err := findOwner(tx, actor, envName, req.Member)
		if err != nil {
			return err
		}
		d, err := s.VPN.Add(tx, env, store.Device{Name: req.Name, Member: owner.ID, PublicKey: req.PublicKey})
		if err != nil {
			return err
		}
		view = deviceView(tx, env, d)
		view.Config = s.VPN.Config(env, d, private, s.spellEndpoint(env, endpoint))
		return nil
	})
	if s.Listening.Addr().IsLoopback() || endpoint.Addr().IsLoopback() {
		view.Warning = "this works only on the server's own machine, " +
			"until its operator sets --vpn-listen and --public-ip"
	}
	return view, err
}

// findOwner returns the member who is to have a new device. Only an admin may name another.
func findOwner(tx *store.Tx, actor *authz.Actor, envName, name string) (env store.Env, owner store.Member, err error) {
	env, owner, err = asMember(tx, actor, envName)
	switch {
	case err != nil:
	case name != "" && name != owner.Name:
		if _, err := actor.EnvIn(tx, envName, store.Admin); err != nil {
			return env, owner, err
		}
		owner, err = auth.Find(tx, env, name)
	case owner.ID == "":
		owner, err = auth.ForUser(tx, env, actor.Name())
	}
	return env, owner, err
}

// Devices lists an environment's. In the portal, a member sees only their own.
func (s *Service) Devices(actor *authz.Actor, envName string) (list []Device, err error) {
	handshakes := s.VPN.Handshakes()
	err = s.Store.View(func(tx *store.Tx) error {
		env, me, err := asMember(tx, actor, envName)
		if err != nil {
			return err
		}
		for _, d := range visibleDevices(tx, actor, env, me) {
			if latest, ok := handshakes[d.PublicKey]; ok {
				d.Handshake = latest
			}
			list = append(list, deviceView(tx, env, d))
		}
		return nil
	})
	return list, err
}

// RemoveDevice cuts off one of the actor's devices or, for an admin, anybody's.
func (s *Service) RemoveDevice(actor *authz.Actor, envName, name string) (view Device, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		env, me, err := asMember(tx, actor, envName)
		if err != nil {
			return err
		}
		d, ok := store.Devices.Get(tx, env.Key(name))
		if !ok {
			return noSuchDevice(envName, name, visibleDevices(tx, actor, env, me))
		}
		if d.Member != me.ID {
			if _, err := actor.EnvIn(tx, envName, store.Admin); err != nil {
				return err
			}
		}
		view = deviceView(tx, env, d)
		s.VPN.Remove(tx, env, func(other store.Device) bool { return other.Name == name })
		return nil
	})
	return view, err
}

func noSuchDevice(env, name string, visible []store.Device) error {
	var others []string
	for _, d := range visible {
		others = append(others, d.Name)
	}
	return errs.NotFound.Errorf("%s has no device %q%s", env, text.Shorten(name, 60), text.Suggest(name, others)).
		Hint("list them with: ssh dodo vpn list %s", env)
}
