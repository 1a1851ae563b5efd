package ingress

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/errs"
)

// Routes are the ways from outside to an app.
type Routes struct {
	Websites []Website
	Ports    []Port
}

// ErrPortHeld means that the API server refuses a node port. After a request that
// was cut off, it can hold one for no Service at all. TakenPorts now includes it.
var ErrPortHeld error = errs.Conflict.Errorf("the cluster holds the port")

// portHold outlasts the API server's own repair of such a port.
const portHold = 15 * time.Minute

// Publish makes an app's routes the given ones, and returns their objects.
// before is what the last Publish returned.
func (c *Client) Publish(
	ctx context.Context, ns kube.Namespace, app string, routes Routes, before []store.Object,
) ([]store.Object, error) {
	known, err := c.withStrays(ctx, ns, app, before)
	if err != nil {
		return nil, err
	}
	objects, err := c.Routes(ns, app, routes).Apply(ctx, known)
	if err == nil {
		return objects, nil
	}
	for _, port := range routes.Ports {
		// The API server says this in words only.
		if strings.Contains(err.Error(), fmt.Sprintf(" %d: provided port is already allocated", port.Public)) {
			c.heldPorts.Store(port.Public, true)
			time.AfterFunc(portHold, func() { c.heldPorts.Delete(port.Public) })
			return nil, fmt.Errorf("%w: %w", ErrPortHeld, err)
		}
	}
	return objects, err
}

// Routes are the objects that lead to an app.
func (c *Client) Routes(ns kube.Namespace, app string, r Routes) apply.Set {
	var configs []any
	for _, site := range r.Websites {
		configs = append(configs, site.configs(c.Controller(), c.Callback(), ns, app)...)
	}
	for _, port := range r.Ports {
		name := ns.OwnName(app, fmt.Sprint(port.Public))
		configs = append(configs, port.service(ns, name, c.portType()), port.NetworkPolicy(ns, name))
	}
	return apply.Own(c.conn, ns, app, configs...)
}

// withStrays adds the routes that a crash kept from being recorded.
func (c *Client) withStrays(
	ctx context.Context, ns kube.Namespace, app string, known []store.Object,
) ([]store.Object, error) {
	known = slices.Clone(known)
	for _, resource := range []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("services"),
		netv1.SchemeGroupVersion.WithResource("ingresses"),
		netv1.SchemeGroupVersion.WithResource("networkpolicies"),
	} {
		view, err := c.conn.Watches.View(ctx, resource)
		if err != nil {
			return nil, err
		}
		apiVersion := resource.GroupVersion().String()
		for _, s := range view.OwnedBy(ns, app) {
			o := store.Object{APIVersion: apiVersion, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
			if strings.HasPrefix(s.Name, kube.OwnPrefix) && object.Find(known, o) < 0 {
				known = append(known, o)
			}
		}
	}
	return known, nil
}

// WithdrawAll deletes all that leads into an environment's namespace: its Ingresses, and its published ports.
func (c *Client) WithdrawAll(ctx context.Context, ns kube.Namespace) error {
	if err := c.Withdraw(ctx, ns, func(string) bool { return true }); err != nil {
		return err
	}
	services, err := c.conn.Admin.Core.Services(ns.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var published []store.Object
	for _, service := range services.Items {
		if strings.HasPrefix(service.Name, kube.OwnPrefix) && service.Spec.Type != corev1.ServiceTypeClusterIP {
			published = append(published,
				store.Object{APIVersion: "v1", Kind: "Service", Namespace: ns.Name(), Name: service.Name})
		}
	}
	return errors.Join(apply.AsAdmin(c.conn, ns, "").Prune(ctx, published, nil), c.RemoveOutside(ctx, ns))
}

// Withdraw deletes every Ingress of a namespace that has one of some hosts, whoever has made it. A tenant's pod may
// have, while the name was the tenant's.
func (c *Client) Withdraw(ctx context.Context, ns kube.Namespace, isGone func(host string) bool) error {
	ingresses := c.conn.Admin.Dynamic.Resource(netv1.SchemeGroupVersion.WithResource("ingresses")).Namespace(ns.Name())
	list, err := ingresses.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, ingress := range list.Items {
		hasOne := func(rule map[string]any) bool { return isGone(object.StringAt(rule, "host")) }
		if !slices.ContainsFunc(object.MapsIn(object.MapAt(ingress.Object, "spec")["rules"]), hasOne) {
			continue
		}
		// A finalizer would keep it, and Traefik would go on serving it.
		unheld := []byte(`{"metadata":{"finalizers":null}}`)
		_, err := ingresses.Patch(ctx, ingress.GetName(), types.MergePatchType, unheld, metav1.PatchOptions{})
		if err == nil {
			err = ingresses.Delete(ctx, ingress.GetName(), metav1.DeleteOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
