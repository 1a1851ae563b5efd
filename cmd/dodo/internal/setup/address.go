package setup

import (
	"cmp"
	"net/netip"
	"slices"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// notPublic are the ranges, beside the private ones, that machines have and the internet does not reach: a
// provider's NAT or Tailscale, the IPv4 of an IPv6-only network, and two that proxies and clouds borrow.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
}

func isPublic(ip netip.Addr) bool {
	holdsIt := func(prefix netip.Prefix) bool { return prefix.Contains(ip) }
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !slices.ContainsFunc(notPublic, holdsIt)
}

// routes are the sources of a machine's packets to the internet, where it has such a route. Behind NAT they do not
// show its public address. Setup asks no outside service for that, nor the domain's A record, which is as often that
// of a registrar's parking page.
type routes struct{ ipv4, ipv6 netip.Addr }

func readRoutes() (r routes) {
	// Only a default route leads to the addresses that are kept for examples. An error means that there is none.
	r.ipv4, _ = sourceAddressFor(netip.MustParseAddr("203.0.113.254"))
	r.ipv6, _ = sourceAddressFor(netip.MustParseAddr("2001:db8:ffff::1"))
	return r
}

// public returns the machine's public address, if that is beyond doubt. One of IPv6 counts only where there is no
// IPv4, as many visitors could not reach it.
func (r routes) public() (netip.Addr, bool) {
	source := cmp.Or(r.ipv4, r.ipv6)
	return source, isPublic(source)
}

// doubt says why public has no answer.
func (r routes) doubt() string {
	if r.ipv4.IsValid() {
		return "this machine is behind NAT, as " + r.ipv4.String() + ", and cannot know its public address"
	}
	return "this machine has no route to the internet that would show its public address"
}

// findPublicIP stands in for --public-ip. It also returns where the address is from.
func findPublicIP(s *settings, own routes, console Console) (netip.Addr, string, error) {
	if earlier, err := netip.ParseAddr(s.get("PUBLIC_IP")); err == nil {
		return earlier, "from " + SettingsPath, nil
	}
	if ip, ok := own.public(); ok {
		return ip, "this machine's own", nil
	}
	if !console.canAsk() {
		return netip.Addr{}, "", errs.Usage.Errorf("%s", own.doubt()).
			Hint("give the address that your provider or router shows, with --public-ip")
	}
	console.say("Setup needs your help: %s.\nYour provider's console or your router shows that.", own.doubt())
	var ip netip.Addr
	err := console.ask("Public address:", func(answer string) (err error) {
		ip, err = netip.ParseAddr(answer)
		if ip = ip.Unmap(); err != nil || !ip.IsGlobalUnicast() || ip.Zone() != "" {
			return errs.Invalid.Errorf("%q is not an address that visitors can reach", text.Shorten(answer, 60)).
				Hint("write it like 203.0.113.7")
		}
		return nil
	})
	return ip, "as you typed it", err
}
