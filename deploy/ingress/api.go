package ingress

import (
	"context"
	"dodo/deploy/apply"
	"dodo/deploy/internal/unsplit"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/store"
	"net"
	"net/netip"
)

// Controller is the Traefik that serves a cluster's websites.
type Controller = unsplit.Ingress

// Callback is the way from a cluster to one dodo.
type Callback = unsplit.Door

// Backend is the pods behind one port of one of an app's Services.
type Backend = unsplit.Backend

// Website sends the requests for a host and path to a backend.
type Website = unsplit.Website

// Port sends what comes to a port of the cluster to a backend, by protocol: TCP, UDP or both.
type Port = unsplit.Port

// Routes are the ways from outside to an app.
type Routes = unsplit.Routes

// Certificate is what one domain serves, in PEM.
type Certificate = unsplit.Certificate

// OwnController is the Traefik of dodo's catalogue.
var OwnController = unsplit.OwnIngress

// ErrPortHeld means that the API server refuses a node port. After a request that
// was cut off, it can hold one for no Service at all. TakenPorts now includes it.
var ErrPortHeld = unsplit.ErrPortHeld

// CallbackHost is a dodo's name inside a cluster.
func CallbackHost(server string) string {
	return unsplit.DoorHost(server)
}

// FindBackend finds a port by number or name. Either the port or the Service may
// be left out, if what is given leaves no doubt.
func FindBackend(m *manifest.Manifest, service, port, protocol string) (Backend, error) {
	return m.Backend(service, port, protocol)
}

// FindTCPBackend finds a port of one of an app's Services. With no service named,
// the one named after the app settles any doubt.
func FindTCPBackend(m *manifest.Manifest, app, service, port string) (Backend, error) {
	return m.TCPBackend(app, service, port)
}

// SharePort reports whether two backends may lead to one port of one pod.
// Selectors do not count, as different ones can pick the same pod.
func SharePort(m *manifest.Manifest, a, b Backend) bool {
	return m.SharePort(a, b)
}

// URLs are the addresses of the chart's own Ingresses.
func URLs(m *manifest.Manifest) (urls []string) {
	return m.URLs()
}

type Client struct {
	Unsplit *unsplit.Cluster
}

// UseController says which Traefik serves the cluster's websites.
func (c *Client) UseController(ingress Controller) {
	c.Unsplit.UseIngress(ingress)
}

// FindController looks for a Traefik that the cluster already has.
func (c *Client) FindController(ctx context.Context) (ingress Controller, found bool, err error) {
	return c.Unsplit.FindIngress(ctx)
}

// TraefikIsComing reports whether k3s is about to install its Traefik, which
// it does some time after its API server is up.
func (c *Client) TraefikIsComing(ctx context.Context) bool {
	return c.Unsplit.TraefikIsComing(ctx)
}

// AddRedirect gives someone else's Traefik what dodo's routes need of it.
func (c *Client) AddRedirect(ctx context.Context) error {
	return c.Unsplit.AddRedirect(ctx)
}

// UseCallback says how the cluster reaches dodo.
func (c *Client) UseCallback(d Callback) {
	c.Unsplit.UseDoor(d)
}

// ApplyCallback applies what leads from the cluster to dodo, and returns its objects
// and the address at which pods find it. That stays as it was, if it can.
func (c *Client) ApplyCallback(ctx context.Context, before store.Door) (objects []store.Object, service netip.Addr, err error) {
	return c.Unsplit.OpenDoor(ctx, before)
}

// ProbeCallback has Traefik itself ask dodo, and returns why that fails.
func (c *Client) ProbeCallback(ctx context.Context) error {
	return c.Unsplit.ProbeDoor(ctx)
}

// Publish makes an app's routes the given ones, and returns their objects.
// before is what the last Publish returned.
func (c *Client) Publish(ctx context.Context, space kube.Namespace, app string, routes Routes, before []store.Object) ([]store.Object, error) {
	return c.Unsplit.Publish(ctx, space, app, routes, before)
}

// Routes are the objects that lead to an app.
func (c *Client) Routes(space kube.Namespace, app string, r Routes) apply.Set {
	return c.Unsplit.Routes(space, app, r)
}

// TakenPorts returns the node ports of all Services but the app's own.
func (c *Client) TakenPorts(ctx context.Context, space kube.Namespace, app string) (map[int]bool, error) {
	return c.Unsplit.TakenPorts(ctx, space, app)
}

// Certificates are the Secrets from which the ingress takes a space's
// certificates. Every website names the first. Traefik picks from all that it
// has by name, so each further one needs only an Ingress that loads it.
func (c *Client) Certificates(space kube.Namespace, list []Certificate) apply.Set {
	return c.Unsplit.Certificates(space, list)
}

// AwaitWebsite returns once a website is served, behind its guard if it has one.
// It gives up quietly: an app's own 404 can look like Traefik's.
func (c *Client) AwaitWebsite(ctx context.Context, app string, site Website) {
	c.Unsplit.AwaitWebsite(ctx, app, site)
}

// AwaitUnguarded returns once a website has lost its guard, and maybe for a moment its route. Until then the gate lets
// everybody pass, so the page itself does not tell the old route from the new.
func (c *Client) AwaitUnguarded(ctx context.Context, site Website) {
	c.Unsplit.AwaitUnguarded(ctx, site)
}

// AwaitWithdrawn returns once an address has lost its route.
func (c *Client) AwaitWithdrawn(ctx context.Context, url string) {
	c.Unsplit.AwaitWithdrawn(ctx, url)
}

// Dial connects to a ready pod of a backend.
func (c *Client) Dial(ctx context.Context, space kube.Namespace, backend Backend) (net.Conn, error) {
	return c.Unsplit.Dial(ctx, space, backend)
}
