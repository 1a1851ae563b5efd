package unsplit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	netac "k8s.io/client-go/applyconfigurations/networking/v1"

	"dodo/store"
)

const tlsSecret = ownPrefix + "tls"

// Website sends the requests for a host and path to a backend.
type Website struct {
	Host, Path  string
	StripPrefix bool
	// Guarded means that dodo is asked about every request.
	Guarded bool
	Backend Backend
}

// Port sends what comes to a port of the cluster to a backend, by protocol: TCP, UDP or both.
type Port struct {
	Public   int
	Backends map[string]Backend
}

// Routes are the ways from outside to an app.
type Routes struct {
	Websites []Website
	Ports    []Port
}

// Publish makes an app's routes the given ones, and returns their objects.
// before is what the last Publish returned.
func (c *Cluster) Publish(ctx context.Context, space Space, app string, routes Routes, before []store.Object) ([]store.Object, error) {
	known, err := c.withStrays(ctx, space, app, before)
	if err != nil {
		return nil, err
	}
	objects, err := c.Routes(space, app, routes).Apply(ctx, known)
	for _, port := range routes.Ports {
		if err != nil && strings.Contains(err.Error(), fmt.Sprintf(" %d: provided port is already allocated", port.Public)) {
			c.heldPorts.Store(port.Public, true)
			time.AfterFunc(portHold, func() { c.heldPorts.Delete(port.Public) })
			return nil, fmt.Errorf("%w: %w", ErrPortHeld, err)
		}
	}
	return objects, err
}

// ErrPortHeld means that the API server refuses a node port. After a request that
// was cut off, it can hold one for no Service at all. TakenPorts now includes it.
var ErrPortHeld = errors.New("the cluster holds the port")

// portHold outlasts the API server's own repair of such a port.
const portHold = 15 * time.Minute

// Routes are the objects that lead to an app.
func (c *Cluster) Routes(space Space, app string, r Routes) Set {
	var configs []any
	for _, site := range r.Websites {
		configs = append(configs, site.configs(c.ingress(), c.door(), space, app)...)
	}
	for _, port := range r.Ports {
		name := space.ownName(app, fmt.Sprint(port.Public))
		configs = append(configs, port.service(space, name), port.opening(space, name))
	}
	return c.own(space, app, configs...)
}

// ownName names an object that dodo derives for an app. Traefik tells backends
// apart only by namespace-service-port, which environment a with Service b-web
// shares with environment a-b and Service web. The ID at the end keeps them apart.
func (s Space) ownName(app, purpose string) string {
	return fmt.Sprintf("%s%s-%s-%s", ownPrefix, app, digest([]byte(purpose))[:6], s.ID)
}

func (b Backend) service(space Space, name string, port int32) *coreac.ServiceApplyConfiguration {
	return coreac.Service(name, space.Namespace()).WithAnnotations(b.Annotations).WithSpec(coreac.ServiceSpec().
		WithSelector(b.Selector).
		WithPorts(coreac.ServicePort().WithProtocol(corev1.ProtocolTCP).WithPort(port).WithTargetPort(intstr.Parse(b.Target))))
}

func (w Website) configs(ingress Ingress, door Door, space Space, app string) []any {
	name := space.ownName(app, w.Host+w.Path)
	r, configs := route{space, name, w.Host, w.Path, name, nil}, []any{w.Backend.service(space, name, 80)}
	if w.Guarded {
		// The router names the app, so that dodo and Traefik cannot differ on whose request it is.
		r.middlewares = []string{middlewareRef(space, name+"-app"), door.keyed(), door.gate()}
		configs = append(configs, requestHeader(space, name+"-app", store.AppHeader, strings.Join([]string{space.Env, space.ID, app}, "/")))
	}
	if w.StripPrefix && w.Path != "/" {
		r.middlewares = append(r.middlewares, middlewareRef(space, name))
		configs = append(configs, middleware(space, name, "stripPrefix", map[string]any{"prefixes": []any{w.Path}}))
	}
	return append(configs, r.configs(ingress)...)
}

// route is an HTTPS address that leads to port 80 of a Service.
type route struct {
	space                     Space
	name, host, path, service string
	middlewares               []string
}

const plainSuffix = "-http"

func (r route) configs(ingress Ingress) []any {
	build := func(name string, annotations map[string]string) *netac.IngressApplyConfiguration {
		path := netac.HTTPIngressPath().WithPath(r.path).WithPathType(netv1.PathTypePrefix).WithBackend(
			netac.IngressBackend().WithService(netac.IngressServiceBackend().WithName(r.service).WithPort(netac.ServiceBackendPort().WithNumber(80))))
		return netac.Ingress(name, r.space.Namespace()).WithAnnotations(annotations).WithSpec(netac.IngressSpec().
			WithIngressClassName(ingress.Class).WithRules(netac.IngressRule().WithHost(r.host).WithHTTP(netac.HTTPIngressRuleValue().WithPaths(path))))
	}
	secure := build(r.name, map[string]string{routerAnnotation + "tls": "true"})
	if r.space != System {
		secure.Spec.WithTLS(netac.IngressTLS().WithHosts(r.host).WithSecretName(tlsSecret))
	}
	if len(r.middlewares) > 0 {
		secure.WithAnnotations(map[string]string{routerAnnotation + "middlewares": strings.Join(r.middlewares, ",")})
	}
	if !ingress.Foreign {
		return []any{secure}
	}
	// Someone else's Traefik may not redirect to HTTPS by itself.
	return []any{secure, build(r.name+plainSuffix, map[string]string{
		routerAnnotation + "entrypoints": "web", routerAnnotation + "middlewares": middlewareRef(System, redirectMiddleware),
	})}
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

// service answers on the same port of every node and of a load balancer, so it
// works with one or without, and needs nothing of Traefik.
func (p Port) service(space Space, name string) *coreac.ServiceApplyConfiguration {
	spec := coreac.ServiceSpec().WithType(corev1.ServiceTypeLoadBalancer).WithSelector(p.selector())
	for _, protocol := range p.protocols() {
		spec.WithPorts(coreac.ServicePort().WithName(strings.ToLower(string(protocol))).WithProtocol(protocol).
			WithPort(int32(p.Public)).WithNodePort(int32(p.Public)).WithTargetPort(intstr.Parse(p.Backends[string(protocol)].Target)))
	}
	return coreac.Service(name, space.Namespace()).WithAnnotations(map[string]string{"metallb.io/allow-shared-ip": "dodo"}).WithSpec(spec)
}

// TakenPorts returns the node ports of all Services but the app's own.
func (c *Cluster) TakenPorts(ctx context.Context, space Space, app string) (map[int]bool, error) {
	services, err := c.admin.core.Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	taken := map[int]bool{}
	for port := range c.heldPorts.Range {
		taken[port.(int)] = true
	}
	for _, svc := range services.Items {
		if svc.Namespace != space.Namespace() || svc.Labels[appLabel] != app {
			taken[int(svc.Spec.HealthCheckNodePort)] = true
			for _, port := range svc.Spec.Ports {
				taken[int(port.NodePort)] = true
			}
		}
	}
	return taken, nil
}

// withStrays adds the routes that a crash kept from being recorded.
func (c *Cluster) withStrays(ctx context.Context, space Space, app string, known []store.Object) ([]store.Object, error) {
	known = slices.Clone(known)
	for _, resource := range []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("services"),
		netv1.SchemeGroupVersion.WithResource("ingresses"), netv1.SchemeGroupVersion.WithResource("networkpolicies"),
	} {
		v, err := c.watches.view(ctx, resource)
		if err != nil {
			return nil, err
		}
		for _, s := range v.ownedBy(space, app) {
			o := store.Object{APIVersion: resource.GroupVersion().String(), Kind: s.kind, Namespace: s.Namespace, Name: s.Name}
			if strings.HasPrefix(s.Name, ownPrefix) && find(known, o) < 0 {
				known = append(known, o)
			}
		}
	}
	return known, nil
}
