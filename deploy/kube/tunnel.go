package kube

import (
	"cmp"
	"net"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Tunnel leads to an API server that dodo cannot dial.
type Tunnel interface {
	// APIAddress is on this machine, and stands in for the one in the kubeconfig.
	APIAddress() string
	// Trouble says why that leads nowhere now, if the tunnel knows.
	Trouble() error
	// Watch returns a function that says why the tunnel has broken since, if it has.
	Watch() (broken func() error)
}

// through returns a kubeconfig that goes by a tunnel, and still expects the certificate of its own server.
func through(tunnel Tunnel, kubeconfig []byte) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, cluster := range config.Clusters {
		server, _, err := rest.DefaultServerURL(cluster.Server, "", schema.GroupVersion{}, true)
		if err != nil {
			return nil, err
		}
		cluster.TLSServerName = cmp.Or(cluster.TLSServerName, server.Hostname())
		server.Host = tunnel.APIAddress()
		cluster.Server, cluster.ProxyURL = server.String(), ""
	}
	return clientcmd.Write(*config)
}

// watchTunnel is Tunnel.Watch, also for a cluster that has none.
func (l *link) watchTunnel() (broken func() error) {
	if tunnel := l.credentials.Load().tunnel; tunnel != nil {
		return tunnel.Watch()
	}
	return func() error { return nil }
}

// IsThisMachine reports whether a node with an address is dodo's own machine. Behind a tunnel, a node may have the same
// private address as that, and be another.
func (c *Conn) IsThisMachine(ip string) bool {
	return c.credentials.Load().tunnel == nil && hasAddress(ip)
}

func hasAddress(ip string) bool {
	addrs, _ := net.InterfaceAddrs() // with none, the API server is the way
	return slices.ContainsFunc(addrs, func(addr net.Addr) bool {
		prefix, ok := addr.(*net.IPNet)
		return ok && prefix.IP.String() == ip
	})
}
