// Package tenancy keeps environments apart. It owns their namespaces, what isolates each (rights, quota, network
// policy and the admission policy), and the checks that find a chart's breach of these before anything is committed.
package tenancy

import (
	"context"
	"strings"

	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/apply"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/store"
)

// isolationName is that of a namespace's ResourceQuota, LimitRange and NetworkPolicy.
const isolationName = kube.OwnPrefix + "walls"

// Client manages the environments' namespaces in one cluster.
type Client struct {
	conn    *kube.Conn
	ingress *ingress.Client
}

// New returns a Client.
func New(conn *kube.Conn, routes *ingress.Client) *Client {
	return &Client{conn: conn, ingress: routes}
}

// Policy says what an environment may have.
type Policy struct {
	Domains []string
	Portal  string
	// ForeignHosts lie within Domains, and belong to other environments.
	ForeignHosts []string
	// ProvedHosts lie outside them, and belong to this one.
	ProvedHosts     []string
	Quota           store.Quota
	Allowed         store.Allowances
	HasPrivateSites bool
}

// Isolation returns the objects that make a namespace and keep it apart from the others.
func (c *Client) Isolation(ctx context.Context, ns kube.Namespace, p Policy) (apply.Set, error) {
	quota, err := QuotaOf(p.Quota)
	if err != nil {
		return apply.Set{}, err
	}
	nodes, err := c.conn.NodeAddresses(ctx)
	if err != nil {
		return apply.Set{}, err
	}
	controller, around := c.ingress.Controller(), c.surroundings(nodes)
	if p.Allowed.ReadAPI {
		around.api, err = c.conn.APIEndpoints(ctx)
		if err != nil {
			return apply.Set{}, err
		}
	}
	configs := append(c.ingress.Portal(ns, p.Portal),
		p.namespace(ns, controller),
		installerBinding(ns),
		resourceQuota(ns, quota),
		limitRange(ns),
		networkPolicy(ns, around),
	)
	if p.HasPrivateSites {
		configs = append(configs, c.ingress.PrivateNames(ns, p.Domains)...)
	}
	return apply.Own(c.conn, ns, "", append(configs, operatorRights(ns, p.Allowed.Groups)...)...), nil
}

// namespace carries the policy in annotations, where the admission policy reads it.
func (p Policy) namespace(ns kube.Namespace, controller ingress.Controller) *coreac.NamespaceApplyConfiguration {
	namespace := coreac.Namespace(ns.Name()).
		WithLabels(map[string]string{kube.IDLabel: ns.ID, podSecurityLabel: "baseline"}).
		WithAnnotations(map[string]string{
			"dodo/domains":       strings.Join(p.Domains, ","),
			"dodo/foreign-hosts": strings.Join(p.ForeignHosts, ","),
			"dodo/ingress-class": controller.Class,
		})
	if p.Allowed.ReadAPI {
		namespace.WithLabels(map[string]string{"dodo/api": "read"})
	}
	if len(p.ProvedHosts) > 0 {
		namespace.WithAnnotations(map[string]string{"dodo/proved-hosts": strings.Join(p.ProvedHosts, ",")})
	}
	return namespace
}
