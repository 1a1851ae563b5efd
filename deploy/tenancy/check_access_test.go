package tenancy

import (
	"strings"
	"testing"

	"dodo/deploy/internal/deploytest"
)

func TestAccessRules(t *testing.T) {
	const nginx = "nginx.ingress.kubernetes.io/"
	check := func(onIngress, onService string) error {
		site := deploytest.Ingress("home.test", "web", onIngress)
		return CheckAccessRules(deploytest.Manifest(t, site, deploytest.Service(onService)))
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
		deploytest.WantRefusal(t, annotation, check(annotation, ""), `Ingress/web is refused: its annotation "`+key)
		deploytest.WantRefusal(t, annotation, check("", annotation), `Service/web is refused: its annotation "`+key)
		noIngress := deploytest.Manifest(t, deploytest.Service(annotation))
		deploytest.WantRefusal(t, annotation, CheckAccessRules(noIngress), "")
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
		deploytest.WantRefusal(t, annotation, check(annotation, annotation), "")
	}
	open := deploytest.Ingress("home.test", "web", "")
	closed := strings.Replace(open, "spec: {", "spec: {ingressClassName: tailscale, ", 1)
	deploytest.WantRefusal(t, closed, CheckAccessRules(deploytest.Manifest(t, closed)), `its class "tailscale"`)
}
