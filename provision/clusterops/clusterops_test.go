package clusterops_test

import (
	"fmt"
	"net/netip"
	"testing"

	"dodo/provision/clusterops"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/envs"
	"dodo/provision/internal/downcluster"
	"dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// startWithEdge returns a server whose environment home is on the cluster edge, which has gone down.
func startWithEdge(t *testing.T) *provisiontest.Server {
	t.Helper()
	kubeconfig := downcluster.Kubeconfig(t)
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	s.Update(func(tx *store.Tx) {
		store.Envs.Edit(tx, "home", func(env *store.Env) { env.Cluster = "edge" })
		store.Clusters.Put(tx, "edge", store.Cluster{Name: "edge", Bootstrap: clusters.BootstrapVersion})
		tx.Seal(clusters.KubeconfigName("edge"), kubeconfig)
		expect.Must(t, s.ClusterOps.Clusters.Reconnect(tx, "edge"))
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
	ana, edge := s.NewUser("ana"), clusterops.Candidate{Name: "edge", Kubeconfig: downcluster.Kubeconfig(t)}
	for _, err := range []error{
		errorOf(s.ClusterOps.Add(t.Context(), ana, clusterops.Add{Candidate: edge})),
		errorOf(s.ClusterOps.Check(t.Context(), ana, edge)),
		errorOf(s.ClusterOps.Has(ana, "edge")),
		errorOf(s.ClusterOps.List(t.Context(), ana, "")),
		errorOf(s.ClusterOps.Set(t.Context(), ana, "edge", clusterops.Settings{})),
		errorOf(s.ClusterOps.Remove(t.Context(), ana, clusterops.Remove{Name: "edge"})),
		s.ClusterOps.NeedCluster(ana, "edge"),
	} {
		expect.Refused(t, err, errs.Denied, "only a server admin may do that")
	}
}

func TestAClusterThatFailsItsCheckIsNotAdded(t *testing.T) {
	t.Parallel()
	s, down := provisiontest.Start(t), downcluster.Kubeconfig(t)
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
		expect.Refused(t, err, c.code, c.reason)
	}
	if list, err := s.ClusterOps.List(t.Context(), s.Admin, ""); err != nil || len(list) > 0 {
		t.Errorf("the clusters are %+v, %v", list, err)
	}
}

func TestItsEnvironmentsNamesFollowAClustersAddress(t *testing.T) {
	t.Parallel()
	s := startWithEdge(t)
	_, err := s.ClusterOps.Set(t.Context(), s.Admin, "edge", clusterops.Settings{AdvertiseURL: new("dodo.test")})
	expect.Refused(t, err, errs.Invalid, "is not where an ingress can reach dodo")
	_, err = s.ClusterOps.Set(t.Context(), s.Admin, "egde", clusterops.Settings{})
	expect.Refused(t, err, errs.NotFound, `there is no cluster "egde"`)

	moved := clusterops.Settings{PublicIPs: []netip.Addr{netip.MustParseAddr("192.0.2.7")}}
	_, err = s.ClusterOps.Set(t.Context(), s.Admin, "edge", moved)
	expect.Must(t, err)
	records, err := s.DNS.List(s.Admin, domains.Zone{Env: "home"})
	expect.Must(t, err)
	expect.Contains(t, fmt.Sprint(records), "A\t192.0.2.7")
}

func TestAClusterThatIsGoneIsGivenUpOnlyEmptyAndByForce(t *testing.T) {
	t.Parallel()
	s := startWithEdge(t)
	_, err := s.ClusterOps.Remove(t.Context(), s.Admin, clusterops.Remove{Name: "edge", Force: true})
	expect.Refused(t, err, errs.Conflict, "edge holds 1 environment, such as home")
	s.Done(s.Envs.Delete(s.Admin, envs.Delete{Name: "home", Confirm: "home", Force: true}))
	_, err = s.ClusterOps.Remove(t.Context(), s.Admin, clusterops.Remove{Name: "edge"})
	expect.Refused(t, err, errs.Unavailable, "leave dodo's account in it, add --force")

	s.Done(s.ClusterOps.Remove(t.Context(), s.Admin, clusterops.Remove{Name: "edge", Force: true}))
	expect.Refused(t, s.ClusterOps.NeedCluster(s.Admin, "edge"), errs.NotFound, `there is no cluster "edge"`)
	credentials, _ := s.Store.Secret(clusters.KubeconfigName("edge"))
	if credentials != nil || s.ClusterOps.Clusters.Get("edge") != nil {
		t.Error("its credentials or its connection are left")
	}
}
