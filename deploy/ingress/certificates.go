package ingress

import (
	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	netac "k8s.io/client-go/applyconfigurations/networking/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
)

// TLSSecret holds the certificate of an environment's first domain.
const TLSSecret = kube.OwnPrefix + "tls"

// Certificate is what one domain or one host name serves, in PEM.
type Certificate struct {
	Name       string
	Chain, Key []byte
}

// TLS is what an environment's websites need in its cluster.
type TLS struct {
	// Domains has the first domain first.
	Domains, Hosts []Certificate
	// Challenges are the host names at which a CA's requests go to dodo.
	Challenges []string
}

// Certificates are the Secrets from which Traefik takes a namespace's
// certificates. Every website names the first. Traefik picks from all that it
// has by name, so each further one needs only an Ingress that loads it.
func (c *Client) Certificates(ns kube.Namespace, tls TLS) apply.Set {
	var configs []any
	for i, cert := range tls.Domains {
		name := TLSSecret
		if i > 0 {
			name += "-" + object.Digest([]byte(cert.Name))
			configs = append(configs, certificateLoader(c.Controller(), ns, name, cert.Name, name))
		}
		configs = append(configs, cert.secret(ns, name))
	}
	var names []string
	for _, cert := range tls.Hosts {
		name := hostSecrets + "-" + object.Digest([]byte(cert.Name))
		names, configs = append(names, name), append(configs, cert.secret(ns, name))
	}
	if len(names) > 0 {
		configs = append(configs, certificateLoader(c.Controller(), ns, hostSecrets, tls.Domains[0].Name, names...))
	}
	return apply.Own(c.conn, ns, "", append(configs, c.challengeRoutes(ns, tls.Challenges)...)...)
}

// hostSecrets starts the names of the Secrets for single host names, and is that of the Ingress which loads them.
const hostSecrets = TLSSecret + "-hosts"

func (cert Certificate) secret(ns kube.Namespace, name string) any {
	return coreac.Secret(name, ns.Name()).WithType(corev1.SecretTypeTLS).
		WithData(map[string][]byte{corev1.TLSCertKey: cert.Chain, corev1.TLSPrivateKeyKey: cert.Key})
}

// certificateLoader is an Ingress that routes nothing, and makes Traefik load some Secrets.
func certificateLoader(controller Controller, ns kube.Namespace, name, host string, secrets ...string) any {
	spec := netac.IngressSpec().WithIngressClassName(controller.Class).WithRules(netac.IngressRule().WithHost(host))
	for _, secret := range secrets {
		spec.WithTLS(netac.IngressTLS().WithSecretName(secret))
	}
	return netac.Ingress(name, ns.Name()).WithSpec(spec)
}
