package clusterops_test

import (
	"fmt"
	"net"
	"net/netip"
	"testing"

	"dodo/provision/clusterops"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/envs"
	"dodo/provision/provisiontest"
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
	provisiontest.Must(t, err)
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

// startWithEdge returns a server whose environment home is on the cluster edge, which has gone down.
func startWithEdge(t *testing.T) *provisiontest.Server {
	t.Helper()
	kubeconfig := downKubeconfig(t)
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	s.Update(func(tx *store.Tx) {
		store.Envs.Edit(tx, "home", func(env *store.Env) { env.Cluster = "edge" })
		store.Clusters.Put(tx, "edge", store.Cluster{Name: "edge", Bootstrap: clusters.BootstrapVersion})
		tx.Seal(clusters.KubeconfigName("edge"), kubeconfig)
		provisiontest.Must(t, s.ClusterOps.Clusters.Reconnect(tx, "edge"))
	})
	list, err := s.ClusterOps.List(t.Context(), s.Admin, "edge")
	if err != nil || list[0].State != clusterops.Unreachable || len(list[0].Environments) != 1 {
		t.Fatalf("got %+v, %v", list, err)
	}
	return s
}

func errorOf(_ any, err error) error { return err }

func TestClustersAreForServerAdminsAlone(t *testing.T) {
	t.Parallel()
	s := provisiontest.Start(t)
	ana, edge := s.NewUser("ana"), clusterops.Candidate{Name: "edge", Kubeconfig: downKubeconfig(t)}
	for _, err := range []error{
		errorOf(s.ClusterOps.Add(t.Context(), ana, clusterops.Add{Candidate: edge})),
		errorOf(s.ClusterOps.Check(t.Context(), ana, edge)),
		errorOf(s.ClusterOps.Has(ana, "edge")),
		errorOf(s.ClusterOps.List(t.Context(), ana, "")),
		errorOf(s.ClusterOps.Set(t.Context(), ana, "edge", clusterops.Settings{})),
		errorOf(s.ClusterOps.Remove(t.Context(), ana, clusterops.Remove{Name: "edge"})),
		s.ClusterOps.NeedCluster(ana, "edge"),
	} {
		provisiontest.Refused(t, err, errs.Denied, "only a server admin may do that")
	}
}

func TestAClusterThatFailsItsCheckIsNotAdded(t *testing.T) {
	t.Parallel()
	s, down := provisiontest.Start(t), downKubeconfig(t)
	for _, c := range []struct {
		candidate clusterops.Candidate
		code      errs.Code
		reason    string
	}{
		{clusterops.Candidate{Name: "all", Kubeconfig: down}, errs.Invalid, "all stands for every cluster"},
		{clusterops.Candidate{Name: "Edge 1", Kubeconfig: down}, errs.Invalid, "cluster name"},
		{clusterops.Candidate{Name: "edge", Kubeconfig: []byte("kind: Pod")}, errs.Invalid, "is not a kubeconfig"},
		{clusterops.Candidate{Name: "edge", Kubeconfig: down}, errs.Unavailable, "dodo cannot ask it"},
	} {
		_, err := s.ClusterOps.Add(t.Context(), s.Admin, clusterops.Add{Candidate: c.candidate})
		provisiontest.Refused(t, err, c.code, c.reason)
	}
	if list, err := s.ClusterOps.List(t.Context(), s.Admin, ""); err != nil || len(list) > 0 {
		t.Errorf("the clusters are %+v, %v", list, err)
	}
}

func TestItsEnvironmentsNamesFollowAClustersAddress(t *testing.T) {
	t.Parallel()
	s := startWithEdge(t)
	_, err := s.ClusterOps.Set(t.Context(), s.Admin, "edge", clusterops.Settings{AdvertiseURL: new("dodo.test")})
	provisiontest.Refused(t, err, errs.Invalid, "is not where an ingress can reach dodo")
	_, err = s.ClusterOps.Set(t.Context(), s.Admin, "egde", clusterops.Settings{})
	provisiontest.Refused(t, err, errs.NotFound, `there is no cluster "egde"`)

	moved := clusterops.Settings{PublicIPs: []netip.Addr{netip.MustParseAddr("192.0.2.7")}}
	_, err = s.ClusterOps.Set(t.Context(), s.Admin, "edge", moved)
	provisiontest.Must(t, err)
	records, err := s.DNS.List(s.Admin, domains.Zone{Env: "home"})
	provisiontest.Must(t, err)
	provisiontest.Contains(t, fmt.Sprint(records), "A\t192.0.2.7")
}

func TestAClusterThatIsGoneIsGivenUpOnlyEmptyAndByForce(t *testing.T) {
	t.Parallel()
	s := startWithEdge(t)
	_, err := s.ClusterOps.Remove(t.Context(), s.Admin, clusterops.Remove{Name: "edge", Force: true})
	provisiontest.Refused(t, err, errs.Conflict, "edge holds 1 environment, such as home")
	s.Done(s.Envs.Delete(s.Admin, envs.Delete{Name: "home", Confirm: "home", Force: true}))
	_, err = s.ClusterOps.Remove(t.Context(), s.Admin, clusterops.Remove{Name: "edge"})
	provisiontest.Refused(t, err, errs.Unavailable, "leave dodo's account in it, add --force")

	s.Done(s.ClusterOps.Remove(t.Context(), s.Admin, clusterops.Remove{Name: "edge", Force: true}))
	provisiontest.Refused(t, s.ClusterOps.NeedCluster(s.Admin, "edge"), errs.NotFound, `there is no cluster "edge"`)
	credentials, _ := s.Store.Secret(clusters.KubeconfigName("edge"))
	if credentials != nil || s.ClusterOps.Clusters.Get("edge") != nil {
		t.Error("its credentials or its connection are left")
	}
}
