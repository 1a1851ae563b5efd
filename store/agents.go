package store

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// The tables of clusters that join by themselves.
const (
	ClusterInvites Table[ClusterInvite] = "cluster-invites" // by the hash of the token's secret
	// Forwards are the objects by which a cluster passes on the visitors of environments that run elsewhere.
	Forwards Table[[]Object] = "forwards" // by cluster
)

// ClusterInvite lets whoever has its token register one cluster. It stays for a while after its end, so that a late
// token can be told why it no longer works.
type ClusterInvite struct {
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
	// Renews means that the cluster was registered when the invitation was made.
	Renews bool `json:"renews,omitempty"`
	// By has made it with the key ByKey, whose rights the joining side borrows.
	By    string `json:"by"`
	ByKey string `json:"byKey"`
	// These are as for `cluster add`.
	Labels    []string     `json:"labels,omitempty"`
	PublicIPs []netip.Addr `json:"publicIPs,omitempty"`
	With      []string     `json:"with,omitempty"`
	NoStorage bool         `json:"noStorage,omitempty"`

	Expires time.Time `json:"expires"`
	Used    time.Time `json:"used,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// Agent is the program beside a cluster that keeps its tunnel to dodo open.
type Agent struct {
	// Key is the fingerprint of its key, and Invite the ID of the invitation by which it came.
	Key    string `json:"key"`
	Invite string `json:"invite"`
	// Callback is where it takes the cluster's connections to dodo.
	Callback netip.AddrPort `json:"callback"`
	// Sources are the addresses from which it may reach Traefik.
	Sources []netip.Addr `json:"sources,omitempty"`
	Proxy   ProxyState   `json:"proxy,omitempty"`
}

// ProxyState is what Traefik was last seen to do with the PROXY protocol of an agent.
type ProxyState string

const (
	// ProxyRefused means that it fails such a connection, so visitors are relayed without their address.
	ProxyRefused ProxyState = ""
	// ProxyIgnored means that it takes the connection, and does not trust the agent's word.
	ProxyIgnored ProxyState = "ignored"
	// ProxyTrusted means that apps see their visitors' addresses.
	ProxyTrusted ProxyState = "trusted"
)

// SourceList spells the Sources as Traefik takes them. It is empty with no agent.
func (a *Agent) SourceList() string {
	if a == nil {
		return ""
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(a.Sources), "[]"), " ", ",")
}
