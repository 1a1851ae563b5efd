package ingress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/store"
	"dodo/store/util/errs"
)

// Forward passes on the visitors of an environment that runs in another cluster. TLS ends only there.
type Forward struct {
	// ID is the environment's. It has all names in its Domains, and its Hosts beside those.
	ID             string
	Domains, Hosts []string
	// To is the other cluster's public address. If it is not valid, the way is through dodo, by the PROXY protocol.
	To netip.Addr
	// Ports are published ones that lead to To.
	Ports []int
	// Served are names that this cluster has served itself, so that visitors may still be connected to it for them.
	Served []string
}

// Forwards are the objects that do so for some environments. They stand out of the tenants' sight.
func (c *Client) Forwards(list []Forward) apply.Set {
	cb := c.Callback()
	var configs []any
	for _, f := range list {
		if f.To.IsValid() || cb.Addr.IsValid() {
			configs = append(configs, f.configs(cb, c.portType())...)
		}
	}
	if len(configs) > 0 {
		configs = append(configs, forwardMiddlewares(cb)...)
	}
	return apply.Own(c.conn, kube.System, "", configs...)
}

func forwardMiddlewares(cb Callback) []any {
	// Traefik does not redirect to the very same URL, and the port makes a difference that browsers ignore.
	again := &redirectRegex{Regex: `^https://([^/:]+)(:\d+)?(.*)$`, Replacement: "https://${1}:443${3}"}
	hangUp := &headers{CustomResponseHeaders: map[string]string{"Connection": "close"}}
	return []any{
		middleware(kube.System, cb.name()+"-https",
			middlewareSpec{RedirectScheme: &redirectScheme{Scheme: "https", Permanent: true}}),
		middleware(kube.System, cb.name()+"-again", middlewareSpec{RedirectRegex: again}),
		middleware(kube.System, cb.name()+"-close", middlewareSpec{Headers: hangUp}),
	}
}

func (f Forward) name() string { return kube.OwnPrefix + "forward-" + f.ID }

// hostPattern matches the names in some domains, and some hosts, which may be wildcards.
func hostPattern(domains, hosts []string) string {
	var choices []string
	for _, domain := range domains {
		choices = append(choices, `(.+\.)?`+regexp.QuoteMeta(domain))
	}
	for _, host := range hosts {
		choices = append(choices, strings.Replace(regexp.QuoteMeta(host), `\*`, `[^.]+`, 1))
	}
	return "`(?i)^(" + strings.Join(choices, "|") + ")$`"
}

// configs use patterns alone. Traefik puts a route that names its host before them all, so the cluster's own websites
// come first, even within these domains.
func (f Forward) configs(cb Callback, portType corev1.ServiceType) (configs []any) {
	name, names := f.name(), hostPattern(f.Domains, f.Hosts)
	onward := routeService{Name: cb.name(), Port: 443, ProxyProtocol: &proxyProtocol{Version: 2}}
	if f.To.IsValid() {
		onward = routeService{Name: name, Port: 443}
		configs = f.service(name, corev1.ServiceTypeClusterIP, []int{443}, corev1.ProtocolTCP)
	}
	if f.To.IsValid() && len(f.Ports) > 0 {
		ports := f.service(name+"-ports", portType, f.Ports, corev1.ProtocolTCP, corev1.ProtocolUDP)
		configs = append(configs, ports...)
	}
	// A route that only redirects must name a Service all the same.
	unused := []routeService{{Name: onward.Name, Port: onward.Port}}
	plain := []routeRule{{
		Kind: "Rule", Match: "HostRegexp(" + names + ")", Priority: 1, Services: unused,
		Middlewares: []routeMiddleware{{cb.name() + "-https"}},
	}}
	if cb.Addr.IsValid() {
		plain = append(plain, routeRule{
			Kind: "Rule", Match: "HostRegexp(" + names + ") && PathPrefix(`" + store.ChallengePath + "`)",
			Priority: challengePriority, Middlewares: []routeMiddleware{{cb.name() + "-key"}},
			Services: []routeService{cb.routeService()},
		})
	}
	configs = append(configs,
		newTraefikObject("IngressRoute", kube.System, name+plainSuffix, routeSpec{
			EntryPoints: []string{"web"}, Routes: plain,
		}),
		newTraefikObject("IngressRouteTCP", kube.System, name, routeSpec{
			EntryPoints: []string{"websecure"}, TLS: &routeTLS{Passthrough: true},
			Routes: []routeRule{{Match: "HostSNIRegexp(" + names + ")", Services: []routeService{onward}}},
		}))
	if len(f.Served) == 0 {
		return configs
	}
	// Only a connection from before the move gets here. It would stay for as long as it is used, so it is told to end.
	return append(configs, newTraefikObject("IngressRoute", kube.System, name+"-again", routeSpec{
		EntryPoints: []string{"websecure"}, TLS: &routeTLS{},
		Routes: []routeRule{{
			Kind: "Rule", Match: "HostRegexp(" + hostPattern(nil, f.Served) + ")", Priority: 1, Services: unused,
			Middlewares: []routeMiddleware{{cb.name() + "-close"}, {cb.name() + "-again"}},
		}},
	}))
}

// routeService leads an IngressRoute to dodo. Unlike an Ingress, that reads no annotation of the Service.
func (cb Callback) routeService() routeService {
	if cb.Certificate == nil {
		return routeService{Name: cb.name(), Port: 80}
	}
	return routeService{Name: cb.name(), Port: 80, Scheme: "https", ServersTransport: cb.name()}
}

// service leads some ports to the same ones at To.
func (f Forward) service(name string, kind corev1.ServiceType, ports []int, protocols ...corev1.Protocol) []any {
	service, slice := serviceAt(kube.System, name, f.To)
	service.Spec.WithType(kind)
	for _, number := range ports {
		for _, protocol := range protocols {
			label := strings.ToLower(fmt.Sprint(protocol, "-", number))
			port := coreac.ServicePort().WithName(label).WithProtocol(protocol).WithPort(int32(number))
			if kind != corev1.ServiceTypeClusterIP {
				port.WithNodePort(int32(number))
				service.WithAnnotations(sharedAddress)
			}
			service.Spec.WithPorts(port)
			slice.WithPorts(discoveryac.EndpointPort().WithName(label).WithProtocol(protocol).WithPort(int32(number)))
		}
	}
	return []any{service, slice}
}

// DialTraefik connects to the cluster's entry point for HTTPS, by way of its API server.
func (c *Client) DialTraefik(ctx context.Context) (net.Conn, error) {
	pods, err := c.knownTraefiks(ctx)
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		return nil, errs.Unavailable.Errorf("Traefik does not run")
	}
	return c.conn.DialPod(ctx, &pods[0], "websecure")
}

// knownTraefiks is traefikPods for a caller that asks at each connection.
func (c *Client) knownTraefiks(ctx context.Context) ([]corev1.Pod, error) {
	return c.traefiks.Get(ctx, 2*time.Second, c.traefikPods)
}

// IsTraefik reports whether an address is that of one of Traefik's pods.
func (c *Client) IsTraefik(ctx context.Context, ip netip.Addr) bool {
	pods, _ := c.knownTraefiks(ctx) // with none, nobody is trusted
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: ip.String()})
	})
}

// ProbeVisitor asks for dodo's probe over a connection to Traefik, which it closes. It returns the address that
// Traefik has given dodo for the visitor, or nothing if Traefik has not reached dodo.
func (c *Client) ProbeVisitor(ctx context.Context, conn net.Conn) (string, error) {
	a, err := ask(ctx, conn, question{host: c.Callback().probeHost(), path: store.ProbePath})
	return a.visitor, err
}
