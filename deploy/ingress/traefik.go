package ingress

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"

	"dodo/deploy/kube"
)

// These are the parts of Traefik's custom resources that dodo sets.

type traefikObject[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        *metaac.ObjectMetaApplyConfiguration `json:"metadata"`
	Spec            Spec                                 `json:"spec"`
}

// middlewareSpec has one of its fields set.
type middlewareSpec struct {
	RedirectScheme *redirectScheme `json:"redirectScheme,omitempty"`
	RedirectRegex  *redirectRegex  `json:"redirectRegex,omitempty"`
	StripPrefix    *stripPrefix    `json:"stripPrefix,omitempty"`
	Headers        *headers        `json:"headers,omitempty"`
	ForwardAuth    *forwardAuth    `json:"forwardAuth,omitempty"`
}

type redirectScheme struct {
	Scheme    string `json:"scheme"`
	Permanent bool   `json:"permanent"`
}

type redirectRegex struct {
	Regex       string `json:"regex"`
	Replacement string `json:"replacement"`
	Permanent   bool   `json:"permanent"`
}

type stripPrefix struct {
	Prefixes []string `json:"prefixes"`
}

type headers struct {
	CustomRequestHeaders  map[string]string `json:"customRequestHeaders,omitempty"`
	CustomResponseHeaders map[string]string `json:"customResponseHeaders,omitempty"`
}

type forwardAuth struct {
	Address                  string     `json:"address"`
	TrustForwardHeader       bool       `json:"trustForwardHeader"`
	AuthResponseHeadersRegex string     `json:"authResponseHeadersRegex"`
	PreserveLocationHeader   bool       `json:"preserveLocationHeader,omitempty"`
	MaxResponseBodySize      int64      `json:"maxResponseBodySize,omitempty"`
	TLS                      *clientTLS `json:"tls,omitempty"`
}

type clientTLS struct {
	CASecret string `json:"caSecret"`
}

type serversTransportSpec struct {
	ServerName     string   `json:"serverName"`
	RootCAsSecrets []string `json:"rootCAsSecrets"`
}

// routeSpec is that of an IngressRoute or an IngressRouteTCP.
type routeSpec struct {
	EntryPoints []string    `json:"entryPoints"`
	Routes      []routeRule `json:"routes"`
	TLS         *routeTLS   `json:"tls,omitempty"`
}

type routeRule struct {
	Kind        string            `json:"kind,omitempty"`
	Match       string            `json:"match"`
	Priority    int               `json:"priority,omitempty"`
	Middlewares []routeMiddleware `json:"middlewares,omitempty"`
	Services    []routeService    `json:"services"`
}

type routeMiddleware struct {
	Name string `json:"name"`
}

type routeService struct {
	Name             string         `json:"name"`
	Port             int            `json:"port"`
	Scheme           string         `json:"scheme,omitempty"`
	ServersTransport string         `json:"serversTransport,omitempty"`
	ProxyProtocol    *proxyProtocol `json:"proxyProtocol,omitempty"`
}

type proxyProtocol struct {
	Version int `json:"version"`
}

type routeTLS struct {
	Passthrough bool `json:"passthrough,omitempty"`
}

func newTraefikObject[Spec any](kind string, ns kube.Namespace, name string, spec Spec) *traefikObject[Spec] {
	return &traefikObject[Spec]{
		TypeMeta: metav1.TypeMeta{APIVersion: "traefik.io/v1alpha1", Kind: kind},
		Metadata: metaac.ObjectMeta().WithNamespace(ns.Name()).WithName(name),
		Spec:     spec,
	}
}

func middleware(ns kube.Namespace, name string, spec middlewareSpec) *traefikObject[middlewareSpec] {
	return newTraefikObject("Middleware", ns, name, spec)
}

func requestHeader(ns kube.Namespace, name, header, value string) *traefikObject[middlewareSpec] {
	set := &headers{CustomRequestHeaders: map[string]string{header: value}}
	return middleware(ns, name, middlewareSpec{Headers: set})
}

// traefikRef is how an annotation names one of these objects.
func traefikRef(ns kube.Namespace, name string) string {
	return ns.Name() + "-" + name + "@kubernetescrd"
}
