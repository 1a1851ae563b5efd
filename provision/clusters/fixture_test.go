package clusters

import (
	"fmt"
	"net"
	"testing"

	"dodo/provision/background"
	"dodo/store"
	"dodo/store/storetest"
)

const kubeconfigForm = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s"}}]
users: [{name: test, user: {token: test}}]
`

// downKubeconfig leads to a port of the test's own, which hangs up on every caller.
func downKubeconfig(t *testing.T) []byte {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	storetest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return fmt.Appendf(nil, kubeconfigForm, listener.Addr())
}

// newRegistry has a connection to each of some clusters. They are all down, which it finds out at its first request.
func newRegistry(t *testing.T, records ...store.Cluster) *Registry {
	t.Helper()
	kubeconfig := downKubeconfig(t)
	r := &Registry{Store: storetest.Open(t), Background: background.NewGroup(), ServerID: "test"}
	t.Cleanup(r.Close)
	t.Cleanup(r.Background.Stop)
	storetest.Update(t, r.Store, func(tx *store.Tx) {
		for _, record := range records {
			store.Clusters.Put(tx, record.Name, record)
			tx.Seal(KubeconfigName(record.Name), kubeconfig)
		}
	})
	storetest.Must(t, r.ConnectAll())
	return r
}

func ready(name string, labels map[string]string) store.Cluster {
	return store.Cluster{Name: name, Labels: labels, Bootstrap: BootstrapVersion}
}
