package tenancy

import (
	"testing"

	"dodo/deploy/internal/deploytest"
	"dodo/deploy/kube"
	"dodo/store"
	"dodo/store/util/errs"
)

const serviceAnnotation = "traefik.ingress.kubernetes.io/service."

func TestCheckAdmission(t *testing.T) {
	const rbac = "{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: x}, "
	role := func(rule string) string { return rbac + "kind: Role, rules: [{" + rule + "}]}" }
	binding := func(role, subject string) string {
		return rbac + "kind: RoleBinding, roleRef: {" + role + "}, subjects: [{" + subject + "}]}"
	}
	allowed := Policy{
		Domains: []string{"home.test", "example.org"}, ForeignHosts: []string{"shop.example.org"},
		ProvedHosts: []string{"proved.test"},
	}
	for _, c := range []struct{ object, cause string }{
		{deploytest.Ingress("home.test", "web", "kubernetes.io/ingress.class: nginx"), ""},
		{deploytest.Ingress("www.example.org", "web", ""), ""},
		{deploytest.Ingress("shop.example.org", "web", ""), `change "shop.example.org"`},
		{deploytest.Ingress("a.b.home.test", "web", ""), ""},
		{deploytest.Ingress("a.portal.home.test", "web", ""), "host must be in home.test or example.org"},
		{deploytest.Ingress("a.shop.example.org", "web", ""), `change "a.shop.example.org"`},
		{deploytest.Ingress("proved.test", "web", ""), ""},
		{deploytest.Ingress("a.proved.test", "web", ""), "prove it first"},
		{deploytest.Ingress("ns1.home.test", "web", ""), "host must be"},
		{deploytest.Ingress("myhome.test", "web", ""), "host must be"},
		{deploytest.Ingress("home.test", "other", ""), "a Service of the same chart"},
		{deploytest.Ingress("home.test", "web", "Traefik.frontend.rule: x"), "of Traefik's annotations only"},
		{deploytest.Service(serviceAnnotation + "serversscheme: h2c"), ""},
		{deploytest.Service(serviceAnnotation + "serversscheme: gopher"), "must be http, https or h2c"},
		{"{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {type: ExternalName}}", ""},
		{"{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {type: LoadBalancer}}", "of type ClusterIP"},
		{role(`apiGroups: [""], resources: [pods, endpoints], verbs: [get, list]`), ""},
		{role(`apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create]`), ""},
		{role(`apiGroups: [""], resources: [pods, endpoints], verbs: [update]`), `"update endpoints"`},
		{role(`apiGroups: [apps], resources: [deployments], verbs: ["*"]`), `"* deployments.apps"`},
		{binding("kind: Role, name: admin", "kind: ServiceAccount, name: x, namespace: env-home"), ""},
		{binding("kind: ClusterRole, name: admin", "kind: ServiceAccount, name: x"), "the role admin grants"},
		{binding("kind: Role, name: x", "kind: ServiceAccount, name: x, namespace: env-shop"), "own service accounts"},
		{deploytest.StatefulSet(1, "", `volumeName: ""`), ""},
		{deploytest.StatefulSet(1, "", "volumeName: local-1"), "may not name the volume"},
		{`{apiVersion: v1, kind: Pod, metadata: {name: x},
			spec: {volumes: [{ephemeral: {volumeClaimTemplate: {spec: {volumeName: local-1}}}}]}}`,
			"may not name the volume"},
	} {
		m := deploytest.Manifest(t, deploytest.Service(""), c.object)
		deploytest.WantRefusal(t, c.object, CheckAdmission(m, "app", allowed), c.cause)
	}
}

func TestCheckQuota(t *testing.T) {
	quota := store.Quota{CPU: "300m", Memory: "4Gi", Storage: "10Gi", Pods: "6"}
	const small = "resources: {limits: {memory: 64Mi}}"
	for _, c := range []struct{ object, cause string }{
		{deploytest.StatefulSet(4, "", deploytest.Requesting("2.5Gi")), ""},
		{deploytest.StatefulSet(5, "", ""), "needs 5Gi of memory"},
		{deploytest.StatefulSet(1, "resources: {requests: {memory: 4Gi}}", ""), "needs 5Gi of memory"},
		{deploytest.StatefulSet(7, small, ""), "needs 7 pods"},
		{deploytest.StatefulSet(3, "resources: {requests: {cpu: 0.1}, limits: {cpu: 2}}", ""), ""},
		{deploytest.StatefulSet(1, "resources: {limits: {cpu: 2}}", ""), "needs 2000m of CPU"},
		{deploytest.StatefulSet(2, small, deploytest.Requesting("6Gi")), "needs 12Gi of volumes"},
		{deploytest.StatefulSet(1, small, deploytest.Requesting(`"1e999999"`)), "of volumes"},
	} {
		m := deploytest.Manifest(t, c.object)
		deploytest.WantRefusal(t, c.object, CheckQuota(m, quota, nil), c.cause)
		// An app that ran before its quota was lowered can still be changed.
		deploytest.WantRefusal(t, c.object, CheckQuota(m, quota, m), "")
	}
}

func TestCheckObjects(t *testing.T) {
	secret := func(metadata string) string { return "{apiVersion: v1, kind: Secret, metadata: {" + metadata + "}}" }
	for _, c := range []struct{ object, cause string }{
		{secret("name: a, namespace: env-home"), ""},
		{secret("name: a, namespace: env-shop"), "Secret/a is refused: it is in the namespace env-shop"},
		{secret("name: dodo-tls"), "are dodo's own"},
		{secret("name: a, labels: {owner: helm}"), "marks Helm's own records; leave it out"},
		{"{apiVersion: v1, kind: Namespace, metadata: {name: a}}", "may not make this kind"},
		{deploytest.StatefulSet(1, "securityContext: {privileged: true}", ""), "violates Pod Security baseline"},
	} {
		m := deploytest.Manifest(t, c.object)
		deploytest.WantRefusal(t, c.object, CheckObjects(m), c.cause)
		m.Namespace = kube.System
		deploytest.WantRefusal(t, c.object, CheckObjects(m), "")
	}
}

func TestQuotaOf(t *testing.T) {
	_, err := QuotaOf(store.Quota{CPU: "500m", Memory: "512m"})
	want := errs.Report{Error: `"512m" is not an amount of memory`, Hint: "write it like 8Gi", Code: errs.Invalid}
	if err == nil || errs.ReportOf(err) != want {
		t.Errorf("got %v", err)
	}
}
