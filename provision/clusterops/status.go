package clusterops

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"dodo/deploy/kube"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/relay"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/text"
)

// Node is one machine of a cluster.
type Node = kube.Node

// The states of a Cluster.
const (
	Healthy       = "healthy"
	Bootstrapping = "bootstrapping"
	Failed        = "failed"
	Unreachable   = "unreachable"
	Removing      = "removing"
)

// Cluster is a cluster as server admins see it.
type Cluster struct {
	Name string `json:"name"`
	// State is explained by Problem.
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
	// AdvertiseURL is that of its callback endpoint, and CallbackAddress what that leads to.
	AdvertiseURL    string         `json:"advertiseURL"`
	CallbackProblem string         `json:"advertiseProblem,omitempty"`
	CallbackAddress netip.AddrPort `json:"advertiseAddress,omitzero"`
	// Agent is that of a cluster which has joined by itself.
	Agent *Agent `json:"agent,omitempty"`
}

// Agent is how a cluster's tunnel is doing.
type Agent struct {
	Key       string `json:"key"`
	Connected bool   `json:"connected"`
	// From and Since are those of its connection.
	From  string       `json:"from,omitempty"`
	Since time.Time    `json:"since,omitzero"`
	Relay relay.Status `json:"relay"`
}

// NeedCluster refuses all but the name of one cluster.
func (s *Service) NeedCluster(actor *authz.Actor, name string) error {
	if err := actor.NeedAdmin(); err != nil {
		return err
	}
	_, err := s.find(name)
	return err
}

// List returns all clusters or, with a name, one.
func (s *Service) List(ctx context.Context, actor *authz.Actor, name string) ([]Cluster, error) {
	var records []store.Cluster
	held := map[string][]string{}
	err := s.Store.View(func(tx *store.Tx) error {
		if err := actor.NeedAdminIn(tx); err != nil {
			return err
		}
		for _, cluster := range store.Clusters.Keys(tx, "") {
			held[cluster] = store.EnvNamesOn(tx, cluster)
		}
		if name == "" {
			records = store.Clusters.List(tx, "")
			return nil
		}
		record, err := target.FindCluster(tx, name)
		records = []store.Cluster{record}
		return err
	})
	if err != nil {
		return nil, err
	}
	list := make([]Cluster, len(records))
	background.Parallel(len(records), func(i int) {
		list[i] = s.describe(ctx, records[i])
		list[i].Environments = append([]string{}, held[records[i].Name]...)
	})
	return list, nil
}

func (s *Service) describe(ctx context.Context, record store.Cluster) Cluster {
	view := Cluster{
		Name: record.Name, State: Healthy, Nodes: []Node{}, Bootstrap: record.Bootstrap, Job: record.Job,
		Labels: map[string]string{}, PublicIPs: s.Domains.IngressIPs(record),
		AdvertiseURL:    s.Clusters.AdvertiseURLOf(record),
		CallbackProblem: record.Callback.Problem,
		CallbackAddress: record.Callback.Addr,
	}
	maps.Copy(view.Labels, record.Labels)
	if link := s.Clusters.Link(record.Name); link != nil {
		view.Agent = &Agent{Key: link.Key, Relay: s.Relay.StatusOf(record.Name)}
		view.Agent.From, view.Agent.Since, view.Agent.Connected = link.Peer()
	}
	c := s.Clusters.Get(record.Name)
	if c == nil {
		view.State = Removing
		return view
	}
	view.Server = c.Kube.APIAddress()
	blind := c.Kube.BestEffort(ctx, func(ctx context.Context) (err error) {
		view.Version, err = c.Kube.Version(ctx)
		if err != nil {
			return err
		}
		nodes, err := c.Kube.Nodes(ctx)
		view.Nodes = append(view.Nodes, nodes...)
		return err
	})
	switch job, _ := s.Engine.Get(record.Job); {
	case record.Leaving:
		view.State = Removing
	case blind != nil:
		view.State, view.Problem = Unreachable, blind.Error()
	case !c.IsReady() && job.State.Ended():
		view.State = Failed
		view.Problem = fmt.Sprintf("its bootstrap has ended: %s; go on with: ssh dodo job retry %s",
			text.FirstLine(job.Error), job.ID)
	case !c.IsReady():
		view.State = Bootstrapping
	case !slices.ContainsFunc(view.Nodes, func(n Node) bool { return n.Ready }):
		view.State, view.Problem = Failed, "none of its nodes is ready"
	}
	return view
}
