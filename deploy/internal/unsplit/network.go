package unsplit

import (
	"context"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	netac "k8s.io/client-go/applyconfigurations/networking/v1"
)

var nodeResource = corev1.SchemeGroupVersion.WithResource("nodes")

// offLimits is all that is not the internet: it holds the pods, Services and
// nodes of a usual cluster, the operator's own network, and cloud metadata.
var offLimits = map[string][]string{
	"0.0.0.0/0": {"10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"},
	"::/0":      {"::1/128", "fc00::/7", "fe80::/10"},
}

// addressesOf returns a node's own addresses and its pods' ranges.
func addressesOf(node *unstructured.Unstructured) []string {
	ranges, _, _ := unstructured.NestedStringSlice(node.Object, "spec", "podCIDRs")
	for _, entry := range mapsIn(mapAt(node.Object, "status")["addresses"]) {
		address, _ := entry["address"].(string)
		if ip, err := netip.ParseAddr(address); err == nil {
			ranges = append(ranges, netip.PrefixFrom(ip, ip.BitLen()).String())
		}
	}
	return ranges
}

func (c *Cluster) nodeAddresses(ctx context.Context) (ranges []string, err error) {
	v, err := c.watches.view(ctx, nodeResource)
	if err != nil {
		return nil, err
	}
	for _, item := range v.List() {
		if node, ok := item.(*seen); ok {
			ranges = append(ranges, node.addresses...)
		}
	}
	slices.Sort(ranges)
	return slices.Compact(ranges), nil
}

func podsIn(namespace string, labels map[string]string) *netac.NetworkPolicyPeerApplyConfiguration {
	return netac.NetworkPolicyPeer().
		WithNamespaceSelector(metaac.LabelSelector().WithMatchLabels(map[string]string{corev1.LabelMetadataName: namespace})).
		WithPodSelector(metaac.LabelSelector().WithMatchLabels(labels))
}

func policyPort(protocol corev1.Protocol, port string) *netac.NetworkPolicyPortApplyConfiguration {
	return netac.NetworkPolicyPort().WithProtocol(protocol).WithPort(intstr.Parse(port))
}

// networkWalls admits the space itself and the ingress. It lets pods reach one
// another, the cluster's DNS, the ingress's websites, dodo's issuer and the internet.
func networkWalls(space Space, ingress Ingress, door netip.AddrPort, nodes []string) *netac.NetworkPolicyApplyConfiguration {
	own := netac.NetworkPolicyPeer().WithPodSelector(metaac.LabelSelector())
	traefik := podsIn(ingress.Namespace, map[string]string{traefikLabel: "traefik"})
	internet := netac.NetworkPolicyEgressRule()
	for _, all := range []string{"0.0.0.0/0", "::/0"} {
		except := slices.Clone(offLimits[all])
		for _, node := range nodes {
			prefix, err := netip.ParsePrefix(node)
			covers := func(outer string) bool { return netip.MustParsePrefix(outer).Contains(prefix.Addr()) }
			if err == nil && covers(all) && !slices.ContainsFunc(offLimits[all], covers) {
				except = append(except, node)
			}
		}
		internet.WithTo(netac.NetworkPolicyPeer().WithIPBlock(netac.IPBlock().WithCIDR(all).WithExcept(except...)))
	}
	policy := netac.NetworkPolicy(wallsName, space.Namespace()).WithSpec(netac.NetworkPolicySpec().
		WithPodSelector(metaac.LabelSelector()).
		WithPolicyTypes(netv1.PolicyTypeIngress, netv1.PolicyTypeEgress).
		WithIngress(netac.NetworkPolicyIngressRule().WithFrom(own, traefik)).
		WithEgress(
			netac.NetworkPolicyEgressRule().WithTo(own),
			netac.NetworkPolicyEgressRule().WithTo(podsIn("kube-system", map[string]string{"k8s-app": "kube-dns"})).
				WithPorts(policyPort(corev1.ProtocolUDP, "53"), policyPort(corev1.ProtocolTCP, "53")),
			// These are Traefik's web and websecure, in dodo's chart and in its makers'.
			netac.NetworkPolicyEgressRule().WithTo(traefik).WithPorts(policyPort(corev1.ProtocolTCP, "8000"), policyPort(corev1.ProtocolTCP, "8443")),
			internet,
		))
	if ip := door.Addr(); ip.IsValid() {
		policy.Spec.WithEgress(netac.NetworkPolicyEgressRule().WithPorts(policyPort(corev1.ProtocolTCP, strconv.Itoa(int(door.Port())))).
			WithTo(netac.NetworkPolicyPeer().WithIPBlock(netac.IPBlock().WithCIDR(netip.PrefixFrom(ip, ip.BitLen()).String()))))
	}
	return policy
}

// opening admits anybody to a published port.
func (p Port) opening(space Space, name string) *netac.NetworkPolicyApplyConfiguration {
	rule := netac.NetworkPolicyIngressRule()
	for _, protocol := range p.protocols() {
		rule.WithPorts(policyPort(protocol, p.Backends[string(protocol)].Target))
	}
	return netac.NetworkPolicy(name, space.Namespace()).WithSpec(netac.NetworkPolicySpec().
		WithPodSelector(metaac.LabelSelector().WithMatchLabels(p.selector())).
		WithPolicyTypes(netv1.PolicyTypeIngress).WithIngress(rule))
}
