package clusters

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"dodo/provision/background"
	"dodo/store"
	"dodo/store/util/errs"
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
	must(t, err)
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
	r := &Registry{Store: openStore(t), Background: background.NewGroup(), ServerID: "test"}
	t.Cleanup(r.Close)
	t.Cleanup(r.Background.Stop)
	update(t, r.Store, func(tx *store.Tx) {
		for _, record := range records {
			store.Clusters.Put(tx, record.Name, record)
			tx.Seal(KubeconfigName(record.Name), kubeconfig)
		}
	})
	must(t, r.ConnectAll())
	return r
}

func ready(name string, labels map[string]string) store.Cluster {
	return store.Cluster{Name: name, Labels: labels, Bootstrap: BootstrapVersion}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) *store.Store {
	t.Helper()
	st, err := store.Open(t.TempDir(), "")
	must(t, err)
	t.Cleanup(func() { must(t, st.Close()) })
	return st
}

func update(t *testing.T, st *store.Store, change func(*store.Tx)) {
	t.Helper()
	must(t, st.Update(func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}

// wantRefusal checks an error's code and reason. With no code, it wants no error.
func wantRefusal(t *testing.T, err error, code errs.Code, reason string) {
	t.Helper()
	if code == "" && err == nil {
		return
	}
	if err == nil || errs.CodeOf(err) != code || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v (%s), want %q (%s)", err, errs.CodeOf(err), reason, code)
	}
}
