package privatenet_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"dodo/apps/builtin/vpn"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// The portal is reached through a pipe, and with no cluster there are no pods, so nothing here opens a socket.
func TestAForwardLeadsOnlyIntoTheUsersOwnNetworks(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	home, shop := s.CreateEnv("home"), s.CreateEnv("shop")
	rita := s.NewUserIn("home", "rita", store.Read)
	for _, host := range []string{"Portal.home.dodo.test.", vpn.Gateway(home).String()} {
		conn, err := s.Network.Forward(t.Context(), rita, host, 80)
		expect.Must(t, err)
		_, err = fmt.Fprintf(conn, "GET / HTTP/1.0\r\nHost: %s\r\n\r\n", home.Portal())
		expect.Must(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		expect.Must(t, err)
		expect.Contains(t, response.Header.Get("Location"), "https://"+home.Portal())
		_ = response.Body.Close()
		_ = conn.Close()
	}
	for _, host := range []string{shop.Portal(), "web.p." + shop.Domain, vpn.Gateway(shop).String(), "web"} {
		_, err := s.Network.Forward(t.Context(), rita, host, 80)
		expect.Refused(t, err, errs.Invalid, "dodo forwards only to apps")
	}
	_, err := s.Network.Forward(t.Context(), rita, "db.shop", 5432)
	expect.Refused(t, err, errs.NotFound, `there is no environment "shop"`)
	_, err = s.Network.Forward(t.Context(), rita, "db.home", 5432)
	expect.Refused(t, err, errs.Denied, "this needs write access to home")
}

func TestADeviceIsAnsweredOnlyWhereSomethingIsServed(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	home := s.CreateEnv("home")
	gateway := vpn.Gateway(home)
	for _, c := range []struct {
		to            netip.AddrPort
		udp, answered bool
	}{
		{netip.AddrPortFrom(gateway, 53), true, true},
		{netip.AddrPortFrom(gateway, 443), false, true},
		{netip.AddrPortFrom(gateway, 443), true, false},
		{netip.AddrPortFrom(gateway, 22), false, false},
		{netip.AddrPortFrom(gateway.Next(), 443), false, false},
	} {
		serve := s.Network.Answer(t.Context(), vpn.Call{Env: home, To: c.to, UDP: c.udp})
		if (serve != nil) != c.answered {
			t.Errorf("%s, by UDP %v, is answered: %v", c.to, c.udp, !c.answered)
		}
	}
}
