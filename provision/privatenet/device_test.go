package privatenet_test

import (
	"net/netip"
	"strings"
	"testing"

	"dodo/apps/builtin/vpn"
	"dodo/provision/people"
	"dodo/provision/privatenet"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestOnlyAnAdminHandlesAnothersDevice(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	will := s.NewUserIn("home", "will", store.Write)
	_, err := s.People.InviteMember(s.Admin, "home", people.NewMember{Name: "gran"})
	expect.Must(t, err)

	forGran := privatenet.NewDevice{Name: "tablet", Member: "gran"}
	_, err = s.Network.AddDevice(will, "home", forGran)
	expect.Refused(t, err, errs.Denied, "this needs admin access to home")
	_, err = s.Network.AddDevice(s.NewUser("otto"), "home", privatenet.NewDevice{Name: "phone"})
	expect.Refused(t, err, errs.NotFound, `there is no environment "home"`)
	if d, err := s.Network.AddDevice(s.Admin, "home", forGran); d.Member != "gran" {
		t.Errorf("an admin got %+v, %v", d, err)
	}
	if d, err := s.Network.AddDevice(will, "home", privatenet.NewDevice{Name: "phone"}); d.Member != "will" {
		t.Errorf("will got %+v, %v", d, err)
	}

	_, err = s.Network.RemoveDevice(will, "home", "tablet")
	expect.Refused(t, err, errs.Denied, "this needs admin access to home")
	_, err = s.Network.RemoveDevice(will, "home", "phone")
	expect.Must(t, err)
	_, err = s.Network.RemoveDevice(s.Admin, "home", "tablet")
	expect.Must(t, err)
	_, err = s.Network.RemoveDevice(s.Admin, "home", "tablet")
	expect.Refused(t, err, errs.NotFound, `home has no device "tablet"`)
}

func TestADevicesPrivateKeyIsShownOnceOrNever(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	home := s.CreateEnv("home")
	_, public, err := vpn.NewKey()
	expect.Must(t, err)
	for _, req := range []privatenet.NewDevice{{Name: "phone"}, {Name: "laptop", PublicKey: public}} {
		d, err := s.Network.AddDevice(s.Admin, "home", req)
		expect.Must(t, err)
		hasKey := strings.Contains(d.Config, "\nPrivateKey = ")
		if hasKey != (req.PublicKey == "") || !home.Range.Contains(netip.MustParseAddr(d.Address)) {
			t.Errorf("got %+v", d)
		}
		expect.Contains(t, d.Warning, "only on the server's own machine")
	}
	if list, err := s.Network.Devices(s.Admin, "home"); len(list) != 2 || list[0].Config+list[1].Config != "" {
		t.Errorf("the list is %+v, %v", list, err)
	}
}

func TestDevicesAreToldAnAddressThatAPhoneReaches(t *testing.T) {
	for _, c := range []struct{ listening, public, want string }{
		{"0.0.0.0:51820", "2001:db8::1 192.0.2.1", "192.0.2.1:51820"},
		{"[::]:51820", "2001:db8::1", "[2001:db8::1]:51820"},
		{"192.0.2.9:51821", "192.0.2.1", "192.0.2.1:51821"},
		{"192.0.2.9:51820", "127.0.0.1", "192.0.2.9:51820"},
		{"0.0.0.0:51820", "127.0.0.1", "127.0.0.1:51820"},
	} {
		var public []netip.Addr
		for ip := range strings.FieldsSeq(c.public) {
			public = append(public, netip.MustParseAddr(ip))
		}
		if got := privatenet.Endpoint(netip.MustParseAddrPort(c.listening), public); got.String() != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
