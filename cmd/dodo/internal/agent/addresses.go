package agent

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"

	"dodo/provision/clusterops"
	"dodo/provision/tunnel"
	"dodo/store/util/errs"
)

const (
	// callbackPort is beside those of dodo's HTTP and of its images, which may be on the same machine.
	callbackPort = 8282
	// These are the node ports of Kubernetes.
	firstNodePort, lastNodePort = 30000, 32767
)

// locate fills in the agent's own address and its targets, but for the ports.
func (s *state) locate(ctx context.Context, home clusterops.Home, options Options) error {
	apiServer, node, err := home.Locate(ctx)
	if err != nil {
		return err
	}
	s.Listen = cmp.Or(options.Listen, netip.AddrPortFrom(node, callbackPort))
	ingress := cmp.Or(options.Ingress, node)
	switch {
	case !node.IsValid() && (!options.Listen.IsValid() || !ingress.IsValid()):
		return errs.Invalid.Errorf("this machine is no node of the cluster at %s", apiServer).
			Hint("run this on a node, or give its own address with --listen and a node's with --ingress")
	case !s.Listen.Addr().IsGlobalUnicast() || s.Listen.Port() == 0:
		return errs.Invalid.Errorf("--listen: pods cannot reach %s", s.Listen).
			Hint("give one of this machine's addresses with a port, such as 192.168.1.10:%d", callbackPort)
	}
	s.Targets = tunnel.Targets{APIServer: apiServer, Ingress: netip.AddrPortFrom(ingress, 443), Node: ingress}
	return nil
}

// sources returns this machine's addresses of one family. Which of them Traefik sees depends on the cluster's network.
func sources(like netip.Addr) (list []netip.Addr, err error) {
	addrs, err := net.InterfaceAddrs()
	for _, addr := range addrs {
		prefix, _ := netip.ParsePrefix(addr.String()) // any other kind of address is not global
		if ip := prefix.Addr(); ip.IsGlobalUnicast() && ip.Is4() == like.Is4() {
			list = append(list, ip)
		}
	}
	slices.SortFunc(list, netip.Addr.Compare)
	return slices.Compact(list), err
}
