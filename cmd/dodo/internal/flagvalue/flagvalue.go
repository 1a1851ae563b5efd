// Package flagvalue parses the addresses and port ranges that the flags of the dodo program take.
package flagvalue

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"dodo/store/util/errs"
)

// PortRange is a flag such as 30000-30999.
type PortRange struct{ First, Last int }

// Type implements pflag.Value.
func (r *PortRange) Type() string { return "first-last" }

func (r *PortRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

// Set implements pflag.Value.
func (r *PortRange) Set(s string) error {
	_, err := fmt.Sscanf(s+"\n", "%d-%d\n", &r.First, &r.Last)
	if err != nil || r.First < 1 || r.Last < r.First || r.Last > 65535 {
		return errs.Invalid.Errorf("give the first and last port, such as 30000-30999")
	}
	return nil
}

// HostPort is a flag for a host. Its port is 0 if it was left out.
type HostPort struct {
	Host string
	Port uint16
}

var (
	hostName    = regexp.MustCompile(`^\w[\w.-]*$`)
	errHostPort = errs.Invalid.Errorf("write it like cloud.example.org, cloud.example.org:22 or [2001:db8::7]:22")
)

// Type implements pflag.Value.
func (h *HostPort) Type() string { return "host[:port]" }

func (h *HostPort) String() string { return h.Host }

// Set implements pflag.Value.
func (h *HostPort) Set(s string) error {
	parsed := HostPort{Host: strings.Trim(s, "[]")}
	if host, port, err := net.SplitHostPort(s); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return errHostPort
		}
		parsed = HostPort{Host: host, Port: uint16(number)}
	}
	if !hostName.MatchString(parsed.Host) && net.ParseIP(parsed.Host) == nil {
		return errHostPort
	}
	*h = parsed
	return nil
}

// NameServer parses the value of a flag as ip[:port], where the port is 53 by default.
func NameServer(flag, value string) (netip.AddrPort, error) {
	if ip, err := netip.ParseAddr(strings.Trim(value, "[]")); err == nil {
		return netip.AddrPortFrom(ip, 53), nil
	}
	addr, err := netip.ParseAddrPort(value)
	if err != nil {
		return netip.AddrPort{}, errs.Invalid.Errorf("--%s: %q is not an address", flag, value).
			Hint("write it like 192.0.2.53 or 192.0.2.53:5353")
	}
	return addr, nil
}
