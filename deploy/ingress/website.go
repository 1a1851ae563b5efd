package ingress

import (
	"strings"

	netv1 "k8s.io/api/networking/v1"
	netac "k8s.io/client-go/applyconfigurations/networking/v1"

	"dodo/deploy/kube"
	"dodo/store"
)

// Website sends the requests for a host and path to a backend.
type Website struct {
	Host, Path  string
	StripPrefix bool
	// Guarded means that dodo is asked about every request.
	Guarded bool
	Backend Backend
}

func (w Website) configs(controller Controller, callback Callback, ns kube.Namespace, app string) []any {
	name := ns.OwnName(app, w.Host+w.Path)
	r := route{ns: ns, name: name, host: w.Host, path: w.Path, service: name}
	configs := []any{w.Backend.service(ns, name, 80)}
	if w.Guarded {
		// The router names the app, so that dodo and Traefik cannot differ on whose request it is.
		r.middlewares = []string{traefikRef(ns, name+"-app"), callback.keyMiddleware(), callback.gateMiddleware()}
		owner := strings.Join([]string{ns.Env, ns.ID, app}, "/")
		configs = append(configs, requestHeader(ns, name+"-app", store.AppHeader, owner))
	}
	if w.StripPrefix && w.Path != "/" {
		r.middlewares = append(r.middlewares, traefikRef(ns, name))
		strip := middlewareSpec{StripPrefix: &stripPrefix{Prefixes: []string{w.Path}}}
		configs = append(configs, middleware(ns, name, strip))
	}
	return append(configs, r.configs(controller)...)
}

// route is an HTTPS address that leads to port 80 of a Service.
type route struct {
	ns                        kube.Namespace
	name, host, path, service string
	middlewares               []string
}

const plainSuffix = "-http"

func (r route) configs(controller Controller) []any {
	secure := r.ingress(r.name, controller).WithAnnotations(map[string]string{routerAnnotation + "tls": "true"})
	if r.ns != kube.System {
		secure.Spec.WithTLS(netac.IngressTLS().WithHosts(r.host).WithSecretName(TLSSecret))
	}
	if len(r.middlewares) > 0 {
		secure.WithAnnotations(map[string]string{routerAnnotation + "middlewares": strings.Join(r.middlewares, ",")})
	}
	if !controller.Foreign {
		return []any{secure}
	}
	// Someone else's Traefik may not redirect to HTTPS by itself.
	plain := r.ingress(r.name+plainSuffix, controller).WithAnnotations(map[string]string{
		routerAnnotation + "entrypoints": "web",
		routerAnnotation + "middlewares": traefikRef(kube.System, redirectMiddleware),
	})
	return []any{secure, plain}
}

func (r route) ingress(name string, controller Controller) *netac.IngressApplyConfiguration {
	service := netac.IngressServiceBackend().WithName(r.service).WithPort(netac.ServiceBackendPort().WithNumber(80))
	path := netac.HTTPIngressPath().WithPath(r.path).WithPathType(netv1.PathTypePrefix).
		WithBackend(netac.IngressBackend().WithService(service))
	rule := netac.IngressRule().WithHost(r.host).WithHTTP(netac.HTTPIngressRuleValue().WithPaths(path))
	return netac.Ingress(name, r.ns.Name()).
		WithSpec(netac.IngressSpec().WithIngressClassName(controller.Class).WithRules(rule))
}
