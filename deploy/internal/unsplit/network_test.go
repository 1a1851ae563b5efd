package unsplit

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// endpoint is a pod or, with no namespace, an address outside the pod network.
type endpoint struct {
	namespace, ip string
	labels        labels.Set
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && s.Matches(set)
}

func isPeer(peer netv1.NetworkPolicyPeer, policyNamespace string, e endpoint) bool {
	if block := peer.IPBlock; block != nil {
		holds := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(netip.MustParseAddr(e.ip)) }
		return holds(block.CIDR) && !slices.ContainsFunc(block.Except, holds)
	}
	inNamespace := e.namespace == policyNamespace
	if peer.NamespaceSelector != nil {
		inNamespace = e.namespace != "" && selects(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: e.namespace})
	}
	return inNamespace && (peer.PodSelector == nil || selects(peer.PodSelector, e.labels))
}

// allows is one direction of Kubernetes' rule: a pod that no policy selects is
// open, and otherwise some rule of some policy must match.
func allows(policies []netv1.NetworkPolicy, direction netv1.PolicyType, pod, other endpoint, protocol corev1.Protocol, port int) bool {
	isolated := false
	for _, p := range policies {
		if p.Namespace != pod.namespace || !selects(&p.Spec.PodSelector, pod.labels) || !slices.Contains(p.Spec.PolicyTypes, direction) {
			continue
		}
		isolated = true
		rules := p.Spec.Ingress
		if direction == netv1.PolicyTypeEgress {
			rules = nil
			for _, r := range p.Spec.Egress {
				rules = append(rules, netv1.NetworkPolicyIngressRule{From: r.To, Ports: r.Ports})
			}
		}
		for _, r := range rules {
			peerFits := len(r.From) == 0 || slices.ContainsFunc(r.From, func(peer netv1.NetworkPolicyPeer) bool { return isPeer(peer, p.Namespace, other) })
			portFits := len(r.Ports) == 0 || slices.ContainsFunc(r.Ports, func(p netv1.NetworkPolicyPort) bool {
				return *p.Protocol == protocol && p.Port.String() == strconv.Itoa(port)
			})
			if peerFits && portFits {
				return true
			}
		}
	}
	return !isolated
}

func TestNetworkWalls(t *testing.T) {
	a, b := Space{Env: "a", ID: "1"}, Space{Env: "b", ID: "2"}
	k3s, nodes := Ingress{Namespace: "kube-system"}, []string{"192.168.1.5/32", "203.0.113.5/32", "2001:db8::5/128", "198.51.100.0/24"}
	door := netip.MustParseAddrPort("192.168.1.5:8280")
	git := map[string]string{"app": "git"}
	published := Port{Public: 30000, Backends: map[string]Backend{"TCP": {Selector: git, Target: "2222"}}}
	var policies []netv1.NetworkPolicy
	if err := json.Unmarshal(toJSON([]any{networkWalls(a, k3s, door, nodes), networkWalls(b, k3s, door, nodes), published.opening(a, "p")}), &policies); err != nil {
		t.Fatal(err)
	}
	traefikLabels := labels.Set{traefikLabel: "traefik"}
	at := map[string]endpoint{
		"git": {"env-a", "10.42.0.2", git}, "db": {"env-a", "10.42.0.3", nil},
		"neighbour": {"env-b", "10.42.0.4", nil}, "impostor": {"env-b", "10.42.0.5", traefikLabels},
		"traefik": {"kube-system", "10.42.0.6", traefikLabels}, "dns": {"kube-system", "10.42.0.7", labels.Set{"k8s-app": "kube-dns"}},
		"system": {"kube-system", "10.42.0.8", nil}, "public pod": {"default", "198.51.100.9", nil},
		"node": {ip: "192.168.1.5"}, "public node": {ip: "203.0.113.5"}, "v6 node": {ip: "2001:db8::5"}, "router": {ip: "192.168.1.1"},
		"metadata": {ip: "169.254.169.254"}, "v6 metadata": {ip: "fd00:ec2::254"}, "internet": {ip: "192.0.2.80"}, "v6 internet": {ip: "2001:db8:1::80"},
	}
	const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP
	for _, flow := range []struct {
		from, to string
		protocol corev1.Protocol
		port     int
		passes   bool
	}{
		{"git", "db", tcp, 5432, true}, {"traefik", "git", tcp, 3000, true}, {"internet", "git", tcp, 2222, true},
		{"node", "git", tcp, 2222, true}, {"git", "dns", udp, 53, true}, {"git", "dns", tcp, 53, true},
		{"git", "traefik", tcp, 8443, true}, {"git", "internet", tcp, 443, true}, {"git", "v6 internet", udp, 443, true},
		{"git", "node", tcp, 8280, true},

		{"neighbour", "db", tcp, 5432, false}, {"db", "neighbour", tcp, 80, false}, {"impostor", "git", tcp, 3000, false},
		{"git", "impostor", tcp, 8443, false}, {"system", "db", tcp, 5432, false}, {"internet", "git", tcp, 3000, false},
		{"internet", "git", udp, 2222, false}, {"internet", "db", tcp, 2222, false}, {"git", "dns", tcp, 9153, false},
		{"git", "traefik", tcp, 8080, false}, {"git", "system", tcp, 443, false}, {"git", "public pod", tcp, 80, false},
		{"git", "node", tcp, 10250, false}, {"git", "public node", tcp, 6443, false}, {"git", "v6 node", tcp, 22, false},
		{"git", "router", tcp, 8280, false}, {"git", "metadata", tcp, 80, false}, {"git", "v6 metadata", tcp, 80, false},
	} {
		from, to := at[flow.from], at[flow.to]
		got := allows(policies, netv1.PolicyTypeEgress, from, to, flow.protocol, flow.port) && allows(policies, netv1.PolicyTypeIngress, to, from, flow.protocol, flow.port)
		if got != flow.passes {
			t.Errorf("%+v: got %v", flow, got)
		}
	}
}
