package ingress

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/store"
)

// Callback is the endpoint at which a cluster reaches one dodo.
type Callback struct {
	// Server tells this dodo's objects from those of another.
	Server string
	// Addr is not valid while the cluster has no way to dodo.
	Addr netip.AddrPort
	Key  string
	// Certificate, in PEM, is that of CallbackHost. With one, Traefik speaks TLS to dodo.
	Certificate []byte
	// ImagePort, unless it is zero, is the port on each node's loopback that leads to the images that dodo keeps.
	ImagePort int
	// Standby is nil in a cluster that has none.
	Standby *Standby
}

// CallbackHost is a dodo's name inside a cluster.
func CallbackHost(server string) string {
	return kube.OwnPrefix + server + "." + kube.System.Name() + ".svc"
}

// UseCallback says how the cluster reaches dodo.
func (c *Client) UseCallback(callback Callback) { c.callback.Store(&callback) }

// Callback returns the endpoint in use.
func (c *Client) Callback() Callback { return *cmp.Or(c.callback.Load(), &Callback{}) }

func (cb Callback) name() string { return kube.OwnPrefix + cb.Server }

// keyMiddleware proves the cluster to dodo.
func (cb Callback) keyMiddleware() string { return traefikRef(kube.System, cb.name()+"-key") }

// gateMiddleware asks dodo about a visitor.
func (cb Callback) gateMiddleware() string { return traefikRef(kube.System, cb.name()+"-gate") }

func (cb Callback) probeHost() string { return cb.name() + ".invalid" }

// configs lead from the cluster to dodo. The Service gets clusterIP, if that is valid.
func (cb Callback) configs(controller Controller, clusterIP netip.Addr) []any {
	name := cb.name()
	service, slice := cb.service(kube.System, name)
	if clusterIP.IsValid() {
		service.Spec.WithClusterIP(clusterIP.String())
	}
	configs := append([]any{service, slice}, cb.transport()...)
	gate := forwardAuth{
		Address:                  "http://" + cb.Addr.String() + "/gate",
		AuthResponseHeadersRegex: store.ReplacedHeaders,
	}
	// An older Traefik's definitions refuse these, and the gate works without them. dodo's answers need no limit, and
	// Traefik would allocate all of one for each request.
	if !controller.Foreign {
		gate.PreserveLocationHeader, gate.MaxResponseBodySize = true, -1
	}
	if cb.Certificate != nil {
		gate.Address, gate.TLS = "https://"+CallbackHost(cb.Server)+"/gate", &clientTLS{CASecret: name}
	}
	if cb.Standby != nil {
		configs = append(configs, cb.standby(controller, gate)...)
		if cb.Standby.InUse {
			gate = cb.byName(gate)
		}
	}
	configs = append(configs,
		requestHeader(kube.System, name+"-key", store.KeyHeader, cb.Key),
		middleware(kube.System, name+"-gate", middlewareSpec{ForwardAuth: &gate}))
	if cb.ImagePort != 0 {
		configs = append(configs, cb.forwarder()...)
	}
	probe := cb.route(name, cb.probeHost(), cb.keyMiddleware(), cb.gateMiddleware(), cb.keyMiddleware())
	return append(configs, probe.configs(controller)...)
}

// transport is what Traefik needs to speak TLS to dodo, if it does.
func (cb Callback) transport() []any {
	if cb.Certificate == nil {
		return nil
	}
	name := cb.name()
	ca := map[string][]byte{"ca.crt": cb.Certificate, "tls.ca": cb.Certificate}
	spec := serversTransportSpec{ServerName: CallbackHost(cb.Server), RootCAsSecrets: []string{name}}
	return []any{
		coreac.Secret(name, kube.System.Name()).WithData(ca),
		newTraefikObject("ServersTransport", kube.System, name, spec),
	}
}

// service leads to dodo.
func (cb Callback) service(
	ns kube.Namespace, name string,
) (*coreac.ServiceApplyConfiguration, *discoveryac.EndpointSliceApplyConfiguration) {
	service, slice := serviceAt(ns, name, cb.Addr.Addr())
	addPort := func(name string, number int32) {
		service.Spec.WithPorts(coreac.ServicePort().WithName(name).WithProtocol(corev1.ProtocolTCP).WithPort(number))
		slice.WithPorts(discoveryac.EndpointPort().WithName(name).WithProtocol(corev1.ProtocolTCP).
			WithPort(int32(cb.Addr.Port())))
	}
	addPort("web", 80)     // for Traefik
	addPort("issuer", 443) // for pods
	if cb.Certificate != nil {
		service.WithAnnotations(map[string]string{
			serviceAnnotation + "serversscheme":    "https",
			serviceAnnotation + "serverstransport": traefikRef(kube.System, cb.name()),
		})
	}
	return service, slice
}

// serviceAt returns a Service, still with no ports, that leads to an address outside the cluster.
func serviceAt(
	ns kube.Namespace, name string, ip netip.Addr,
) (*coreac.ServiceApplyConfiguration, *discoveryac.EndpointSliceApplyConfiguration) {
	family := discoveryv1.AddressTypeIPv4
	if ip.Is6() {
		family = discoveryv1.AddressTypeIPv6
	}
	labels := map[string]string{discoveryv1.LabelServiceName: name, discoveryv1.LabelManagedBy: kube.FieldManager}
	outside := discoveryac.Endpoint().WithAddresses(ip.String()).
		WithConditions(discoveryac.EndpointConditions().WithReady(true))
	slice := discoveryac.EndpointSlice(name, ns.Name()).WithLabels(labels).WithAddressType(family).
		WithEndpoints(outside)
	return coreac.Service(name, ns.Name()).WithSpec(coreac.ServiceSpec().WithIPFamilies(corev1.IPFamily(family))), slice
}

// route leads a whole host to dodo.
func (cb Callback) route(name, host string, middlewares ...string) route {
	return route{ns: kube.System, name: name, host: host, path: "/", service: cb.name(), middlewares: middlewares}
}

// ApplyCallback applies what leads from the cluster to dodo, and returns its objects
// and the address at which pods find it. That stays as it was, if it can.
func (c *Client) ApplyCallback(ctx context.Context, before store.Callback) ([]store.Object, netip.Addr, error) {
	cb := c.Callback()
	if !cb.Addr.IsValid() {
		// Without the gate's middleware, Traefik serves no guarded route at all.
		objects, err := apply.Own(c.conn, kube.System, "").Apply(ctx, before.Objects)
		return objects, before.Service, err
	}
	// A set applies its Services early, and every portal would be lost while this one named a missing transport.
	if !slices.ContainsFunc(before.Objects, func(o store.Object) bool { return o.Kind == "ServersTransport" }) {
		if _, err := apply.Own(c.conn, kube.System, "", cb.transport()...).Apply(ctx, nil); err != nil {
			return nil, netip.Addr{}, err
		}
	}
	set := func(clusterIP netip.Addr) apply.Set {
		return apply.Own(c.conn, kube.System, "", cb.configs(c.Controller(), clusterIP)...)
	}
	known := before.Objects
	objects, err := set(before.Service).Apply(ctx, known)
	// Sign-in works without a standby, so a cluster may refuse that. If it was not the cause, it comes back later.
	if kube.IsRefused(err) && cb.Standby != nil {
		known, cb.Standby = set(before.Service).Announce(known), nil
		objects, err = set(before.Service).Apply(ctx, known)
	}
	if kube.IsRefused(err) && before.Service.IsValid() {
		objects, err = set(netip.Addr{}).Apply(ctx, known)
	}
	if err != nil {
		return nil, netip.Addr{}, err
	}
	live, err := c.conn.Admin.Core.Services(kube.System.Name()).Get(ctx, cb.name(), metav1.GetOptions{})
	if err != nil {
		return objects, netip.Addr{}, err
	}
	clusterIP, err := netip.ParseAddr(live.Spec.ClusterIP)
	return objects, clusterIP, err
}
