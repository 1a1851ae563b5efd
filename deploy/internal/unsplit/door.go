package unsplit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"

	"dodo/store"
)

// probeTimeout covers a Traefik that takes up changes every two seconds.
const probeTimeout = 7 * time.Second

// Door is the way from a cluster to one dodo.
type Door struct {
	// Server tells this dodo's objects from those of another.
	Server string
	// Addr is not valid while the cluster has no way to dodo.
	Addr netip.AddrPort
	Key  string
	// Certificate, in PEM, is that of DoorHost. With one, the ingress speaks TLS to dodo.
	Certificate []byte
}

// DoorHost is a dodo's name inside a cluster.
func DoorHost(server string) string { return ownPrefix + server + "." + System.Namespace() + ".svc" }

// UseDoor says how the cluster reaches dodo.
func (c *Cluster) UseDoor(d Door) { c.way.Store(&d) }

func (c *Cluster) door() Door { return *cmp.Or(c.way.Load(), &Door{}) }

func (d Door) name() string { return ownPrefix + d.Server }

// keyed and gate are middlewares: the first proves the cluster, and the second asks dodo about a visitor.
func (d Door) keyed() string { return middlewareRef(System, d.name()+"-key") }
func (d Door) gate() string  { return middlewareRef(System, d.name()+"-gate") }

func (d Door) probeHost() string { return d.name() + ".invalid" }

func (d Door) configs(ingress Ingress, service netip.Addr) []any {
	ns, name, family := System.Namespace(), d.name(), discoveryv1.AddressTypeIPv4
	if d.Addr.Addr().Is6() {
		family = discoveryv1.AddressTypeIPv6
	}
	// The ingress takes the port web, and pods the port issuer.
	spec := coreac.ServiceSpec().WithIPFamilies(corev1.IPFamily(family))
	slice := discoveryac.EndpointSlice(name, ns).WithLabels(map[string]string{discoveryv1.LabelServiceName: name, discoveryv1.LabelManagedBy: fieldManager}).
		WithAddressType(family).WithEndpoints(discoveryac.Endpoint().WithAddresses(d.Addr.Addr().String()).WithConditions(discoveryac.EndpointConditions().WithReady(true)))
	for i, port := range []string{"web", "issuer"} {
		spec.WithPorts(coreac.ServicePort().WithName(port).WithProtocol(corev1.ProtocolTCP).WithPort([]int32{80, 443}[i]))
		slice.WithPorts(discoveryac.EndpointPort().WithName(port).WithProtocol(corev1.ProtocolTCP).WithPort(int32(d.Addr.Port())))
	}
	if service.IsValid() {
		spec.WithClusterIP(service.String())
	}
	svc := coreac.Service(name, ns).WithSpec(spec)
	ask := map[string]any{"address": "http://" + d.Addr.String() + "/gate", "trustForwardHeader": false, "authResponseHeadersRegex": store.ReplacedHeaders}
	// An older Traefik's definitions refuse these, and the gate works without them.
	if !ingress.Foreign {
		ask["preserveLocationHeader"], ask["maxResponseBodySize"] = true, int64(1<<20)
	}
	configs := []any{svc, slice}
	if d.Certificate != nil {
		svc.WithAnnotations(map[string]string{
			serviceAnnotation + "serversscheme": "https", serviceAnnotation + "serverstransport": middlewareRef(System, name),
		})
		ask["address"], ask["tls"] = "https://"+DoorHost(d.Server)+"/gate", map[string]any{"caSecret": name}
		configs = append(configs, coreac.Secret(name, ns).WithData(map[string][]byte{"ca.crt": d.Certificate, "tls.ca": d.Certificate}),
			traefikObject("ServersTransport", System, name, map[string]any{"serverName": DoorHost(d.Server), "rootCAsSecrets": []any{name}}))
	}
	return append(append(configs, requestHeader(System, name+"-key", store.KeyHeader, d.Key), middleware(System, name+"-gate", "forwardAuth", ask)),
		route{System, name, d.probeHost(), "/", name, []string{d.keyed(), d.gate(), d.keyed()}}.configs(ingress)...)
}

func requestHeader(space Space, name, header, value string) any {
	return middleware(space, name, "headers", map[string]any{"customRequestHeaders": map[string]any{header: value}})
}

// portal leads a space's portal to dodo. It stands in dodo's own namespace, out of the tenant's sight.
func (d Door) portal(ingress Ingress, space Space, host string) []any {
	if !d.Addr.IsValid() {
		return nil
	}
	return append(route{System, portalName(space), host, "/", d.name(), []string{d.keyed()}}.configs(ingress), certificateLoader(ingress, space, tlsSecret, host))
}

func portalName(space Space) string { return ownPrefix + "portal-" + space.ID }

func (c *Cluster) removePortal(ctx context.Context, space Space) error {
	secure := store.Object{APIVersion: "networking.k8s.io/v1", Kind: "Ingress", Namespace: System.Namespace(), Name: portalName(space)}
	plain := secure
	plain.Name += plainSuffix
	return c.own(space, "").prune(ctx, []store.Object{secure, plain}, nil)
}

// OpenDoor applies what leads from the cluster to dodo, and returns its objects
// and the address at which pods find it. That stays as it was, if it can.
func (c *Cluster) OpenDoor(ctx context.Context, before store.Door) (objects []store.Object, service netip.Addr, err error) {
	d := c.door()
	if !d.Addr.IsValid() {
		// Without the gate's middleware, Traefik serves no guarded route at all.
		objects, err = c.own(System, "").Apply(ctx, before.Objects)
		return objects, before.Service, err
	}
	objects, err = c.own(System, "", d.configs(c.ingress(), before.Service)...).Apply(ctx, before.Objects)
	if errors.As(err, new(refusedError)) && before.Service.IsValid() {
		objects, err = c.own(System, "", d.configs(c.ingress(), netip.Addr{})...).Apply(ctx, before.Objects)
	}
	if err != nil {
		return nil, service, err
	}
	live, err := c.admin.core.Services(System.Namespace()).Get(ctx, d.name(), metav1.GetOptions{})
	if err == nil {
		service, err = netip.ParseAddr(live.Spec.ClusterIP)
	}
	return objects, service, err
}

// ProbeDoor has Traefik itself ask dodo, and returns why that fails.
func (c *Cluster) ProbeDoor(ctx context.Context) error {
	last := "Traefik does not answer"
	if c.askIngress(ctx, probeTimeout, c.door().probeHost(), store.ProbePath, func(a answer) bool {
		if last = fmt.Sprintf("Traefik answers %d %s", a.status, strings.ToLower(http.StatusText(a.status))); a.status == http.StatusNotFound {
			last = "Traefik has not taken up dodo's route"
		}
		return a.probed != ""
	}) {
		return nil
	}
	return errors.New(last)
}

// NodeHere returns the address of the node that this machine is, if it is one.
func (c *Cluster) NodeHere(ctx context.Context) (netip.Addr, error) {
	addresses, err := c.nodeAddresses(ctx)
	for _, address := range addresses {
		if prefix, bad := netip.ParsePrefix(address); bad == nil && prefix.IsSingleIP() && isThisMachine(prefix.Addr().String()) {
			return prefix.Addr(), nil
		}
	}
	return netip.Addr{}, err
}
