package fetch

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"dodo/store/util/errs"
)

// Rule says which addresses a fetch may call. Public ones it always may.
type Rule struct {
	// Anywhere is for a server admin's own command.
	Anywhere bool
	// Allowed are sources that an admin has allowed, as HOST or HOST:PORT.
	Allowed []string
}

// ForbiddenError is a source at an address that the Rule forbids.
type ForbiddenError struct{ Source string }

func (e *ForbiddenError) Error() string {
	return e.Source + " is at a loopback, link-local or private address, " +
		"which dodo calls only if a server admin allows it"
}

func (e *ForbiddenError) Code() errs.Code {
	return errs.Denied
}

// notPublic are the ranges that netip's own tests miss. The IPv6 ones can
// stand for any IPv4 address.
var notPublic = []string{
	"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
	"::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(ip netip.Addr) bool {
	ip = ip.WithZone("").Unmap()
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc(notPublic, func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(ip) })
}

func (r Rule) trusts(hostPort string) bool {
	host, _, _ := net.SplitHostPort(hostPort)
	return r.Anywhere || slices.ContainsFunc(r.Allowed, func(allowed string) bool {
		return strings.EqualFold(allowed, hostPort) || strings.EqualFold(allowed, host)
	})
}

// Dial applies the rule to the very address that is dialled, so neither a redirect nor a name's changing answer gets
// past it.
func (r Rule) Dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if !r.trusts(hostPort) && (err != nil || !isPublic(to.Addr())) {
			return &ForbiddenError{hostPort}
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, hostPort)
}

// transport uses no proxy, which would get past the rule.
func (r Rule) transport() *http.Transport {
	return &http.Transport{
		TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: 30 * time.Second, DialContext: r.Dial,
	}
}
