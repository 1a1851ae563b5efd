package privatenet

import (
	"net/netip"
	"testing"

	"dodo/apps/builtin/vpn"
	"dodo/store"
)

func TestAPrivateNameLeadsToItsAppItsDeviceOrTheGateway(t *testing.T) {
	st, err := store.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = st.Close() }()
	home := store.Env{ID: "id1", Name: "home", Domain: "home.test", Range: netip.MustParsePrefix("10.160.0.0/24")}
	gateway := vpn.Gateway(home)
	app, device := netip.MustParseAddr("10.160.0.200"), netip.MustParseAddr("10.160.0.2")
	private := store.Revision{Access: store.Access{Private: true, Sites: []store.Site{{Host: "docs.p.home.test"}}}}
	err = st.Update(func(tx *store.Tx) error {
		store.Apps.Put(tx, "home/wiki", store.App{Name: "wiki", Address: app, Applied: private})
		store.Apps.Put(tx, "home/blog", store.App{Name: "blog", Address: app.Next(), Desired: private})
		store.Devices.Put(tx, home.Key("phone"), store.Device{Address: device})
		for name, want := range map[string]netip.Addr{
			"wiki.p.home.test": app, "docs.p.home.test": app, "phone.p.home.test": device,
			"portal.home.test": gateway, "blog.p.home.test": gateway,
			"wiki.home.test": {}, "wiki.p.shop.test": {},
		} {
			if got, ok := resolve(tx, home, name); got != want || ok != want.IsValid() {
				t.Errorf("%s leads to %s, %v", name, got, ok)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
