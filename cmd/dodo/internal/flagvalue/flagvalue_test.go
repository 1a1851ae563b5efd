package flagvalue

import (
	"strings"
	"testing"

	"dodo/store/util/errs"
)

func wantInvalid(t *testing.T, typed string, err error, words string) {
	t.Helper()
	if errs.CodeOf(err) != errs.Invalid || !strings.Contains(err.Error(), words) {
		t.Errorf("%q: got %v, want a refusal with %q", typed, err, words)
	}
}

func TestPortRange(t *testing.T) {
	for _, typed := range []string{"30000-30999", "1-65535", "80-80"} {
		var ports PortRange
		if err := ports.Set(typed); err != nil || ports.String() != typed {
			t.Errorf("%q: got %v (%v)", typed, ports, err)
		}
	}
	for _, typed := range []string{"", "80", "0-10", "90-80", "1-65536", "1-2x", "1-2-3"} {
		wantInvalid(t, typed, new(PortRange).Set(typed), "first and last port")
	}
}

func TestHostPort(t *testing.T) {
	for typed, want := range map[string]HostPort{
		"cloud.example.org":    {"cloud.example.org", 0},
		"cloud.example.org:22": {"cloud.example.org", 22},
		"2001:db8::7":          {"2001:db8::7", 0},
		"[2001:db8::7]":        {"2001:db8::7", 0},
		"[2001:db8::7]:22":     {"2001:db8::7", 22},
	} {
		var got HostPort
		if err := got.Set(typed); err != nil || got != want {
			t.Errorf("%q: got %+v (%v), want %+v", typed, got, err, want)
		}
	}
	for _, typed := range []string{"", ":22", "host:", "host:0", "host:65536", "host:ssh", "two words", "-host"} {
		wantInvalid(t, typed, new(HostPort).Set(typed), "write it like")
	}
}

func TestNameServer(t *testing.T) {
	for typed, want := range map[string]string{
		"192.0.2.53":          "192.0.2.53:53",
		"192.0.2.53:5353":     "192.0.2.53:5353",
		"[2001:db8::53]":      "[2001:db8::53]:53",
		"[2001:db8::53]:5353": "[2001:db8::53]:5353",
	} {
		if got, err := NameServer("dns-resolver", typed); err != nil || got.String() != want {
			t.Errorf("%q: got %s (%v), want %s", typed, got, err, want)
		}
	}
	_, err := NameServer("dns-resolver", "ns.example")
	wantInvalid(t, "ns.example", err, `--dns-resolver: "ns.example" is not an address; write it like`)
}
