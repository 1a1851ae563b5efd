package k3s

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Traefik sees a visitor's own address only if its Service has the traffic policy Local. Even then, what ServiceLB's
// pod forwards comes from that pod.

// sharesAddress reports whether MetalLB is to put other Services on the same address. It refuses to for a Local one.
func sharesAddress(service corev1.Service) bool {
	for key := range service.Annotations {
		if strings.HasSuffix(key, "/allow-shared-ip") {
			return true
		}
	}
	return false
}

// Detours are the nodes at which visitors reach Traefik only through ServiceLB's pod.
type Detours struct {
	WithoutTraefik []string
	// BehindNAT have an external address that is not their own. That can be told only of dodo's machine.
	BehindNAT []string
}

// Detours looks for them, for the Traefik in a namespace.
func (c *Client) Detours(ctx context.Context, namespace string) (Detours, error) {
	nodes, err := c.conn.Admin.Core.Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return Detours{}, err
	}
	pods, err := c.conn.Admin.Core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: nameLabel + "=traefik"})
	if err != nil {
		return Detours{}, err
	}
	return detoursOf(nodes.Items, pods.Items, c.conn.IsThisMachine), nil
}

func detoursOf(nodes []corev1.Node, traefiks []corev1.Pod, isOwn func(ip string) bool) (d Detours) {
	for _, node := range nodes {
		isOnNode := func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name }
		if !slices.ContainsFunc(traefiks, isOnNode) {
			d.WithoutTraefik = append(d.WithoutTraefik, node.Name)
		}
		addresses := node.Status.Addresses
		isHere := slices.ContainsFunc(addresses, func(a corev1.NodeAddress) bool { return isOwn(a.Address) })
		isForwarded := slices.ContainsFunc(addresses, func(a corev1.NodeAddress) bool {
			return a.Type == corev1.NodeExternalIP && !isOwn(a.Address)
		})
		if isHere && isForwarded {
			d.BehindNAT = append(d.BehindNAT, node.Name)
		}
	}
	return d
}
