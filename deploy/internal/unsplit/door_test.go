package unsplit

import (
	"maps"
	"net/netip"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The definitions of an older Traefik, such as k3s may have, refuse a middleware with a field that they do not know.
func TestTheDoorFitsAForeignTraefik(t *testing.T) {
	door := Door{Server: "s", Addr: netip.MustParseAddrPort("192.0.2.7:8280"), Key: "key"}
	everywhere := []string{"address", "authResponseHeadersRegex", "trustForwardHeader"}
	for _, c := range []struct {
		ingress        Ingress
		fields, routes []string
	}{
		{Ingress{Class: "traefik", Foreign: true}, everywhere, []string{"dodo-s", "dodo-s-http"}},
		{OwnIngress, append([]string{"maxResponseBodySize", "preserveLocationHeader"}, everywhere...), []string{"dodo-s"}},
	} {
		var fields, routes []string
		for _, obj := range objects(door.configs(c.ingress, netip.Addr{})...) {
			gate, _, _ := unstructured.NestedMap(obj.Object, "spec", "forwardAuth")
			fields = slices.AppendSeq(fields, maps.Keys(gate))
			if stringAt(obj.Object, "spec", "ingressClassName") == c.ingress.Class {
				routes = append(routes, obj.GetName())
			}
		}
		if !slices.Equal(distinct(fields), distinct(c.fields)) || !slices.Equal(routes, c.routes) {
			t.Errorf("class %s: the gate has %v, with the routes %v; want %v and %v",
				c.ingress.Class, fields, routes, c.fields, c.routes)
		}
	}
}
