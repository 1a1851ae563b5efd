package main

import (
	"net/netip"
	"testing"
)

func TestSettingsFollowANewAddress(t *testing.T) {
	s := &settings{[]string{"DODO_DNS_LISTEN=192.0.2.1:53", `DODO_ADVERTISE_URL="https://192.0.2.1:8280"`, "DODO_HTTP_LISTEN=192.0.2.10:8280"}}
	s.forgetAddress(netip.MustParseAddr("192.0.2.1"))
	if len(s.lines) != 1 || s.get("HTTP_LISTEN") != "192.0.2.10:8280" {
		t.Errorf("left %q", s.lines)
	}
}
