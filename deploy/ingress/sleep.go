package ingress

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store/util/errs"
)

// divertTimeout covers a Traefik that takes up changes every two seconds, on a busy machine.
const divertTimeout = 20 * time.Second

// SpeaksPlainHTTP reports whether dodo can pass a request on to the backend.
func (b Backend) SpeaksPlainHTTP() bool {
	scheme := b.Annotations[serviceAnnotation+"serversscheme"]
	return scheme == "" || scheme == "http"
}

// AwaitDiverted returns once every Traefik sends an app's requests to dodo, and dodo gets them.
func (c *Client) AwaitDiverted(ctx context.Context, ns kube.Namespace, app string, routes Routes) error {
	ctx, cancel := context.WithTimeout(ctx, divertTimeout)
	defer cancel()
	pods, err := c.traefikPods(ctx)
	if err != nil {
		return err
	}
	isDodo := func(a answer) bool { return a.probed != "" }
	for _, site := range routes.Websites {
		probe := question{host: site.divertedHost(ns, app), path: site.probePath()}
		for i := range pods {
			if site.Diverted && !c.pollPod(ctx, &pods[i], probe, isDodo) {
				return errs.Unavailable.Errorf("Traefik does not send its requests to dodo").
					Hint("a server admin can see why with: ssh dodo doctor")
			}
		}
	}
	return nil
}

// AwaitUndiverted returns once Traefik no longer sends an app's requests to dodo. It gives up quietly.
func (c *Client) AwaitUndiverted(ctx context.Context, ns kube.Namespace, app string, routes Routes) {
	if len(routes.Websites) > 0 {
		site := routes.Websites[0] // Traefik takes them up together
		c.poll(ctx, routeTimeout, site.divertedHost(ns, app), site.probePath(), func(a answer) bool {
			return a.probed == ""
		})
	}
}

// AwaitEndpoints returns once the Service of each website has a pod. Traefik would answer 503 before that.
func (c *Client) AwaitEndpoints(ctx context.Context, ns kube.Namespace, app string, routes Routes) error {
	endpointSlices := c.conn.Admin.Dynamic.Resource(discoveryv1.SchemeGroupVersion.WithResource("endpointslices")).
		Namespace(ns.Name())
	for _, site := range routes.Websites {
		ofSite := discoveryv1.LabelServiceName + "=" + ns.OwnName(app, site.Host+site.Path)
		// With no version, the watch fails unless the API server's cache can prove that it is current.
		changes, err := endpointSlices.Watch(ctx, metav1.ListOptions{LabelSelector: ofSite, ResourceVersion: "0"})
		if err != nil {
			return err
		}
		if _, err := watchtools.UntilWithoutRetry(ctx, changes, hasReadyEndpoint); err != nil {
			return err
		}
	}
	return nil
}

func hasReadyEndpoint(event watch.Event) (bool, error) {
	obj, ok := event.Object.(*unstructured.Unstructured)
	if !ok {
		return false, nil
	}
	slice, err := object.As[discoveryv1.EndpointSlice](obj.Object)
	return err == nil && slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
		return e.Conditions.Ready != nil && *e.Conditions.Ready
	}), err
}

// AwaitListening returns once a backend takes connections. A pod with no check is ready before its program is.
func (c *Client) AwaitListening(ctx context.Context, ns kube.Namespace, backend Backend) error {
	for {
		pod, err := c.readyPod(ctx, ns, backend)
		if err == nil && (slices.ContainsFunc(pod.Spec.Containers, isChecked) || c.listens(ctx, pod, backend.Target)) {
			return nil
		}
		select {
		case <-time.After(refusalTime):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func isChecked(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }

// refusalTime is how soon a port-forward to a closed port ends. Opening one succeeds either way.
const refusalTime = 100 * time.Millisecond

func (c *Client) listens(ctx context.Context, pod *corev1.Pod, port string) bool {
	conn, err := c.conn.DialPod(ctx, pod, port)
	if err != nil {
		return false
	}
	stayedOpen := time.AfterFunc(3*refusalTime, func() { _ = conn.Close() })
	_, err = conn.Read(make([]byte, 1))
	_ = conn.Close()
	return !stayedOpen.Stop() || err == nil
}
