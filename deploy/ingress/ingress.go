// Package ingress owns the ways into a cluster's apps: Traefik's routes and certificates, published ports,
// a chart's own Ingresses, forwarding to another cluster, and the callback endpoint by which the cluster reaches dodo.
package ingress

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store/util/errs"
)

const (
	// TraefikLabel has the value traefik on Traefik's pods.
	TraefikLabel = "app.kubernetes.io/name"

	traefikController  = "traefik.io/ingress-controller"
	redirectMiddleware = kube.OwnPrefix + "https"
)

// Client manages the ways into one cluster.
type Client struct {
	conn       *kube.Conn
	controller atomic.Pointer[Controller]
	callback   atomic.Pointer[Callback]
	// heldPorts are the node ports that the API server has lately refused.
	heldPorts sync.Map
	requests  kube.Cached[Requests]
	traefiks  kube.Cached[[]corev1.Pod]
}

// New returns a Client that counts on OwnController, and has no callback endpoint.
func New(conn *kube.Conn) *Client { return &Client{conn: conn} }

// Controller is the Traefik that serves a cluster's websites.
type Controller struct {
	Class     string
	Namespace string
	// Foreign means that dodo did not install it.
	Foreign bool
}

// OwnController is the Traefik of dodo's catalogue.
var OwnController = Controller{Class: "dodo", Namespace: kube.System.Name()}

// UseController says which Traefik serves the cluster's websites.
func (c *Client) UseController(controller Controller) { c.controller.Store(&controller) }

// Controller returns the Traefik in use.
func (c *Client) Controller() Controller { return *cmp.Or(c.controller.Load(), &OwnController) }

// FindController looks for a Traefik that the cluster already has.
func (c *Client) FindController(ctx context.Context) (controller Controller, found bool, err error) {
	classes, err := c.conn.Admin.Dynamic.Resource(netv1.SchemeGroupVersion.WithResource("ingressclasses")).
		List(ctx, metav1.ListOptions{})
	if err != nil {
		return controller, false, err
	}
	for _, class := range classes.Items {
		isTraefik := object.StringAt(class.Object, "spec", "controller") == traefikController
		if isTraefik && (!found || class.GetName() != OwnController.Class) {
			found = true
			controller = Controller{
				Class:     class.GetName(),
				Namespace: class.GetAnnotations()["meta.helm.sh/release-namespace"],
				Foreign:   class.GetLabels()[kube.EnvLabel] == "",
			}
		}
	}
	if !found || controller.Namespace != "" {
		return controller, found, nil
	}
	foreignTraefik := metav1.ListOptions{LabelSelector: TraefikLabel + "=traefik,!" + kube.EnvLabel}
	pods, err := c.conn.Admin.Core.Pods("").List(ctx, foreignTraefik)
	if err != nil {
		return controller, false, err
	}
	if len(pods.Items) == 0 {
		const cause = "the IngressClass %s is Traefik's, but no pod has the label %s=traefik"
		return controller, false, errs.Conflict.Errorf(cause, controller.Class, TraefikLabel).
			Hint("start that Traefik, or delete the class so that dodo installs its own")
	}
	controller.Namespace = pods.Items[0].Namespace
	return controller, true, nil
}

// AddRedirect gives someone else's Traefik what dodo's routes need of it.
func (c *Client) AddRedirect(ctx context.Context) error {
	toHTTPS := middlewareSpec{RedirectScheme: &redirectScheme{Scheme: "https", Permanent: true}}
	_, err := apply.Own(c.conn, kube.System, "", middleware(kube.System, redirectMiddleware, toHTTPS)).Apply(ctx, nil)
	if kube.IsUnknownKind(err) {
		return errs.Conflict.Errorf("the cluster's Traefik lacks its custom resources, which dodo needs").
			Hint("install them and turn on its kubernetesCRD provider (%v)", err)
	}
	return err
}
