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

func portalName(ns kube.Namespace) string { return kube.OwnPrefix + "portal-" + ns.ID }

// RemoveOutside deletes an environment's routes that stand outside its namespace: those of the portal, and of a CA.
func (c *Client) RemoveOutside(ctx context.Context, ns kube.Namespace) error {
	var routes []store.Object
	for _, name := range []string{portalName(ns), challengeName(ns)} {
		for _, suffix := range []string{"", plainSuffix} {
			routes = append(routes, store.Object{
				APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Namespace: kube.System.Name(), Name: name + suffix,
			})
		}
	}
	return apply.AsAdmin(c.conn, ns, "").Prune(ctx, routes, nil)
}
