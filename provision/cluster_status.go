package provision

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"dodo/deploy/kube"
	"dodo/store"
	"dodo/store/util/text"
)

// Node is one machine of a cluster.
type Node = kube.Node

// Cluster is a cluster as server admins see it.
type Cluster struct {
	Name string `json:"name"`
	// State is healthy, bootstrapping, failed, unreachable or removing. Problem says more.
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	Server  string `json:"server"`
	Version string `json:"version"`
	Nodes   []Node `json:"nodes"`
	// Bootstrap is the version that the cluster has, and Job the latest that bootstraps it.
	Bootstrap    int               `json:"bootstrap"`
	Job          string            `json:"job"`
	Labels       map[string]string `json:"labels"`
	PublicIPs    []netip.Addr      `json:"publicIPs"`
	Environments []string          `json:"environments"`
	AdvertiseURL string            `json:"advertiseURL"`
	DoorProblem  string            `json:"advertiseProblem,omitempty"`
	// DoorAddress is what AdvertiseURL leads to.
	DoorAddress netip.AddrPort `json:"advertiseAddress,omitzero"`
}

const (
	clusterHealthy     = "healthy"
	clusterUnreachable = "unreachable"
)

// Clusters lists all or, with a name, one.
func (a *Actor) Clusters(ctx context.Context, name string) (list []Cluster, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		if err := a.needAdmin(tx); err != nil || name == "" {
			return err
		}
		_, err := findCluster(tx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return a.clusterViews(ctx, name)
}

func (s *Service) clusterViews(ctx context.Context, name string) (list []Cluster, err error) {
	var records []store.Cluster
	envs := map[string][]string{}
	err = s.store.View(func(tx *store.Tx) error {
		records = slices.DeleteFunc(store.Clusters.List(tx, ""), func(r store.Cluster) bool { return name != "" && r.Name != name })
		for _, env := range store.Envs.Scan(tx, "") {
			envs[env.Cluster] = append(envs[env.Cluster], env.Name)
		}
		return nil
	})
	list = make([]Cluster, len(records))
	sideBySide(records, func(i int) {
		list[i] = s.clusterView(ctx, records[i])
		list[i].Environments = append([]string{}, envs[records[i].Name]...)
	})
	return list, err
}

func (s *Service) clusterView(ctx context.Context, record store.Cluster) Cluster {
	view := Cluster{
		Name: record.Name, State: clusterHealthy, Nodes: []Node{}, Bootstrap: record.Bootstrap, Job: record.Job, Labels: map[string]string{},
		PublicIPs: s.publicIPs(record), AdvertiseURL: s.advertiseURL(record), DoorProblem: record.Callback.Problem, DoorAddress: record.Callback.Addr,
	}
	maps.Copy(view.Labels, record.Labels)
	c := s.cluster(record.Name)
	if c == nil {
		view.State = "removing"
		return view
	}
	view.Server = c.Kube.APIAddress()
	blind := c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) {
		if view.Version, err = c.Kube.Version(ctx); err != nil {
			return err
		}
		nodes, err := c.Kube.Nodes(ctx)
		view.Nodes = append(view.Nodes, nodes...)
		return err
	})
	switch job, _ := s.engine.Get(record.Job); {
	case record.Leaving:
		view.State = "removing"
	case blind != nil:
		view.State, view.Problem = clusterUnreachable, blind.Error()
	case !c.isReady() && job.State.Ended():
		view.State, view.Problem = "failed", fmt.Sprintf("its bootstrap has ended: %s; go on with: ssh dodo job retry %s", text.FirstLine(job.Error), job.ID)
	case !c.isReady():
		view.State = "bootstrapping"
	case !slices.ContainsFunc(view.Nodes, func(n Node) bool { return n.Ready }):
		view.State, view.Problem = "failed", "none of its nodes is ready"
	}
	return view
}
