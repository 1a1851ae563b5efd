package clusterops

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"

	"dodo/deploy"
	"dodo/store/util/errs"
)

// Home is the cluster beside a `dodo join`, as its admin's credentials show it. Those go no further.
type Home struct {
	found inspection
}

// InspectHome looks at the cluster of a kubeconfig, and changes nothing. What it finds is for dodo to judge.
func InspectHome(ctx context.Context, file string, data []byte) (Home, error) {
	found, err := inspect(ctx, file, Candidate{Kubeconfig: data, machine: "this machine"})
	if err == nil && found.Version == "" {
		err = found.check.Err()
	}
	return Home{found}, err
}

// Application returns one that still lacks its token and flags.
func (h Home) Application() Application {
	return Application{Server: h.found.check.Server, Findings: h.found.Findings}
}

func (h Home) connect() (*deploy.Cluster, error) {
	return deploy.Connect("to join", h.found.kubeconfig, nil, nil)
}

// Locate returns the API server's host and port, and the address of the node that this machine is, if it is one.
func (h Home) Locate(ctx context.Context) (apiServer string, node netip.Addr, err error) {
	c, err := h.connect()
	if err != nil {
		return "", node, err
	}
	defer c.Kube.Close()
	u, err := url.Parse(c.Kube.APIAddress())
	if err != nil {
		return "", node, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	node, err = c.Kube.LocalNodeAddress(ctx)
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)), node, err
}

// CreateAccount makes a dodo's own account, and returns its kubeconfig.
func (h Home) CreateAccount(ctx context.Context, server string) ([]byte, error) {
	c, err := h.connect()
	if err != nil {
		return nil, err
	}
	defer c.Kube.Close()
	kubeconfig, _, err := createAccount(ctx, c, server)
	if err != nil {
		return nil, errs.Unavailable.Errorf("cannot make dodo's account in the cluster: %s", requestFailure(err)).
			Hint("the token is still good, so mend that and run this again")
	}
	return kubeconfig, nil
}
