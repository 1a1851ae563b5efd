package domains

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"

	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAFoundAddressIsServedAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	s := newService(t)
	var answer atomic.Value
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, answer.Load())
	}))
	defer echo.Close()
	for _, bad := range []string{"<html>Sign in to the hotel's network", "127.0.0.1", ""} {
		answer.Store(bad)
		_, err := fetchAddress(t.Context(), echo.URL)
		expect.Refused(t, err, errs.Failed, "no public address")
	}
	answer.Store("2001:db8::7")
	found, err := fetchAddress(t.Context(), echo.URL)
	expect.Must(t, err)
	expect.Must(t, s.useFound([]netip.Addr{found}))
	wantServed(t, s, s.Base, true, "dodo.test.", "AAAA", "2001:db8::7")
	expect.Must(t, s.useFound([]netip.Addr{netip.MustParseAddr("192.0.2.8")}))
	wantServed(t, s, s.Base, false, "192.0.2.1")

	next := &Service{GivenIPs: s.GivenIPs, Follow: Follow{URLs: []string{echo.URL}}}
	storetest.Update(t, s.Store, next.RecallAddresses)
	expect.Equal(t, "the addresses", fmt.Sprint(next.PublicIPs()), "[192.0.2.8 2001:db8::7]")
}
