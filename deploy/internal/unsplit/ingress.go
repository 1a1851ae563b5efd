package unsplit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	traefikController  = "traefik.io/ingress-controller"
	traefikLabel       = "app.kubernetes.io/name"
	redirectMiddleware = ownPrefix + "https"
)

// Ingress is the Traefik that serves a cluster's websites.
type Ingress struct {
	Class     string
	Namespace string
	// Foreign means that dodo did not install it.
	Foreign bool
}

// OwnIngress is the Traefik of dodo's catalogue.
var OwnIngress = Ingress{Class: "dodo", Namespace: System.Namespace()}

// UseIngress says which Traefik serves the cluster's websites.
func (c *Cluster) UseIngress(ingress Ingress) { c.traefik.Store(&ingress) }

func (c *Cluster) ingress() Ingress { return *cmp.Or(c.traefik.Load(), &OwnIngress) }

// FindIngress looks for a Traefik that the cluster already has.
func (c *Cluster) FindIngress(ctx context.Context) (ingress Ingress, found bool, err error) {
	classes, err := c.admin.dynamic.Resource(netv1.SchemeGroupVersion.WithResource("ingressclasses")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return ingress, false, err
	}
	for _, class := range classes.Items {
		controller, _, _ := unstructured.NestedString(class.Object, "spec", "controller")
		if controller == traefikController && (!found || class.GetName() != OwnIngress.Class) {
			ingress, found = Ingress{Class: class.GetName(), Foreign: class.GetLabels()[envLabel] == ""}, true
			ingress.Namespace = class.GetAnnotations()["meta.helm.sh/release-namespace"]
		}
	}
	if !found || ingress.Namespace != "" {
		return ingress, found, nil
	}
	pods, err := c.admin.core.Pods("").List(ctx, metav1.ListOptions{LabelSelector: traefikLabel + "=traefik,!" + envLabel})
	if err != nil {
		return ingress, false, err
	}
	if len(pods.Items) == 0 {
		return ingress, false, fmt.Errorf("the IngressClass %s is Traefik's, but no pod has the label %s=traefik; start that Traefik, or delete the class so that dodo installs its own", ingress.Class, traefikLabel)
	}
	ingress.Namespace = pods.Items[0].Namespace
	return ingress, true, nil
}

// TraefikIsComing reports whether k3s is about to install its Traefik, which
// it does some time after its API server is up.
func (c *Cluster) TraefikIsComing(ctx context.Context) bool {
	charts := schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: "helmcharts"}
	_, err := c.admin.dynamic.Resource(charts).Namespace("kube-system").Get(ctx, "traefik", metav1.GetOptions{})
	return err == nil
}

// AddRedirect gives someone else's Traefik what dodo's routes need of it.
func (c *Cluster) AddRedirect(ctx context.Context) error {
	redirect := middleware(System, redirectMiddleware, "redirectScheme", map[string]any{"scheme": "https", "permanent": true})
	_, err := c.own(System, "", redirect).Apply(ctx, nil)
	if errors.As(err, new(unknownKindError)) {
		return fmt.Errorf("the cluster's Traefik lacks its custom resources, which dodo needs; install them and turn on its kubernetesCRD provider (%w)", err)
	}
	return err
}

func middleware(space Space, name, kind string, settings map[string]any) *unstructured.Unstructured {
	return traefikObject("Middleware", space, name, map[string]any{kind: settings})
}

func traefikObject(kind string, space Space, name string, spec map[string]any) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	obj.SetAPIVersion("traefik.io/v1alpha1")
	obj.SetKind(kind)
	obj.SetNamespace(space.Namespace())
	obj.SetName(name)
	return obj
}

func middlewareRef(space Space, name string) string {
	return space.Namespace() + "-" + name + "@kubernetescrd"
}
