package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/object"
	"dodo/store"
)

// UseNetwork says what the cluster's network is like.
func (c *Conn) UseNetwork(network store.Network) { c.network.Store(&network) }

// Network returns what was last found out about it.
func (c *Conn) Network() store.Network { return *cmp.Or(c.network.Load(), &store.Network{}) }

// Resolvers returns the addresses at which pods ask for names. A resolver on the node, such as NodeLocal DNSCache,
// answers at that of the cluster's DNS Service, or at one that the kubelets give pods. If a kubelet does not tell, all
// that were known are kept.
func (c *Conn) Resolvers(ctx context.Context, known []netip.Addr) ([]netip.Addr, error) {
	service, err := c.Admin.Core.Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	spelled := service.Spec.ClusterIPs
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	var resolvers []netip.Addr
	for _, node := range nodes {
		given, told := c.kubeletResolvers(ctx, node)
		if !told {
			resolvers = slices.Clone(known)
		}
		spelled = append(spelled, given...)
	}
	return addAddresses(resolvers, spelled), nil
}

func (c *Conn) kubeletResolvers(ctx context.Context, node Node) (resolvers []string, told bool) {
	if !node.Ready {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, bestEffortTimeout)
	defer cancel()
	data, err := c.Admin.Core.RESTClient().Get().Resource("nodes").Name(node.Name).SubResource("proxy").
		Suffix("configz").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return nil, false
	}
	var answer struct{ KubeletConfig struct{ ClusterDNS []string } }
	err = json.Unmarshal(data, &answer)
	return answer.KubeletConfig.ClusterDNS, err == nil
}

// APIServers returns the public addresses at which pods would reach the API server.
func (c *Conn) APIServers(ctx context.Context) (servers []netip.Addr, err error) {
	endpoints, err := c.APIEndpoints(ctx)
	for _, endpoint := range endpoints {
		if isPublic(endpoint.Addr()) {
			servers = append(servers, endpoint.Addr())
		}
	}
	return slices.Compact(servers), err
}

// APIEndpoints returns all that are behind the Service kubernetes, in order.
func (c *Conn) APIEndpoints(ctx context.Context) (endpoints []netip.AddrPort, err error) {
	list, err := c.Admin.Dynamic.Resource(discoveryv1.SchemeGroupVersion.WithResource("endpointslices")).
		Namespace(metav1.NamespaceDefault).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=kubernetes"})
	if err != nil {
		return nil, err
	}
	typed, err := object.As[discoveryv1.EndpointSliceList](list.UnstructuredContent())
	if err != nil {
		return nil, err
	}
	for _, slice := range typed.Items {
		var spelled []string
		for _, endpoint := range slice.Endpoints {
			spelled = append(spelled, endpoint.Addresses...)
		}
		for _, port := range slice.Ports {
			for _, ip := range addAddresses(nil, spelled) {
				endpoints = append(endpoints, netip.AddrPortFrom(ip, uint16(*cmp.Or(port.Port, new(int32(443))))))
			}
		}
	}
	slices.SortFunc(endpoints, netip.AddrPort.Compare)
	return endpoints, nil
}

func isPublic(ip netip.Addr) bool { return ip.IsGlobalUnicast() && !ip.IsPrivate() }

// addAddresses returns a sorted set. It leaves out what is no address, such as a headless Service's None.
func addAddresses(set []netip.Addr, spelled []string) []netip.Addr {
	for _, one := range spelled {
		if ip, err := netip.ParseAddr(one); err == nil {
			set = append(set, ip)
		}
	}
	slices.SortFunc(set, netip.Addr.Compare)
	return slices.Compact(set)
}

// LocalPublicAddresses returns this machine's public addresses, if it is a node. Kubernetes need not know them all.
func (c *Conn) LocalPublicAddresses(ctx context.Context) (public []netip.Addr, err error) {
	node, err := c.LocalNodeAddress(ctx)
	if err != nil || !node.IsValid() {
		return nil, err
	}
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		prefix, _ := netip.ParsePrefix(addr.String()) // any other kind of address is not global
		if ip := prefix.Addr(); isPublic(ip) {
			public = append(public, ip)
		}
	}
	slices.SortFunc(public, netip.Addr.Compare)
	return public, nil
}
