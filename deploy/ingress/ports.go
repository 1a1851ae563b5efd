package ingress

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	netac "k8s.io/client-go/applyconfigurations/networking/v1"

	"dodo/deploy/kube"
	"dodo/store"
)

// Port sends what comes to a port of the cluster to a backend, by protocol: TCP, UDP or both.
type Port struct {
	Public   int
	Backends map[string]Backend
}

func (p Port) protocols() (list []corev1.Protocol) {
	for _, protocol := range []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP} {
		if _, ok := p.Backends[string(protocol)]; ok {
			list = append(list, protocol)
		}
	}
	return list
}

func (p Port) selector() map[string]string { return p.Backends[string(p.protocols()[0])].Selector }

func (p Port) target(protocol corev1.Protocol) intstr.IntOrString {
	return intstr.Parse(p.Backends[string(protocol)].Target)
}

// sharedAddress has MetalLB give all published ports one address.
var sharedAddress = map[string]string{"metallb.io/allow-shared-ip": "dodo"}

// service answers on the same port of every node and of a load balancer, so it
// works with one or without, and needs nothing of Traefik.
func (p Port) service(ns kube.Namespace, name string, kind corev1.ServiceType) *coreac.ServiceApplyConfiguration {
	spec := coreac.ServiceSpec().WithType(kind).WithSelector(p.selector())
	for _, protocol := range p.protocols() {
		spec.WithPorts(coreac.ServicePort().WithName(strings.ToLower(string(protocol))).WithProtocol(protocol).
			WithPort(int32(p.Public)).WithNodePort(int32(p.Public)).WithTargetPort(p.target(protocol)))
	}
	return coreac.Service(name, ns.Name()).WithAnnotations(sharedAddress).WithSpec(spec)
}

// NetworkPolicy admits anybody to the port, past the namespace's isolation.
func (p Port) NetworkPolicy(ns kube.Namespace, name string) *netac.NetworkPolicyApplyConfiguration {
	rule := netac.NetworkPolicyIngressRule()
	for _, protocol := range p.protocols() {
		rule.WithPorts(netac.NetworkPolicyPort().WithProtocol(protocol).WithPort(p.target(protocol)))
	}
	return netac.NetworkPolicy(name, ns.Name()).WithSpec(netac.NetworkPolicySpec().
		WithPodSelector(metaac.LabelSelector().WithMatchLabels(p.selector())).
		WithPolicyTypes(netv1.PolicyTypeIngress).WithIngress(rule))
}

func (c *Client) portType() corev1.ServiceType {
	if c.conn.Network().NodePortsOnly {
		return corev1.ServiceTypeNodePort
	}
	return corev1.ServiceTypeLoadBalancer
}

// MarkOutdated returns an app's recorded routes, with a published port counted as drifted if it no longer suits the
// cluster's load balancer.
func (c *Client) MarkOutdated(ctx context.Context, routes []store.Object) ([]store.Object, error) {
	routes = slices.Clone(routes)
	for i, route := range routes {
		if route.Kind != "Service" {
			continue
		}
		live, err := c.conn.Watches.Lookup(ctx, route)
		if err != nil {
			return nil, err
		}
		isPublished := live != nil && live.ServiceType != string(corev1.ServiceTypeClusterIP)
		if isPublished && live.ServiceType != string(c.portType()) {
			routes[i].Hash = ""
		}
	}
	return routes, nil
}

// TakenPorts returns the node ports of all Services but the app's own.
func (c *Client) TakenPorts(ctx context.Context, ns kube.Namespace, app string) (map[int]bool, error) {
	services, err := c.conn.Admin.Core.Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	taken := map[int]bool{}
	for port := range c.heldPorts.Range {
		taken[port.(int)] = true
	}
	for _, svc := range services.Items {
		if svc.Namespace != ns.Name() || svc.Labels[kube.AppLabel] != app {
			taken[int(svc.Spec.HealthCheckNodePort)] = true
			for _, port := range svc.Spec.Ports {
				taken[int(port.NodePort)] = true
			}
		}
	}
	return taken, nil
}
