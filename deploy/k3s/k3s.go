// Package k3s knows how k3s differs from other clusters: its network policy, its load balancer, and the settings of
// its Traefik.
package k3s

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"dodo/deploy/kube"
)

// ServiceLB's pods have these labels, which name the Service that they forward to.
const (
	ServiceNameLabel      = "svccontroller.k3s.cattle.io/svcname"
	ServiceNamespaceLabel = "svccontroller.k3s.cattle.io/svcnamespace"
)

// Client asks one cluster, which need not be k3s.
type Client struct{ conn *kube.Conn }

// New returns a Client.
func New(conn *kube.Conn) *Client { return &Client{conn: conn} }

// HasLatePolicy reports whether k3s's own controller enforces network policy. It takes up a pod only once that runs.
func (c *Client) HasLatePolicy(ctx context.Context) (bool, error) {
	nodes, err := c.conn.Admin.Core.Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return false, err
	}
	return runsPolicyController(nodes.Items), nil
}

func runsPolicyController(nodes []corev1.Node) bool {
	isK3s := false
	for _, node := range nodes {
		var args []string
		if err := json.Unmarshal([]byte(node.Annotations[kube.K3sArgsAnnotation]), &args); err != nil {
			continue // it is no node of k3s
		}
		isK3s = true
		if isSet(args, "--disable-network-policy") {
			return false
		}
	}
	return isK3s
}

// isSet reads a switch as k3s records it, with any value as the next word.
func isSet(args []string, flag string) bool {
	i := slices.Index(args, flag)
	return i >= 0 && (i+1 == len(args) || !strings.EqualFold(args[i+1], "false"))
}

// Balancers says which load balancers a cluster runs.
type Balancers struct{ ServiceLB, MetalLB bool }

// Balancers looks for them.
func (c *Client) Balancers(ctx context.Context) (found Balancers, err error) {
	pools := schema.GroupVersionResource{Group: "metallb.io", Version: "v1beta1", Resource: "ipaddresspools"}
	list, err := c.conn.Admin.Dynamic.Resource(pools).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil && !apierrors.IsNotFound(err) {
		return found, err
	}
	found.MetalLB = err == nil && len(list.Items) > 0
	forwarders, err := c.conn.Admin.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("daemonsets")).
		List(ctx, metav1.ListOptions{LabelSelector: ServiceNameLabel, Limit: 1})
	if err != nil {
		return found, err
	}
	found.ServiceLB = len(forwarders.Items) > 0
	if found.ServiceLB || found.MetalLB {
		return found, nil
	}
	found.ServiceLB, err = c.hasIdleServiceLB(ctx)
	return found, err
}

// hasIdleServiceLB goes by its account. That outlasts it, so no other load balancer may have given out an address.
func (c *Client) hasIdleServiceLB(ctx context.Context) (bool, error) {
	_, err := c.conn.Admin.Core.ServiceAccounts(metav1.NamespaceSystem).Get(ctx, "svclb", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	services, err := c.conn.Admin.Core.Services("").List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return false, err
	}
	hasAddress := func(s corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) > 0 }
	return !slices.ContainsFunc(services.Items, hasAddress), nil
}
