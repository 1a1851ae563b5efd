// Package helm installs, rolls back and removes releases, and reads Helm's records of them. Charts are
// rendered in a child process; Helm then runs on a stand-in chart, and reaches the cluster through package apply.
package helm

import (
	"time"

	"dodo/deploy/compose"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/render"
	"dodo/deploy/tenancy"
	"dodo/store"
	"dodo/store/util/errs"
)

// ErrNotDeployed means that Helm has no record of the release that dodo installed.
var ErrNotDeployed error = errs.Conflict.Errorf("the app has no deployed release")

// Client manages the releases of one cluster.
type Client struct {
	conn     *kube.Conn
	renderer *render.Pool
	ingress  *ingress.Client
	tenancy  *tenancy.Client
	serving  *servingCache
}

// New returns a Client.
func New(conn *kube.Conn, renderer *render.Pool, routes *ingress.Client, tenants *tenancy.Client) *Client {
	return &Client{conn: conn, renderer: renderer, ingress: routes, tenancy: tenants, serving: newServingCache()}
}

// Release is a chart with its values, to be run under a name.
type Release struct {
	Namespace kube.Namespace
	Name      string
	Chart     []byte // an archive
	// Compose, if it is set, takes the place of Chart.
	Compose *compose.Input
	Values  map[string]any
	Patches store.Patches
	// Domains and Allowed are its environment's.
	Domains []string
	Allowed store.Allowances
	// FailFast gives up on pods that keep crashing, as there is a release to go back to.
	// Without it they may be waiting for their database.
	FailFast bool
	// StartTimeout, unless it is zero, gives up on a pod that runs for so long without passing its check.
	StartTimeout time.Duration
	// IsCode means that its pods run the user's own code, as workload.Waiter takes that.
	IsCode bool
	// Withheld are kinds whose objects Helm records, and the cluster does not get yet.
	Withheld []string
}

func (r Release) request() render.Request {
	values := []byte("{}")
	if r.Values != nil {
		values = object.JSON(r.Values)
	}
	req := render.Request{Chart: r.Chart, Values: values, Name: r.Name, Namespace: r.Namespace.Name(), Revision: 1}
	if r.Compose != nil {
		in := *r.Compose
		in.Values, req.Chart, req.Compose = values, nil, &in
	}
	return req
}
