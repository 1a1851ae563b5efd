package ingress

import (
	"context"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/store"
)

// Portal returns the apply configurations that lead an environment's portal to dodo.
// Its route stands in dodo's own namespace, out of the tenant's sight.
func (c *Client) Portal(ns kube.Namespace, host string) []any {
	cb, controller := c.Callback(), c.Controller()
	if !cb.Addr.IsValid() {
		return nil
	}
	configs := cb.route(portalName(ns), host, cb.keyMiddleware()).configs(controller)
	return append(configs, certificateLoader(controller, ns, TLSSecret, host, TLSSecret))
}

// PrivateNames returns those that lead the private names of some domains to dodo. It tells whoever comes that way, and
// so from outside, to join the private network.
func (c *Client) PrivateNames(ns kube.Namespace, domains []string) []any {
	cb := c.Callback()
	if !cb.Addr.IsValid() || len(domains) == 0 {
		return nil
	}
	r := cb.route(privateNamesName(ns), "*.p."+domains[0], cb.keyMiddleware())
	for _, domain := range domains[1:] {
		r.moreHosts = append(r.moreHosts, "*.p."+domain)
	}
	return r.configs(c.Controller())
}

func privateNamesName(ns kube.Namespace) string { return kube.OwnPrefix + "private-" + ns.ID }

func portalName(ns kube.Namespace) string { return kube.OwnPrefix + "portal-" + ns.ID }

// RemoveOutside deletes an environment's routes that stand outside its namespace, all of which lead to dodo.
func (c *Client) RemoveOutside(ctx context.Context, ns kube.Namespace) error {
	var routes []store.Object
	for _, name := range []string{portalName(ns), privateNamesName(ns), challengeName(ns)} {
		for _, suffix := range []string{"", plainSuffix} {
			routes = append(routes, store.Object{
				APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Namespace: kube.System.Name(), Name: name + suffix,
			})
		}
	}
	return apply.AsAdmin(c.conn, ns, "").Prune(ctx, routes, nil)
}
