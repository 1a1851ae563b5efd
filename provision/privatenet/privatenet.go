// Package privatenet is an environment's private network: the devices on it, and the connections from them, or from
// an SSH forward, to its apps. WireGuard itself is apps/builtin/vpn.
package privatenet

import (
	"net/netip"
	"slices"

	"dodo/apps/builtin/vpn"
	"dodo/apps/builtin/web"
	"dodo/provision/appops"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/store"
)

// Service has the commands on devices, and answers connections.
type Service struct {
	Store       *store.Store
	Revocations *authz.Revocations
	Domains     *domains.Service
	Clusters    *clusters.Registry
	Apps        *appops.Service
	VPN         *vpn.Server
	// Web serves the private websites.
	Web *web.Server
	// Listening is the address of WireGuard's socket.
	Listening netip.AddrPort
}

// Endpoint is where devices find a dodo that has a socket and some public addresses.
func Endpoint(listening netip.AddrPort, public []netip.Addr) netip.AddrPort {
	// Every phone has IPv4.
	ip := public[max(0, slices.IndexFunc(public, netip.Addr.Is4))]
	if ip.IsLoopback() && !listening.Addr().IsUnspecified() {
		return listening
	}
	return netip.AddrPortFrom(ip, listening.Port())
}
