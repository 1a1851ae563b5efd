package deploy

import (
	"dodo/deploy/account"
	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/deploy/internal/unsplit"
	"dodo/deploy/kube"
	"dodo/deploy/render"
	"dodo/deploy/tenancy"
	"dodo/deploy/volume"
	"dodo/deploy/workload"
)

// Cluster is one cluster, by its parts.
type Cluster struct {
	Kube      *kube.Conn
	Accounts  *account.Client
	Workloads *workload.Client
	Ingress   *ingress.Client
	Tenancy   *tenancy.Client
	Helm      *helm.Client
	Volumes   *volume.Client
}

// Connect prepares a connection. It sends nothing yet.
func Connect(name string, kubeconfig []byte, renderer *render.Pool) (*Cluster, error) {
	c, err := unsplit.Connect(name, kubeconfig, renderer)
	if err != nil {
		return nil, err
	}
	return &Cluster{
		Kube:      &kube.Conn{Unsplit: c, Watches: &kube.Watches{Unsplit: c}},
		Accounts:  &account.Client{Unsplit: c},
		Workloads: &workload.Client{Unsplit: c},
		Ingress:   &ingress.Client{Unsplit: c},
		Tenancy:   &tenancy.Client{Unsplit: c},
		Helm:      &helm.Client{Unsplit: c},
		Volumes:   &volume.Client{Unsplit: c},
	}, nil
}
