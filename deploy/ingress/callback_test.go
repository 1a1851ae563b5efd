package ingress

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/object"
)

// The definitions of an older Traefik, such as k3s may have, refuse a middleware with a field that they do not know.
func TestTheCallbackFitsAForeignTraefik(t *testing.T) {
	callback := Callback{Server: "s", Addr: netip.MustParseAddrPort("192.0.2.7:8280"), Key: "key"}
	everywhere := []string{"address", "authResponseHeadersRegex", "trustForwardHeader"}
	latest := append([]string{"maxResponseBodySize", "preserveLocationHeader"}, everywhere...)
	for _, c := range []struct {
		controller     Controller
		fields, routes []string
	}{
		{Controller{Class: "traefik", Foreign: true}, everywhere, []string{"dodo-s", "dodo-s-http"}},
		{OwnController, latest, []string{"dodo-s"}},
	} {
		var fields, routes []string
		for _, obj := range object.FromConfigs(callback.configs(c.controller, netip.Addr{})...) {
			gate, _, _ := unstructured.NestedMap(obj.Object, "spec", "forwardAuth")
			fields = slices.AppendSeq(fields, maps.Keys(gate))
			if object.StringAt(obj.Object, "spec", "ingressClassName") == c.controller.Class {
				routes = append(routes, obj.GetName())
			}
		}
		if !slices.Equal(sorted(fields), sorted(c.fields)) || !slices.Equal(routes, c.routes) {
			t.Errorf("class %s: the gate has %v, with the routes %v; want %v and %v",
				c.controller.Class, fields, routes, c.fields, c.routes)
		}
	}
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

// Traefik allocates the whole of any limit for each request that it asks about.
func TestTheGatesAnswersHaveNoLimit(t *testing.T) {
	callback := Callback{Server: "s", Addr: netip.MustParseAddrPort("192.0.2.7:8280"), Key: "key"}
	var limits []string
	for _, obj := range object.FromConfigs(callback.configs(OwnController, netip.Addr{})...) {
		if limit, found := object.MapAt(obj.Object, "spec", "forwardAuth")["maxResponseBodySize"]; found {
			limits = append(limits, fmt.Sprint(limit))
		}
	}
	if !slices.Equal(limits, []string{"-1"}) {
		t.Errorf("the gates have the limits %v", limits)
	}
}

// A Traefik that cannot look the standby's name up would close every guarded app.
func TestGuardedAppsAskByNameOnlyOnceThatWorks(t *testing.T) {
	const direct, byName = "http://192.0.2.7:8280/gate", "https://dodo-s-standby.dodo-system.svc:8280/gate"
	for _, c := range []struct {
		standby *Standby
		want    map[string]string
	}{
		{nil, map[string]string{"dodo-s-gate": direct}},
		{&Standby{}, map[string]string{"dodo-s-gate": direct, "dodo-s-standby": byName}},
		{&Standby{InUse: true}, map[string]string{"dodo-s-gate": byName, "dodo-s-standby": byName}},
	} {
		callback := Callback{Server: "s", Addr: netip.MustParseAddrPort("192.0.2.7:8280"), Standby: c.standby}
		gates := map[string]string{}
		for _, obj := range object.FromConfigs(callback.configs(OwnController, netip.Addr{})...) {
			if address := object.StringAt(obj.Object, "spec", "forwardAuth", "address"); address != "" {
				gates[obj.GetName()] = address
			}
		}
		if !maps.Equal(gates, c.want) {
			t.Errorf("with %+v the gates are %v, want %v", c.standby, gates, c.want)
		}
	}
}
