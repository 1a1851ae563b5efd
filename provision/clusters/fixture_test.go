package clusters

import (
	"testing"

	"dodo/provision/background"
	"dodo/provision/internal/downcluster"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/expect"
)

// newRegistry has a connection to each of some clusters. They are all down, which it finds out at its first request.
func newRegistry(t *testing.T, records ...store.Cluster) *Registry {
	t.Helper()
	kubeconfig := downcluster.Kubeconfig(t)
	r := &Registry{Store: storetest.Open(t), Background: background.NewGroup(), ServerID: "test"}
	t.Cleanup(r.Close)
	t.Cleanup(r.Background.Stop)
	storetest.Update(t, r.Store, func(tx *store.Tx) {
		for _, record := range records {
			store.Clusters.Put(tx, record.Name, record)
			tx.Seal(KubeconfigName(record.Name), kubeconfig)
		}
	})
	expect.Must(t, r.ConnectAll())
	return r
}

func ready(name string, labels map[string]string) store.Cluster {
	return store.Cluster{Name: name, Labels: labels, Bootstrap: BootstrapVersion}
}
