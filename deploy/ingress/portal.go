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
	return append(configs, certificateLoader(controller, ns, TLSSecret, host))
}

func portalName(ns kube.Namespace) string { return kube.OwnPrefix + "portal-" + ns.ID }

// RemovePortal deletes what Portal has put outside the environment's namespace.
func (c *Client) RemovePortal(ctx context.Context, ns kube.Namespace) error {
	secure := store.Object{
		APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Namespace: kube.System.Name(), Name: portalName(ns),
	}
	plain := secure
	plain.Name += plainSuffix
	return apply.AsAdmin(c.conn, ns, "").Prune(ctx, []store.Object{secure, plain}, nil)
}
