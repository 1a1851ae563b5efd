// Package unsplit is what has not yet moved to its own package of everything that talks to a Kubernetes cluster: Helm
// releases, dodo's own objects, and the watches that tell how they are doing.
package unsplit

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/klog/v2"

	"dodo/deploy/render"
)

// What dodo marks its objects with.
const (
	fieldManager   = "dodo"
	envLabel       = "dodo/env"
	appLabel       = "dodo/app"
	idLabel        = "dodo/env-id"
	hashAnnotation = "dodo/hash"
	rollAnnotation = "dodo/secrets"
	// ownPrefix starts the name of every object that dodo puts beside a tenant's.
	ownPrefix = "dodo-"
)

func init() {
	// client-go logs every retry; dodo reports trouble once, in its own words.
	klog.SetLogger(logr.Discard())
}

// Space is where apps run: an environment's namespace, or dodo's own.
type Space struct {
	// Env and ID are empty for dodo's own.
	Env, ID string
}

// System is dodo's own space, for infrastructure apps.
var System = Space{}

// Namespace is the space's name in the cluster.
func (s Space) Namespace() string {
	if s == System {
		return "dodo-system"
	}
	return "env-" + s.Env
}

// installer is the user who installs the space's charts. It is no service
// account, so no pod can run as it.
func (s Space) installer() string {
	if s == System {
		return ""
	}
	return "dodo:installer:" + s.Env
}

// Cluster is the connection to one cluster. Its methods that take a context
// are meant to be called inside Do.
type Cluster struct {
	*link
	// config has no real address or credentials; the link adds those.
	config   *rest.Config
	admin    *client
	api      *api
	watches  *watches
	renderer *render.Pool
	traefik  atomic.Pointer[Ingress]
	way      atomic.Pointer[Door]
	close    context.CancelFunc
	// heldPorts are the node ports that the API server has lately refused.
	heldPorts sync.Map
	serving   servingCache
}

// Connect prepares a connection from what ReadKubeconfig returned. It sends
// nothing yet, so it works while the cluster is down.
func Connect(name string, kubeconfig []byte, renderer *render.Pool) (c *Cluster, err error) {
	// The engine bounds the work, and the API server has its own fairness.
	c = &Cluster{renderer: renderer, config: &rest.Config{Host: "https://cluster", QPS: -1, UserAgent: fieldManager, WarningHandler: rest.NoWarnings{}}}
	c.serving.entries = cache.NewLRUExpireCache(maxServing)
	var ctx context.Context
	ctx, c.close = context.WithCancel(context.Background())
	c.link = newLink(ctx, name)
	if err := c.UseKubeconfig(kubeconfig); err != nil {
		return nil, fmt.Errorf("cluster %s: %w", name, err)
	}
	if c.admin, err = c.clientAs(""); err != nil {
		return nil, err
	}
	if c.api, err = newAPI(c.config, c.link); err != nil {
		return nil, err
	}
	c.watches = newWatches(ctx, c.link, c.admin.dynamic)
	return c, nil
}

// Close ends the watches.
func (c *Cluster) Close() { c.close() }

// client reaches the cluster as one user. All share one connection.
type client struct {
	transport http.RoundTripper
	dynamic   dynamic.Interface
	core      corev1client.CoreV1Interface
}

func (c *Cluster) clientAs(user string) (cl *client, err error) {
	cl = &client{transport: c.link}
	if user != "" {
		cl.transport = transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user}, c.link)
	}
	shared := &http.Client{Transport: cl.transport}
	if cl.dynamic, err = dynamic.NewForConfigAndClient(c.config, shared); err != nil {
		return nil, err
	}
	typed := rest.CopyConfig(c.config)
	typed.ContentType = runtime.ContentTypeProtobuf
	cl.core, err = corev1client.NewForConfigAndClient(typed, shared)
	return cl, err
}

// Name is the name of the namespace.
func (s Space) Name() string { return s.Namespace() }
