package setup

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dodo/store/util/expect"
)

func TestSettingsFollowANewAddress(t *testing.T) {
	s := &settings{[]string{
		"DODO_DNS_LISTEN=192.0.2.1:53",
		`DODO_ADVERTISE_URL="https://192.0.2.1:8280"`,
		"DODO_HTTP_LISTEN=192.0.2.10:8280",
	}}
	s.forgetAddress(netip.MustParseAddr("192.0.2.1"))
	if len(s.lines) != 1 || s.get("HTTP_LISTEN") != "192.0.2.10:8280" {
		t.Errorf("left %q", s.lines)
	}
}

func TestTheFlagsReplaceOnlyTheirOwnSettings(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dodo.env")
	saved := "\ufeff# Mine\r\nDODO_BASE_DOMAIN=first.example\r\nDODO_BASE_DOMAIN=last.example\r\n" +
		"DODO_ACME_DIRECTORY=\r\nDODO_ACME_EMAIL='you@example.org'\r\n" +
		"DODO_PUBLIC_IP=192.0.2.9\r\nDODO_DNS_LISTEN=192.0.2.9:53\r\n"
	expect.Must(t, os.WriteFile(path, []byte(saved), 0o600))
	s, err := readSettings(path)
	expect.Must(t, err)
	mergeInputs(s, inputs{domain: "example.org", email: "you@example.org", publicIP: netip.MustParseAddr("192.0.2.1")})
	want := []string{
		"# Mine",
		"DODO_BASE_DOMAIN=first.example",
		"DODO_BASE_DOMAIN=example.org",
		"DODO_ACME_DIRECTORY=",
		"DODO_ACME_EMAIL='you@example.org'",
		"DODO_PUBLIC_IP=192.0.2.1",
		"DODO_DATA=/var/lib/dodo",
	}
	if !slices.Equal(s.lines, want) {
		t.Errorf("got %q, want %q", s.lines, want)
	}
}
