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

// networkPolicy admits the namespace itself and Traefik. It lets pods reach one
// another, the cluster's DNS, Traefik's websites, dodo's issuer and the internet.
func networkPolicy(
	ns kube.Namespace, controller ingress.Controller, callback netip.AddrPort, nodes []string,
) *netac.NetworkPolicyApplyConfiguration {
	const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP
	own := netac.NetworkPolicyPeer().WithPodSelector(metaac.LabelSelector())
	traefik := podsIn(controller.Namespace, map[string]string{ingress.TraefikLabel: "traefik"})
	dns := podsIn("kube-system", map[string]string{"k8s-app": "kube-dns"})
	spec := netac.NetworkPolicySpec().
		WithPodSelector(metaac.LabelSelector()).
		WithPolicyTypes(netv1.PolicyTypeIngress, netv1.PolicyTypeEgress).
		WithIngress(netac.NetworkPolicyIngressRule().WithFrom(own, traefik)).
		WithEgress(
			netac.NetworkPolicyEgressRule().WithTo(own),
			netac.NetworkPolicyEgressRule().WithTo(dns).WithPorts(policyPort(udp, "53"), policyPort(tcp, "53")),
			// These are Traefik's web and websecure, in dodo's chart and in its makers'.
			netac.NetworkPolicyEgressRule().WithTo(traefik).WithPorts(policyPort(tcp, "8000"), policyPort(tcp, "8443")),
			netac.NetworkPolicyEgressRule().WithTo(internet("0.0.0.0/0", nodes), internet("::/0", nodes)),
		)
	if ip := callback.Addr(); ip.IsValid() {
		alone := netip.PrefixFrom(ip, ip.BitLen())
		dodo := netac.NetworkPolicyPeer().WithIPBlock(netac.IPBlock().WithCIDR(alone.String()))
		port := policyPort(tcp, strconv.Itoa(int(callback.Port())))
		spec.WithEgress(netac.NetworkPolicyEgressRule().WithTo(dodo).WithPorts(port))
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
