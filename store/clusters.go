package store

import (
	"net/netip"
	"slices"
)

// Clusters holds the registered ones, by name.
const Clusters Table[Cluster] = "clusters"

// Cluster is a registered Kubernetes cluster. Its kubeconfig is sealed.
type Cluster struct {
	Name string `json:"name"`
	// Identity tells it from every other cluster, whatever its address.
	Identity string            `json:"identity,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	// PublicIPs and AdvertiseURL, if they are empty, are the server's.
	PublicIPs    []netip.Addr `json:"publicIPs,omitempty"`
	AdvertiseURL string       `json:"advertiseURL,omitempty"`
	// Given is the Digest of the last --kubeconfig, so that the same file changes nothing.
	Given string `json:"given,omitempty"`
	// Borrowed means that the credentials are still those that dodo was given.
	Borrowed bool `json:"borrowed,omitempty"`
	// TakeOver and Restored are for its next bootstrap: to lock other dodos out, and to see what it has lost.
	TakeOver bool `json:"takeOver,omitempty"`
	Restored bool `json:"restored,omitempty"`
	Leaving  bool `json:"leaving,omitempty"`
	// Bootstrap is the version of the last finished bootstrap; 0 is none.
	Bootstrap int    `json:"bootstrap"`
	Job       string `json:"job"`
	// IngressClass is served by the Traefik whose pods are in IngressNamespace.
	IngressClass     string `json:"ingressClass,omitempty"`
	IngressNamespace string `json:"ingressNamespace,omitempty"`
	// IngressForeign means that dodo did not install that Traefik.
	IngressForeign bool     `json:"ingressForeign,omitempty"`
	Callback       Callback `json:"door,omitzero"`
	Network        Network  `json:"network,omitzero"`
	// PullsImages means that its nodes have been given a way to the images that dodo keeps.
	PullsImages bool         `json:"pullsImages,omitempty"`
	Standby     StandbyState `json:"standby,omitempty"`
	// Agent is set for a cluster that has joined by itself, and is reached only through that.
	Agent *Agent `json:"agent,omitempty"`
}

// StandbyState is that of the pod that answers for the gate while dodo is down.
type StandbyState string

const (
	NoStandby StandbyState = ""
	// StandbyOnTrial means that the ingress has not been seen to reach dodo by the standby's name.
	StandbyOnTrial StandbyState = "trial"
	StandbyInUse   StandbyState = "used"
)

// Network is what dodo has found out about a cluster's network, and fits isolation and published ports to.
type Network struct {
	// Resolvers are the addresses at which pods ask for names.
	Resolvers []netip.Addr `json:"resolvers,omitempty"`
	// LocalAddresses are the public ones of dodo's machine, if that is a node.
	LocalAddresses []netip.Addr `json:"localAddresses,omitempty"`
	// APIServers are the addresses behind the Service kubernetes, which on a managed cluster are no node's.
	APIServers []netip.Addr `json:"apiServers,omitempty"`
	// LatePolicy means that network policy takes effect a moment after a pod has started.
	LatePolicy bool `json:"latePolicy,omitempty"`
	// NodePortsOnly means that a load balancer would add nothing to a node port, and cost a pod on every node.
	NodePortsOnly bool `json:"nodePortsOnly,omitempty"`
}

// Equal reports whether nothing differs.
func (n Network) Equal(other Network) bool {
	return slices.Equal(n.Resolvers, other.Resolvers) && slices.Equal(n.LocalAddresses, other.LocalAddresses) &&
		slices.Equal(n.APIServers, other.APIServers) &&
		n.LatePolicy == other.LatePolicy && n.NodePortsOnly == other.NodePortsOnly
}

// Callback is dodo's callback endpoint: how a cluster's ingress and pods reach it.
type Callback struct {
	URL  string         `json:"url"`
	Addr netip.AddrPort `json:"addr,omitzero"`
	// Service is the address in the cluster that leads to Addr.
	Service netip.Addr `json:"service,omitzero"`
	Objects []Object   `json:"objects,omitempty"`
	CallbackProblem
}

// CallbackProblem is empty if the ingress was seen to reach dodo.
type CallbackProblem struct {
	// Problem is the whole message, and Cause and Fix are its parts. An earlier dodo has stored only the first.
	Problem string `json:"problem,omitempty"`
	Cause   string `json:"cause,omitempty"`
	Fix     string `json:"fix,omitempty"`
}
