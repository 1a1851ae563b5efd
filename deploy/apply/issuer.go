package apply

import (
	"crypto/sha1"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
)

const (
	trustName       = kube.OwnPrefix + "trust"
	trustDir        = "/etc/dodo/trust"
	trustAnnotation = "dodo/ca"
)

// leadToIssuer makes a pod resolve its environment's issuer, and trust it beside
// what its image trusts. The CA rides in an annotation, so no object must come first.
func leadToIssuer(template map[string]any, issuer store.Issuer) {
	pod := object.MapAt(template, "spec")
	object.MapAt(template, "metadata", "annotations")[trustAnnotation] = issuer.CA
	appendTo(pod, "hostAliases", "ip", coreac.HostAlias().WithIP(issuer.Address.String()).WithHostnames(issuer.Host))
	ca := coreac.ObjectFieldSelector().WithAPIVersion("v1").
		WithFieldPath("metadata.annotations['" + trustAnnotation + "']")
	files := coreac.DownwardAPIVolumeSource()
	for _, name := range []string{"ca.crt", openSSLName(issuer.CA)} {
		files.WithItems(coreac.DownwardAPIVolumeFile().WithPath(name).WithFieldRef(ca))
	}
	appendTo(pod, "volumes", "name", coreac.Volume().WithName(trustName).WithDownwardAPI(files))
	mount := coreac.VolumeMount().WithName(trustName).WithMountPath(trustDir).WithReadOnly(true)
	forOpenSSL := coreac.EnvVar().WithName("SSL_CERT_DIR").WithValue("/etc/ssl/certs:" + trustDir)
	forNode := coreac.EnvVar().WithName("NODE_EXTRA_CA_CERTS").WithValue(trustDir + "/ca.crt")
	for _, container := range object.Containers(pod) {
		appendTo(container, "volumeMounts", "mountPath", mount)
		appendTo(container, "env", "name", forOpenSSL)
		appendTo(container, "env", "name", forNode)
	}
}

// appendTo adds an apply configuration to a list, unless the chart has an item with the same key.
func appendTo(parent map[string]any, list, key string, config any) {
	item := object.FromConfigs(config)[0].Object
	sameKey := func(other map[string]any) bool { return other[key] == item[key] }
	if !slices.ContainsFunc(object.MapsIn(parent[list]), sameKey) {
		items, _ := parent[list].([]any)
		parent[list] = append(items, item)
	}
}

// openSSLName is the only file name under which OpenSSL looks for a CA in a folder: a hash of its subject.
func openSSLName(ca string) string {
	sum := sha1.Sum(canonicalSubject(ca))
	return fmt.Sprintf("%08x.0", binary.LittleEndian.Uint32(sum[:]))
}

// canonicalSubject has each part of the subject in lower-case UTF-8.
func canonicalSubject(ca string) (subject []byte) {
	block, _ := pem.Decode([]byte(ca))
	if block == nil {
		return nil
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil
	}
	for _, name := range cert.Subject.Names {
		part := subjectPart{Type: name.Type, Value: strings.ToLower(fmt.Sprint(name.Value))}
		set, _ := asn1.MarshalWithParams([]subjectPart{part}, "set") // it was parsed from DER
		subject = append(subject, set...)
	}
	return subject
}

type subjectPart struct {
	Type  asn1.ObjectIdentifier
	Value string `asn1:"utf8"`
}
