package unsplit

import (
	"fmt"
	"strings"
	"testing"

	"dodo/store"
)

var homeSpace = Space{Env: "home", ID: "id1"}

func previewManifest(t *testing.T, documents ...string) *Preview {
	t.Helper()
	list, err := parseManifest(strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return previewOf(homeSpace, list)
}

// wantRefusal checks that err names a cause or, with no cause, that it is nil.
func wantRefusal(t *testing.T, input string, err error, cause string) {
	t.Helper()
	if cause == "" && err != nil || cause != "" && (err == nil || !strings.Contains(err.Error(), cause)) {
		t.Errorf("%s\ngot:  %v\nwant: %q", input, err, cause)
	}
}

func webService(annotations string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {%s}},
		spec: {selector: {a: b}, ports: [{name: http, port: 80}]}}`, annotations)
}

func webIngress(host, service, annotations string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, annotations: {%s}},
		spec: {rules: [{host: %q, http: {paths: [{path: /, backend: {service: {name: %s, port: {name: http}}}}]}}]}}`,
		annotations, host, service)
}

func statefulSet(replicas int, container, claim string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: %d,
		template: {spec: {containers: [{%s}]}}, volumeClaimTemplates: [{metadata: {name: data}, spec: {%s}}]}}`,
		replicas, container, claim)
}

func requesting(size string) string { return "resources: {requests: {storage: " + size + "}}" }

func TestAdmit(t *testing.T) {
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: x}, "
	role := func(rule string) string { return rbac + "kind: Role, rules: [{" + rule + "}]}" }
	binding := func(role, subject string) string {
		return rbac + "kind: RoleBinding, roleRef: {" + role + "}, subjects: [{" + subject + "}]}"
	}
	walls := Walls{Domains: []string{"home.test", "example.org"}, ForeignHosts: []string{"shop.example.org"}}
	for _, c := range []struct{ object, cause string }{
		{webIngress("home.test", "web", "kubernetes.io/ingress.class: nginx"), ""},
		{webIngress("www.example.org", "web", ""), ""},
		{webIngress("shop.example.org", "web", ""), `change "shop.example.org"`},
		{webIngress("a.b.home.test", "web", ""), "host must be home.test or example.org"},
		{webIngress("ns1.home.test", "web", ""), "host must be"},
		{webIngress("myhome.test", "web", ""), "host must be"},
		{webIngress("home.test", "other", ""), "a Service of the same chart"},
		{webIngress("home.test", "web", "Traefik.frontend.rule: x"), "of Traefik's annotations only"},
		{webService(serviceAnnotation + "serversscheme: h2c"), ""},
		{webService(serviceAnnotation + "serversscheme: gopher"), "must be http, https or h2c"},
		{"{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {type: ExternalName}}", ""},
		{"{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {type: LoadBalancer}}", "of type ClusterIP"},
		{role(`apiGroups: [""], resources: [pods, endpoints], verbs: [get, list]`), ""},
		{role(`apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create]`), ""},
		{role(`apiGroups: [""], resources: [pods, endpoints], verbs: [update]`), `"update endpoints"`},
		{role(`apiGroups: [apps], resources: [deployments], verbs: ["*"]`), `"* deployments.apps"`},
		{binding("kind: Role, name: admin", "kind: ServiceAccount, name: x, namespace: env-home"), ""},
		{binding("kind: ClusterRole, name: admin", "kind: ServiceAccount, name: x"), "the role admin grants"},
		{binding("kind: Role, name: x", "kind: ServiceAccount, name: x, namespace: env-shop"), "own service accounts"},
		{statefulSet(1, "", `volumeName: ""`), ""},
		{statefulSet(1, "", "volumeName: local-1"), "may not name the volume"},
		{`{apiVersion: v1, kind: Pod, metadata: {name: x},
			spec: {volumes: [{ephemeral: {volumeClaimTemplate: {spec: {volumeName: local-1}}}}]}}`, "may not name the volume"},
	} {
		wantRefusal(t, c.object, previewManifest(t, webService(""), c.object).Admit("app", walls), c.cause)
	}
}

func TestCheckQuota(t *testing.T) {
	quota := store.Quota{CPU: "300m", Memory: "4Gi", Storage: "10Gi", Pods: "6"}
	const small = "resources: {limits: {memory: 64Mi}}"
	for _, c := range []struct{ object, cause string }{
		{statefulSet(4, "", requesting("2.5Gi")), ""},
		{statefulSet(5, "", ""), "needs 5Gi of memory"},
		{statefulSet(1, "resources: {requests: {memory: 4Gi}}", ""), "needs 5Gi of memory"},
		{statefulSet(7, small, ""), "needs 7 pods"},
		{statefulSet(3, "resources: {requests: {cpu: 0.1}, limits: {cpu: 2}}", ""), ""},
		{statefulSet(1, "resources: {limits: {cpu: 2}}", ""), "needs 2000m of CPU"},
		{statefulSet(2, small, requesting("6Gi")), "needs 12Gi of volumes"},
		{statefulSet(1, small, requesting(`"1e999999"`)), "of volumes"},
	} {
		preview := previewManifest(t, c.object)
		wantRefusal(t, c.object, preview.CheckQuota(quota, nil), c.cause)
		// An app that ran before its quota was lowered can still be changed.
		wantRefusal(t, c.object, preview.CheckQuota(quota, preview), "")
	}
}

func TestCheckShrink(t *testing.T) {
	running := previewManifest(t, statefulSet(1, "", requesting("2Gi")))
	for size, cause := range map[string]string{"2048Mi": "", "3Gi": "", "2G": "data-db-0 cannot shrink from 2Gi to 2G"} {
		wantRefusal(t, size, previewManifest(t, statefulSet(2, "", requesting(size))).CheckShrink(running), cause)
	}
}
