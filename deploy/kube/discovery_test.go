package kube

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"
)

func TestOnlyServedKindsAreMapped(t *testing.T) {
	group := func(name string, resources ...metav1.APIResource) *restmapper.APIGroupResources {
		// v2 is what a broken aggregated API leaves.
		versions := []metav1.GroupVersionForDiscovery{{Version: "v1"}, {Version: "v2"}}
		return &restmapper.APIGroupResources{
			Group:              metav1.APIGroup{Name: name, Versions: versions},
			VersionedResources: map[string][]metav1.APIResource{"v1": resources},
		}
	}
	pods := metav1.APIResource{Name: "pods", Kind: "Pod", Namespaced: true}
	api := newAPI("v1.34.0", []*restmapper.APIGroupResources{
		group("metrics", pods),
		group("", pods, metav1.APIResource{Name: "pods/eviction", Kind: "Eviction"}),
	})
	if want := []string{"metrics/v1", "metrics/v1/Pod", "v1", "v1/Pod"}; !slices.Equal(api.Names, want) {
		t.Errorf("charts see %v, want %v", api.Names, want)
	}
	mapping, err := api.mapping(schema.GroupVersionKind{Version: "v1", Kind: "Pod"})
	if err != nil || mapping.Resource != PodResource || System.Place("", mapping) != "dodo-system" {
		t.Errorf("got %+v, %v", mapping, err)
	}
	for _, kind := range []string{"pod", "PodList", "Eviction"} {
		_, err := api.mapping(schema.GroupVersionKind{Version: "v1", Kind: kind})
		wantRefusal(t, kind, err, "the cluster has no kind "+kind+" in v1")
	}
	resource, err := api.Resource(schema.GroupResource{Resource: "pods"})
	if err != nil || resource != PodResource {
		t.Errorf("pods are %v, %v", resource, err)
	}
}
