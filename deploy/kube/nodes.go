package kube

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/object"
)

var nodeResource = corev1.SchemeGroupVersion.WithResource("nodes")

// K3sArgsAnnotation has the command line of a node of k3s.
const K3sArgsAnnotation = "k3s.io/node-args"

// Node is one machine of a cluster.
type Node struct {
	Name    string `json:"name"`
	Ready   bool   `json:"ready"`
	Version string `json:"version"`
}

// Nodes lists the cluster's.
func (c *Conn) Nodes(ctx context.Context) (nodes []Node, err error) {
	list, err := c.Admin.Core.Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	for _, node := range list.Items {
		nodes = append(nodes, Node{
			Name: node.Name, Ready: IsNodeReady(node), Version: node.Status.NodeInfo.KubeletVersion,
		})
	}
	return nodes, nil
}

// IsNodeReady reports whether a node's kubelet says that it can run pods.
func IsNodeReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// readNode keeps what isolation depends on, and whether the node is ready.
func (s *Summary) readNode(obj *unstructured.Unstructured) {
	conditions := object.MapsIn(object.MapAt(obj.Object, "status")["conditions"])
	s.Ready = slices.ContainsFunc(conditions, func(c map[string]any) bool {
		return c["type"] == string(corev1.NodeReady) && c["status"] == string(corev1.ConditionTrue)
	})
	s.node = &node{
		addresses: addressesOf(obj),
		arch:      obj.GetLabels()[corev1.LabelArchStable],
		settings:  obj.GetAnnotations()[K3sArgsAnnotation],
	}
}

// addressesOf returns a node's own addresses and its pods' ranges.
func addressesOf(node *unstructured.Unstructured) []string {
	ranges, _, _ := unstructured.NestedStringSlice(node.Object, "spec", "podCIDRs")
	for _, entry := range object.MapsIn(object.MapAt(node.Object, "status")["addresses"]) {
		address, _ := entry["address"].(string)
		if ip, err := netip.ParseAddr(address); err == nil {
			ranges = append(ranges, netip.PrefixFrom(ip, ip.BitLen()).String())
		}
	}
	return ranges
}

// NodeAddresses returns the nodes' own addresses and their pods' ranges, as sorted prefixes.
func (c *Conn) NodeAddresses(ctx context.Context) (ranges []string, err error) {
	v, err := c.Watches.View(ctx, nodeResource)
	if err != nil {
		return nil, err
	}
	for _, item := range v.List() {
		if node, ok := item.(*Summary); ok {
			ranges = append(ranges, node.addresses...)
		}
	}
	slices.Sort(ranges)
	return slices.Compact(ranges), nil
}

// LocalNodeAddress returns the address of the node that this machine is, if it is one.
func (c *Conn) LocalNodeAddress(ctx context.Context) (netip.Addr, error) {
	addresses, err := c.NodeAddresses(ctx)
	if err != nil {
		return netip.Addr{}, err
	}
	for _, address := range addresses {
		prefix, err := netip.ParsePrefix(address)
		if err == nil && prefix.IsSingleIP() && c.IsThisMachine(prefix.Addr().String()) {
			return prefix.Addr(), nil
		}
	}
	return netip.Addr{}, nil
}

// Arches lists the kinds of processor that the nodes have.
func (c *Conn) Arches(ctx context.Context) (arches []string, err error) {
	v, err := c.Watches.View(ctx, nodeResource)
	if err != nil {
		return nil, err
	}
	for _, item := range v.List() {
		if node, ok := item.(*Summary); ok {
			arches = append(arches, node.arch)
		}
	}
	slices.Sort(arches)
	return slices.Compact(arches), nil
}
