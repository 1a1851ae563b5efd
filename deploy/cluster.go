// Package deploy connects to a Kubernetes cluster, and holds one value of each part that works on it.
// It and the packages below it, which docs/architecture.md maps, are all that talks to a cluster or imports Helm.
package deploy

import (
	"context"

	"dodo/deploy/account"
	"dodo/deploy/builder"
	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/deploy/k3s"
	"dodo/deploy/kube"
	"dodo/deploy/meter"
	"dodo/deploy/oneoff"
	"dodo/deploy/relocate"
	"dodo/deploy/render"
	"dodo/deploy/tenancy"
	"dodo/deploy/transfer"
	"dodo/deploy/volume"
	"dodo/deploy/workload"
	"dodo/store"
)

// Cluster is one cluster, by its parts. Their methods that take a context are meant to be called inside Kube.Do.
type Cluster struct {
	Kube      *kube.Conn
	Accounts  *account.Client
	Workloads *workload.Client
	Ingress   *ingress.Client
	Tenancy   *tenancy.Client
	Helm      *helm.Client
	Volumes   *volume.Client
	OneOffs   *oneoff.Client
	Transfers *transfer.Client
	Builders  *builder.Client
	Meter     *meter.Client
	K3s       *k3s.Client
	Moves     *relocate.Client
}

// Connect prepares a connection from what kube.ReadKubeconfig returned. It sends
// nothing yet, so it works while the cluster is down. tunnel may be nil.
func Connect(name string, kubeconfig []byte, tunnel kube.Tunnel, renderer *render.Pool) (*Cluster, error) {
	conn, err := kube.Connect(name, kubeconfig, tunnel)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Kube: conn, Accounts: account.New(conn), Workloads: workload.New(conn), Ingress: ingress.New(conn)}
	c.Tenancy = tenancy.New(conn, c.Ingress)
	c.Helm = helm.New(conn, renderer, c.Ingress, c.Tenancy)
	c.Volumes = volume.New(conn, c.Helm)
	c.OneOffs = oneoff.New(conn, c.Workloads, c.Volumes)
	c.Transfers = transfer.New(conn, c.OneOffs, c.Workloads)
	c.Builders = builder.New(conn, c.Tenancy, c.Workloads)
	c.Meter = meter.New(conn, c.Workloads, c.Volumes, c.OneOffs)
	c.K3s, c.Moves = k3s.New(conn), relocate.New(conn)
	return c, nil
}

// InspectNetwork finds out what the cluster's network is like. What it cannot ask now stays as it was before.
func (c *Cluster) InspectNetwork(ctx context.Context, before store.Network) (now store.Network, err error) {
	now.Resolvers, err = c.Kube.Resolvers(ctx, before.Resolvers)
	if err != nil {
		return now, err
	}
	now.LocalAddresses, err = c.Kube.LocalPublicAddresses(ctx)
	if err != nil {
		return now, err
	}
	now.APIServers, err = c.Kube.APIServers(ctx)
	if err != nil {
		return now, err
	}
	now.LatePolicy, err = c.K3s.HasLatePolicy(ctx)
	if err != nil {
		return now, err
	}
	balancers, err := c.K3s.Balancers(ctx)
	now.NodePortsOnly = balancers.ServiceLB && !balancers.MetalLB
	return now, err
}
