package ingress

import (
	"strconv"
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
	// Outside means that the host is in none of the environment's domains, and has no certificate until a CA gives one.
	Outside bool
	// RedirectTo, if there is one, is the URL to which every visitor is sent.
	RedirectTo string
	Backend    Backend
	// Wake is the value of store.WakeHeader, for an app that may sleep. Diverted means that its route leads to dodo.
	Wake     string
	Diverted bool
}

func (w Website) configs(controller Controller, callback Callback, ns kube.Namespace, app string) []any {
	name := ns.OwnName(app, w.Host+w.Path)
	r := route{ns: ns, name: name, host: w.Host, path: w.Path, service: name}
	configs := []any{w.Backend.service(ns, name, 80)}
	if w.RedirectTo != "" {
		r.middlewares = []string{traefikRef(ns, name+"-to")}
		to := &redirectRegex{Regex: `^[^/]*//[^/]*(.*)$`, Replacement: w.RedirectTo + "${1}", Permanent: true}
		configs = append(configs, middleware(ns, name+"-to", middlewareSpec{RedirectRegex: to}))
	}
	if w.Guarded {
		// The router names the app, so that dodo and Traefik cannot differ on whose request it is.
		r.middlewares = append(r.middlewares,
			traefikRef(ns, name+"-app"), callback.keyMiddleware(), callback.gateMiddleware())
		owner := strings.Join([]string{ns.Env, ns.ID, app}, "/")
		configs = append(configs, requestHeader(ns, name+"-app", store.AppHeader, owner))
	}
	if w.StripPrefix && w.Path != "/" {
		r.middlewares = append(r.middlewares, traefikRef(ns, name))
		strip := middlewareSpec{StripPrefix: &stripPrefix{Prefixes: []string{w.Path}}}
		configs = append(configs, middleware(ns, name, strip))
	}
	// These stay while the app is awake, so that a change of one object diverts the route, with no gap.
	if w.Wake != "" && callback.Addr.IsValid() {
		wake := ns.OwnName(app, "wake "+w.Host+w.Path)
		service, slice := callback.service(ns, wake)
		configs = append(configs, service, slice, requestHeader(ns, wake, store.WakeHeader, w.Wake))
		if w.Diverted {
			r.service, r.middlewares = wake, append(r.middlewares, traefikRef(ns, wake))
			r.moreHosts = []string{w.divertedHost(ns, app)}
		}
	}
	return append(configs, r.configs(controller)...)
}

// divertedHost is served only by a route that is diverted, so that a probe of it never reaches the app.
func (w Website) divertedHost(ns kube.Namespace, app string) string {
	return ns.OwnName(app, w.Host+w.Path) + ".invalid"
}

// route is an HTTPS address that leads to port 80 of a Service.
type route struct {
	ns                        kube.Namespace
	name, host, path, service string
	middlewares               []string
	// moreHosts are served like host, in HTTPS.
	moreHosts []string
}

const plainSuffix = "-http"

func (r route) configs(controller Controller) []any {
	secure := r.ingress(r.name, controller, append([]string{r.host}, r.moreHosts...)...).
		WithAnnotations(map[string]string{routerAnnotation + "tls": "true"})
	if r.ns != kube.System {
		secure.Spec.WithTLS(netac.IngressTLS().WithHosts(r.host).WithSecretName(TLSSecret))
	}
	if len(r.middlewares) > 0 {
		secure.WithAnnotations(map[string]string{routerAnnotation + "middlewares": strings.Join(r.middlewares, ",")})
	}
	if store.IsWildcard(r.host) {
		secure.WithAnnotations(map[string]string{routerAnnotation + "priority": r.wildcardPriority()})
	}
	if !controller.Foreign {
		return []any{secure}
	}
	// Someone else's Traefik may not redirect to HTTPS by itself.
	plain := r.ingress(r.name+plainSuffix, controller, r.host).WithAnnotations(map[string]string{
		routerAnnotation + "entrypoints": "web",
		routerAnnotation + "middlewares": traefikRef(kube.System, redirectMiddleware),
	})
	return []any{secure, plain}
}

// wildcardPriority lets every website with a host of its own go first, as no rule of one is this short.
func (r route) wildcardPriority() string {
	const belowAnyRule = 20
	return strconv.Itoa(min(1+strings.Count(strings.TrimSuffix(r.path, "/"), "/"), belowAnyRule))
}

func (r route) ingress(name string, controller Controller, hosts ...string) *netac.IngressApplyConfiguration {
	service := netac.IngressServiceBackend().WithName(r.service).WithPort(netac.ServiceBackendPort().WithNumber(80))
	path := netac.HTTPIngressPath().WithPath(r.path).WithPathType(netv1.PathTypePrefix).
		WithBackend(netac.IngressBackend().WithService(service))
	spec := netac.IngressSpec().WithIngressClassName(controller.Class)
	for _, host := range hosts {
		spec.WithRules(netac.IngressRule().WithHost(host).WithHTTP(netac.HTTPIngressRuleValue().WithPaths(path)))
	}
	return netac.Ingress(name, r.ns.Name()).WithSpec(spec)
}
