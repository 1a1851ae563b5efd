package fetch

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808",
		false: "127.0.0.1 127.8.8.8 0.0.0.0 0.1.2.3 10.43.0.1 172.16.0.1 192.168.1.1 169.254.169.254 " +
			"100.100.100.200 224.0.0.1 255.255.255.255 " +
			"::1 :: fe80::1%eth0 fd00:ec2::254 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: ff02::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: public should be %v", address, want)
			}
		}
	}
}

func TestAllowedSourceCannotRedirectToAnother(t *testing.T) {
	inner := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the forbidden server was called")
	}))
	defer inner.Close()
	outer := httptest.NewServer(http.RedirectHandler(inner.URL, http.StatusFound))
	defer outer.Close()
	rule := Rule{Allowed: []string{outer.Listener.Addr().String()}}
	_, err := Chart(t.Context(), Request{Source: "a", Repo: outer.URL, Rule: rule})
	if forbidden, ok := errors.AsType[*ForbiddenError](err); !ok || forbidden.Source != inner.Listener.Addr().String() {
		t.Errorf("got %v", err)
	}
}

func TestReadIndex(t *testing.T) {
	for _, index := range []string{
		"apiVersion: v1\nentries:\n  a:\n  - version: 9.0.0\n    description: |\n      b:\n" +
			"  b:\n  - version: 1.0.0\n  - version: 2.0.0\n  c:\n  - version: 8.0.0\ngenerated: now\n",
		`{"entries": {"a": [{"version": "9.0.0"}], "b": [{"version": "1.0.0"}, {"version": "2.0.0"}]}}`,
	} {
		entries, err := readIndex(strings.NewReader(index), "b")
		if err != nil || len(entries) != 2 || entries[1].Version != "2.0.0" {
			t.Errorf("got %v, %v", entries, err)
		}
	}
}
