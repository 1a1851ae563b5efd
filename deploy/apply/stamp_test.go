package apply

import (
	"net/netip"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/internal/deploytest"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
)

func stamped(t *testing.T, patches store.Patches, document string) *unstructured.Unstructured {
	t.Helper()
	a := Applier{Namespace: deploytest.Home, App: "app", Patches: patches}
	return a.stamp(deploytest.Object(t, document), &meta.RESTMapping{Scope: meta.RESTScopeNamespace})
}

func TestStamp(t *testing.T) {
	const labels = `"labels":{"dodo/app":"app","dodo/env":"home"}`
	set := deploytest.StatefulSet(2, "resources: {requests: {memory: 2Gi}}", "")
	checked := deploytest.StatefulSet(2, "readinessProbe: {httpGet: {port: 80}}", "")
	stopped := store.Patches{Stopped: true}
	issuer := store.Issuer{Host: "id.test", Address: netip.MustParseAddr("192.0.2.1")}
	for _, c := range []struct {
		patches        store.Patches
		document, want string
	}{
		{store.Patches{}, set, labels + `,"name":"db","namespace":"env-home"`},
		{store.Patches{}, set, `"template":{"metadata":{` + labels},
		{store.Patches{}, set, labels + `,"name":"data"`},
		{store.Patches{}, set, `"limits":{"memory":"3Gi"}`},
		{store.Patches{Roll: "r"}, set, `"dodo/secrets":"r"`},
		{store.Patches{Steady: true}, set, `"spec":{"minReadySeconds":5`},
		{store.Patches{Steady: true}, checked, `"spec":{"replicas":2`},
		{store.Patches{Issuer: issuer}, set, `"hostAliases":[{"hostnames":["id.test"],"ip":"192.0.2.1"}]`},
		{stopped, set, `"replicas":0`},
		{stopped, "{apiVersion: batch/v1, kind: CronJob}", `"suspend":true`},
		{stopped, "{apiVersion: apps/v1, kind: DaemonSet}", `"nodeSelector":{"dodo/stopped":"true"}`},
		{store.Patches{}, "{apiVersion: v1, kind: Secret, stringData: {a: b}}", `"data":{"a":"Yg=="}`},
	} {
		if got := string(object.JSON(stamped(t, c.patches, c.document).Object)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s lacks %s", c.patches, got, c.want)
		}
	}
}

func TestTheHashFollowsThePatches(t *testing.T) {
	hash := func(patches store.Patches) string {
		return stamped(t, patches, deploytest.StatefulSet(1, "", "")).GetAnnotations()[kube.HashAnnotation]
	}
	first, again, rolled := hash(store.Patches{}), hash(store.Patches{}), hash(store.Patches{Roll: "r"})
	if first != again || first == rolled {
		t.Errorf("got %s, %s, and with a patch %s", first, again, rolled)
	}
}
