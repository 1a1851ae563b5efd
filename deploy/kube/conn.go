// Package kube owns the connection to one cluster: its credentials, whether it can be reached, which kinds
// it serves, streams to its pods, and the watches on what dodo has labelled. It knows nothing of charts or routes.
package kube

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"dodo/store"
	"dodo/store/util/errs"
)

func init() {
	// client-go logs every retry; dodo reports trouble once, in its own words.
	klog.SetLogger(logr.Discard())
}

// Conn is the connection to one cluster. Its methods that take a context are meant to be called inside Do.
type Conn struct {
	*link
	// Admin has dodo's own rights.
	Admin     *Client
	Discovery *Discovery
	Watches   *Watches

	// config has no real address or credentials; the link adds those.
	config *rest.Config
	close  context.CancelFunc

	network atomic.Pointer[store.Network]
}

// Connect prepares a connection from what ReadKubeconfig returned. It sends
// nothing yet, so it works while the cluster is down. tunnel may be nil.
func Connect(name string, kubeconfig []byte, tunnel Tunnel) (*Conn, error) {
	life, cancel := context.WithCancel(context.Background())
	c := &Conn{link: newLink(life, name), close: cancel}
	c.config = &rest.Config{
		Host:           "https://cluster",
		QPS:            -1, // the engine bounds the work, and the API server has its own fairness
		UserAgent:      FieldManager,
		WarningHandler: rest.NoWarnings{},
	}
	if err := c.UseKubeconfig(kubeconfig, tunnel); err != nil {
		return nil, fmt.Errorf("cluster %s: %w", name, err)
	}
	var err error
	c.Admin, err = c.As("")
	if err != nil {
		return nil, err
	}
	c.Discovery, err = newDiscovery(c.config, c.link)
	if err != nil {
		return nil, err
	}
	c.Watches = newWatches(life, c.link, c.Admin.Dynamic, c.Discovery)
	return c, nil
}

// Name is the cluster's name in dodo.
func (c *Conn) Name() string { return c.name }

// Close ends the watches.
func (c *Conn) Close() { c.close() }

// Ping makes one request, so that Do can tell whether the cluster is there.
func (c *Conn) Ping(ctx context.Context) error {
	return c.Admin.Core.RESTClient().Get().AbsPath("version").Do(ctx).Error()
}

// bestEffortTimeout is how long a check waits for a cluster before it does without.
const bestEffortTimeout = 2 * time.Second

// BestEffort is Do for a caller who can manage without the answer.
func (c *Conn) BestEffort(ctx context.Context, fn func(context.Context) error) error {
	slow := errs.Unavailable.Errorf("cluster %s is slow to answer", c.name)
	ctx, cancel := context.WithTimeoutCause(ctx, bestEffortTimeout, slow)
	defer cancel()
	return c.Do(ctx, fn)
}

// gracePeriod is the time to leave things in order after the work was cut short.
const gracePeriod = 3 * time.Second

// WithGrace returns a context that outlives ctx by a moment, for requests that a cancel should not cut off.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}
