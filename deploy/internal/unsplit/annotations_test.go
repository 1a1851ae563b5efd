package unsplit

import (
	"maps"
	"strings"
	"testing"

	"dodo/store"
)

func TestAccessRules(t *testing.T) {
	const nginx = "nginx.ingress.kubernetes.io/"
	check := func(onIngress, onService string) error {
		return previewManifest(t, webIngress("home.test", "web", onIngress), webService(onService)).CheckAccessRules()
	}
	for _, annotation := range []string{
		nginx + "auth-type: basic",
		nginx + "auth-url: https://sso.example.org/auth, unset: null",
		nginx + "auth-tls-verify-client: 'on'",
		nginx + "whitelist-source-range: 10.0.0.0/8",
		nginx + "allowlist-source-range: '0.0.0.0/0, 10.0.0.0/8'",
		nginx + "denylist-source-range: 192.0.2.0/24",
		nginx + "server-snippet: 'location /admin { deny all; }'",
		nginx + "configuration-snippet: 'if ($bad) { return 403; }'",
		"ingress.kubernetes.io/auth-secret: users",
		"nginx.org/basic-auth-secret: users",
		"nginx.com/jwt-key: keys",
		"haproxy.org/allow-list: 10.0.0.0/8",
		"haproxy.router.openshift.io/ip_whitelist: 10.0.0.0/8",
		"alb.ingress.kubernetes.io/auth-type: oidc",
		"alb.ingress.kubernetes.io/inbound-cidrs: 10.0.0.0/8",
		"alb.ingress.kubernetes.io/scheme: internal",
		"k8s.apisix.apache.org/blocklist-source-range: 192.0.2.1",
		"konghq.com/plugins: key-auth",
		"haproxy.org/backend-config-snippet: http-request deny if bad",
		"ingress.pomerium.io/allow_any_authenticated_user: 'true'",
		"kubernetes.io/ingress.class: nginx-internal",
	} {
		key, _, _ := strings.Cut(annotation, ":")
		wantRefusal(t, annotation, check(annotation, ""), `Ingress/web is refused: its annotation "`+key)
		wantRefusal(t, annotation, check("", annotation), `Service/web is refused: its annotation "`+key)
		wantRefusal(t, annotation, previewManifest(t, webService(annotation)).CheckAccessRules(), "")
	}
	for _, annotation := range []string{
		nginx + "proxy-body-size: 100m",
		nginx + "cors-allow-origin: '*'",
		nginx + "enable-global-auth: 'false'",
		nginx + "limit-whitelist: 10.0.0.0/8",
		nginx + "whitelist-source-range: '0.0.0.0/0,::/0'",
		nginx + "auth-url: ''",
		nginx + `configuration-snippet: 'more_set_headers "X-Frame-Options: DENY";'`,
		"alb.ingress.kubernetes.io/auth-type: none",
		"alb.ingress.kubernetes.io/scheme: internet-facing",
		"cert-manager.io/cluster-issuer: letsencrypt",
		"helm.sh/resource-policy: keep",
		"keel.sh/policy: minor",
		nginx + `configuration-snippet: 'more_set_headers "X-Frame-Options: deny";'`,
		"prometheus.io/scheme: http",
		"kubernetes.io/ingress.class: nginx",
	} {
		wantRefusal(t, annotation, check(annotation, annotation), "")
	}
	closed := strings.Replace(webIngress("home.test", "web", ""), "spec: {", "spec: {ingressClassName: tailscale, ", 1)
	wantRefusal(t, closed, previewManifest(t, closed).CheckAccessRules(), `its class "tailscale"`)
}

func TestStandInsGetSafeAnnotations(t *testing.T) {
	safe := map[string]string{serviceAnnotation + "serversscheme": "h2c", serviceAnnotation + "sticky.cookie": "true"}
	chart := previewManifest(t, webIngress("home.test", "web", ""), webService(strings.Join([]string{
		serviceAnnotation + "serversscheme: h2c", serviceAnnotation + "sticky.cookie: 'true'",
		serviceAnnotation + "serverstransport: other@kubernetescrd", routerAnnotation + "tls: 'true'", "note: mine",
	}, ", ")))
	standIn := func(tweaks store.Tweaks) map[string]string {
		list := applier{Cluster: new(Cluster), space: homeSpace, app: "app", tweaks: tweaks}.adaptIngresses(chart.all())
		return list[len(list)-1].GetAnnotations()
	}
	if got := standIn(store.Tweaks{ServiceAnnotations: true}); !maps.Equal(got, safe) {
		t.Errorf("the stand-in has %v, want %v", got, safe)
	}
	if got := standIn(store.Tweaks{}); got != nil {
		t.Errorf("the stand-in of a release that was applied without annotations has %v", got)
	}
	if got := backendAnnotations(map[string]string{serviceAnnotation + "serversscheme": "gopher"}); len(got) > 0 {
		t.Errorf("an unknown scheme is passed on: %v", got)
	}
}
