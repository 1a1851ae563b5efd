package clusters

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"dodo/deploy"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/queue"
	"dodo/provision/target"
	"dodo/store"
)

// settleTime gathers the events of one kubectl command into one check for drift.
const settleTime = 200 * time.Millisecond

// Cluster is a registered cluster and the connection to it.
type Cluster struct {
	*deploy.Cluster
	Name string
	// DriftQueue names the repositories whose objects here may have drifted, or is kube.AllEnvs.
	DriftQueue queue.Queue[string]

	// life ends when dodo stops looking after the cluster.
	life context.Context
	stop context.CancelFunc
	// ready is closed once the bootstrap is done.
	ready     chan struct{}
	readyOnce sync.Once

	// callbackMu is held while the callback endpoint changes. callbackKnown means that its record fits today's flags.
	callbackMu     sync.Mutex
	callbackKnown  atomic.Bool
	callbackFailed chan struct{}
	standbyChanged chan struct{}

	// networkMu is held while its network is inspected.
	networkMu sync.Mutex
}

func newCluster(ctx context.Context, conn *deploy.Cluster, record store.Cluster) *Cluster {
	c := &Cluster{
		Cluster: conn, Name: record.Name, ready: make(chan struct{}),
		callbackFailed: make(chan struct{}, 1), standbyChanged: make(chan struct{}, 1),
	}
	c.life, c.stop = context.WithCancel(ctx)
	c.DriftQueue = queue.New[string](c.life)
	c.Kube.Watches.OnPossibleDrift(c.CheckForDrift)
	c.Kube.UseNetwork(record.Network)
	c.Ingress.UseController(ingress.Controller{
		Class: record.IngressClass, Namespace: record.IngressNamespace, Foreign: record.IngressForeign,
	})
	if record.Bootstrap >= BootstrapVersion {
		c.SetReady()
	}
	return c
}

// CheckForDrift has the objects of a repository looked at soon.
func (c *Cluster) CheckForDrift(repository string) { c.DriftQueue.AddAfter(repository, settleTime) }

// SetReady says that the bootstrap is done.
func (c *Cluster) SetReady() { c.readyOnce.Do(func() { close(c.ready) }) }

// Ready is closed once the bootstrap is done.
func (c *Cluster) Ready() <-chan struct{} { return c.ready }

// IsReady reports whether the bootstrap is done.
func (c *Cluster) IsReady() bool {
	select {
	case <-c.ready:
		return true
	default:
		return false
	}
}

// IsUsable reports whether the cluster is ready, and not known to be down.
func (c *Cluster) IsUsable() bool { return c.IsReady() && c.Kube.Unreachable() == nil }

// Namespace is where a target's apps run.
func Namespace(at target.Target) kube.Namespace {
	ref := at.Ref()
	if ref.IsInfra() {
		return kube.System
	}
	return kube.Namespace{Env: ref.Env, ID: ref.ID}
}

// EnvNamespace is that of an environment.
func EnvNamespace(env store.Env) kube.Namespace { return Namespace(target.OfEnv(env)) }

// Confinement is what a target's apps get at their next change.
func (c *Cluster) Confinement(at target.Target) store.Confinement {
	env, isEnv := at.(target.Env)
	if !isEnv {
		return store.Confinement{}
	}
	return store.Confinement{NoRawSockets: !env.Record.RawSockets, AwaitPolicy: c.Kube.Network().LatePolicy}
}

// DialApp connects to a port of one of an app's Services.
func (c *Cluster) DialApp(ctx context.Context, at target.Target, app, service, port string) (net.Conn, error) {
	serving, err := c.Helm.Serving(ctx, Namespace(at), app)
	if err != nil {
		return nil, err
	}
	backend, err := ingress.FindTCPBackend(serving, app, service, port)
	if err != nil {
		return nil, err
	}
	return c.Ingress.Dial(ctx, Namespace(at), backend)
}
