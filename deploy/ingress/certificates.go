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

// Certificate is what one domain serves, in PEM.
type Certificate struct {
	Domain     string
	Chain, Key []byte
}

// Certificates are the Secrets from which Traefik takes a namespace's
// certificates. Every website names the first. Traefik picks from all that it
// has by name, so each further one needs only an Ingress that loads it.
func (c *Client) Certificates(ns kube.Namespace, list []Certificate) apply.Set {
	var configs []any
	for i, cert := range list {
		name := TLSSecret
		if i > 0 {
			name += "-" + object.Digest([]byte(cert.Domain))
			configs = append(configs, certificateLoader(c.Controller(), ns, name, cert.Domain))
		}
		configs = append(configs, coreac.Secret(name, ns.Name()).WithType(corev1.SecretTypeTLS).
			WithData(map[string][]byte{corev1.TLSCertKey: cert.Chain, corev1.TLSPrivateKeyKey: cert.Key}))
	}
	return apply.Own(c.conn, ns, "", configs...)
}

// certificateLoader is an Ingress that routes nothing, and makes Traefik load a Secret.
func certificateLoader(controller Controller, ns kube.Namespace, secret, host string) any {
	return netac.Ingress(secret, ns.Name()).WithSpec(netac.IngressSpec().WithIngressClassName(controller.Class).
		WithTLS(netac.IngressTLS().WithSecretName(secret)).WithRules(netac.IngressRule().WithHost(host)))
}
