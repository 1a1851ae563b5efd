package tenancy

import (
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	netac "k8s.io/client-go/applyconfigurations/networking/v1"

	"dodo/deploy/ingress"
	"dodo/deploy/k3s"
	"dodo/deploy/kube"
)

// offLimits is all that is not the internet: it holds the pods, Services and
// nodes of a usual cluster, the operator's own network, and cloud metadata.
var offLimits = map[string][]string{
	"0.0.0.0/0": {"10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"},
	"::/0":      {"::1/128", "fc00::/7", "fe80::/10"},
}

func podsIn(namespace string, labels map[string]string) *netac.NetworkPolicyPeerApplyConfiguration {
	byName := map[string]string{corev1.LabelMetadataName: namespace}
	return netac.NetworkPolicyPeer().
		WithNamespaceSelector(metaac.LabelSelector().WithMatchLabels(byName)).
		WithPodSelector(metaac.LabelSelector().WithMatchLabels(labels))
}

func policyPort(protocol corev1.Protocol, port string) *netac.NetworkPolicyPortApplyConfiguration {
	return netac.NetworkPolicyPort().WithProtocol(protocol).WithPort(intstr.Parse(port))
}

func alone(ip netip.Addr) string { return netip.PrefixFrom(ip, ip.BitLen()).String() }

func addressOf(ip netip.Addr) *netac.NetworkPolicyPeerApplyConfiguration {
	return netac.NetworkPolicyPeer().WithIPBlock(netac.IPBlock().WithCIDR(alone(ip)))
}

// surroundings are what a network policy has to name.
type surroundings struct {
	controller ingress.Controller
	callback   netip.AddrPort
	resolvers  []netip.Addr
	// nodes are their addresses and their pods' ranges, and the API server's addresses.
	nodes []string
	// api is where the API server listens, if pods may reach it.
	api []netip.AddrPort
}

func (c *Client) surroundings(nodes []string) surroundings {
	network := c.conn.Network()
	for _, ip := range slices.Concat(network.LocalAddresses, network.APIServers) {
		if !slices.Contains(nodes, alone(ip)) {
			nodes = append(nodes, alone(ip))
		}
	}
	return surroundings{
		controller: c.ingress.Controller(), callback: c.ingress.Callback().Addr,
		resolvers: network.Resolvers, nodes: nodes,
	}
}

// networkPolicy admits the namespace itself and Traefik. It lets pods reach one
// another, the cluster's DNS, Traefik's websites, dodo's issuer and the internet.
func networkPolicy(ns kube.Namespace, s surroundings) *netac.NetworkPolicyApplyConfiguration {
	const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP
	own := netac.NetworkPolicyPeer().WithPodSelector(metaac.LabelSelector())
	traefik := podsIn(s.controller.Namespace, map[string]string{ingress.TraefikLabel: "traefik"})
	dns := netac.NetworkPolicyEgressRule().WithPorts(policyPort(udp, "53"), policyPort(tcp, "53")).
		WithTo(podsIn("kube-system", map[string]string{"k8s-app": "kube-dns"}))
	for _, resolver := range s.resolvers {
		dns.WithTo(addressOf(resolver))
	}
	spec := netac.NetworkPolicySpec().
		WithPodSelector(metaac.LabelSelector()).
		WithPolicyTypes(netv1.PolicyTypeIngress, netv1.PolicyTypeEgress).
		WithIngress(netac.NetworkPolicyIngressRule().WithFrom(own, traefik)).
		WithEgress(
			netac.NetworkPolicyEgressRule().WithTo(own),
			dns,
			// These are Traefik's web and websecure, in dodo's chart and in its makers'.
			netac.NetworkPolicyEgressRule().WithTo(traefik).WithPorts(policyPort(tcp, "8000"), policyPort(tcp, "8443")),
			netac.NetworkPolicyEgressRule().WithTo(internet("0.0.0.0/0", s.nodes), internet("::/0", s.nodes)),
		)
	if s.controller.Foreign {
		// On an address that Kubernetes does not know as a node's, k3s's ServiceLB stands before Traefik.
		forwarders := podsIn("kube-system", map[string]string{
			k3s.ServiceNameLabel: "traefik", k3s.ServiceNamespaceLabel: s.controller.Namespace,
		})
		spec.WithEgress(netac.NetworkPolicyEgressRule().WithTo(forwarders).
			WithPorts(policyPort(tcp, "80"), policyPort(tcp, "443")))
	}
	for _, open := range append([]netip.AddrPort{s.callback}, s.api...) {
		if open.Addr().IsValid() {
			port := policyPort(tcp, strconv.Itoa(int(open.Port())))
			spec.WithEgress(netac.NetworkPolicyEgressRule().WithTo(addressOf(open.Addr())).WithPorts(port))
		}
	}
	return netac.NetworkPolicy(isolationName, ns.Name()).WithSpec(spec)
}

// internet is all addresses of one family, but for those that are off limits and the nodes'.
func internet(all string, nodes []string) *netac.NetworkPolicyPeerApplyConfiguration {
	except := slices.Clone(offLimits[all])
	for _, node := range nodes {
		prefix, err := netip.ParsePrefix(node)
		if err != nil {
			continue
		}
		covers := func(outer string) bool { return netip.MustParsePrefix(outer).Contains(prefix.Addr()) }
		if covers(all) && !slices.ContainsFunc(offLimits[all], covers) {
			except = append(except, node)
		}
	}
	return netac.NetworkPolicyPeer().WithIPBlock(netac.IPBlock().WithCIDR(all).WithExcept(except...))
}
