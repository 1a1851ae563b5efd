package tenancy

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

	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/object"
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
		byName := labels.Set{corev1.LabelMetadataName: e.namespace}
		inNamespace = e.namespace != "" && selects(peer.NamespaceSelector, byName)
	}
	return inNamespace && (peer.PodSelector == nil || selects(peer.PodSelector, e.labels))
}

// allows is one direction of Kubernetes' rule: a pod that no policy selects is
// open, and otherwise some rule of some policy must match.
func allows(policies []netv1.NetworkPolicy, direction netv1.PolicyType, pod, other endpoint, f flow) bool {
	isolated := false
	for _, p := range policies {
		selected := p.Namespace == pod.namespace && selects(&p.Spec.PodSelector, pod.labels)
		if !selected || !slices.Contains(p.Spec.PolicyTypes, direction) {
			continue
		}
		isolated = true
		peerFits := func(peer netv1.NetworkPolicyPeer) bool { return isPeer(peer, p.Namespace, other) }
		for _, r := range rulesOf(p, direction) {
			if noneOrAny(r.From, peerFits) && noneOrAny(r.Ports, f.uses) {
				return true
			}
		}
	}
	return !isolated
}

func noneOrAny[T any](list []T, fits func(T) bool) bool {
	return len(list) == 0 || slices.ContainsFunc(list, fits)
}

func rulesOf(p netv1.NetworkPolicy, direction netv1.PolicyType) (rules []netv1.NetworkPolicyIngressRule) {
	if direction == netv1.PolicyTypeIngress {
		return p.Spec.Ingress
	}
	for _, r := range p.Spec.Egress {
		rules = append(rules, netv1.NetworkPolicyIngressRule{From: r.To, Ports: r.Ports})
	}
	return rules
}

type flow struct {
	from, to string
	protocol corev1.Protocol
	port     int
	passes   bool
}

func (f flow) uses(p netv1.NetworkPolicyPort) bool {
	return *p.Protocol == f.protocol && p.Port.String() == strconv.Itoa(f.port)
}

func TestNetworkPolicy(t *testing.T) {
	a, b := kube.Namespace{Env: "a", ID: "1"}, kube.Namespace{Env: "b", ID: "2"}
	s := surroundings{
		controller: ingress.Controller{Namespace: "kube-system", Foreign: true},
		nodes:      []string{"192.168.1.5/32", "203.0.113.5/32", "2001:db8::5/128", "198.51.100.0/24"},
		callback:   netip.MustParseAddrPort("192.168.1.5:8280"),
		resolvers:  []netip.Addr{netip.MustParseAddr("169.254.20.10")},
	}
	git := map[string]string{"app": "git"}
	published := ingress.Port{
		Public:   30000,
		Backends: map[string]ingress.Backend{"TCP": {Selector: git, Target: "2222"}},
	}
	configs := []any{networkPolicy(a, s), networkPolicy(b, s), published.NetworkPolicy(a, "p")}
	var policies []netv1.NetworkPolicy
	if err := json.Unmarshal(object.JSON(configs), &policies); err != nil {
		t.Fatal(err)
	}
	traefikLabels := labels.Set{ingress.TraefikLabel: "traefik"}
	at := map[string]endpoint{
		"git": {"env-a", "10.42.0.2", git}, "db": {"env-a", "10.42.0.3", nil},
		"neighbour": {"env-b", "10.42.0.4", nil}, "impostor": {"env-b", "10.42.0.5", traefikLabels},
		"traefik": {"kube-system", "10.42.0.6", traefikLabels},
		"dns":     {"kube-system", "10.42.0.7", labels.Set{"k8s-app": "kube-dns"}},
		"system":  {"kube-system", "10.42.0.8", nil}, "public pod": {"default", "198.51.100.9", nil},
		"node": {ip: "192.168.1.5"}, "public node": {ip: "203.0.113.5"},
		"v6 node": {ip: "2001:db8::5"}, "router": {ip: "192.168.1.1"},
		"metadata": {ip: "169.254.169.254"}, "v6 metadata": {ip: "fd00:ec2::254"},
		"node's resolver": {ip: "169.254.20.10"},
		"internet":        {ip: "192.0.2.80"}, "v6 internet": {ip: "2001:db8:1::80"},
	}
	const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP
	for _, f := range []flow{
		{"git", "db", tcp, 5432, true},
		{"traefik", "git", tcp, 3000, true},
		{"internet", "git", tcp, 2222, true},
		{"node", "git", tcp, 2222, true},
		{"git", "dns", udp, 53, true},
		{"git", "dns", tcp, 53, true},
		{"git", "node's resolver", udp, 53, true},
		{"git", "traefik", tcp, 8443, true},
		{"git", "internet", tcp, 443, true},
		{"git", "v6 internet", udp, 443, true},
		{"git", "node", tcp, 8280, true},

		{"neighbour", "db", tcp, 5432, false},
		{"db", "neighbour", tcp, 80, false},
		{"impostor", "git", tcp, 3000, false},
		{"git", "impostor", tcp, 8443, false},
		{"system", "db", tcp, 5432, false},
		{"internet", "git", tcp, 3000, false},
		{"internet", "git", udp, 2222, false},
		{"internet", "db", tcp, 2222, false},
		{"git", "dns", tcp, 9153, false},
		{"git", "node's resolver", tcp, 8080, false},
		{"git", "router", udp, 53, false},
		{"git", "traefik", tcp, 8080, false},
		{"git", "system", tcp, 443, false},
		{"git", "public pod", tcp, 80, false},
		{"git", "node", tcp, 10250, false},
		{"git", "public node", tcp, 6443, false},
		{"git", "v6 node", tcp, 22, false},
		{"git", "router", tcp, 8280, false},
		{"git", "metadata", tcp, 80, false},
		{"git", "v6 metadata", tcp, 80, false},
	} {
		from, to := at[f.from], at[f.to]
		got := allows(policies, netv1.PolicyTypeEgress, from, to, f) &&
			allows(policies, netv1.PolicyTypeIngress, to, from, f)
		if got != f.passes {
			t.Errorf("%+v: got %v", f, got)
		}
	}
}
