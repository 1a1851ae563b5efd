package unsplit

import (
	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	netac "k8s.io/client-go/applyconfigurations/networking/v1"
)

// Certificate is what one domain serves, in PEM.
type Certificate struct {
	Domain     string
	Chain, Key []byte
}

// Certificates are the Secrets from which the ingress takes a space's
// certificates. Every website names the first. Traefik picks from all that it
// has by name, so each further one needs only an Ingress that loads it.
func (c *Cluster) Certificates(space Space, list []Certificate) Set {
	var configs []any
	for i, cert := range list {
		name := tlsSecret
		if i > 0 {
			name += "-" + digest([]byte(cert.Domain))
			configs = append(configs, certificateLoader(c.ingress(), space, name, cert.Domain))
		}
		configs = append(configs, coreac.Secret(name, space.Namespace()).WithType(corev1.SecretTypeTLS).
			WithData(map[string][]byte{corev1.TLSCertKey: cert.Chain, corev1.TLSPrivateKeyKey: cert.Key}))
	}
	return c.own(space, "", configs...)
}

// certificateLoader is an Ingress that routes nothing, and makes Traefik load a Secret.
func certificateLoader(ingress Ingress, space Space, secret, host string) any {
	return netac.Ingress(secret, space.Namespace()).WithSpec(netac.IngressSpec().WithIngressClassName(ingress.Class).
		WithTLS(netac.IngressTLS().WithSecretName(secret)).WithRules(netac.IngressRule().WithHost(host)))
}
