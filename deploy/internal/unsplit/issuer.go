package unsplit

import (
	"bytes"
	"crypto/sha1"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	"dodo/store"
)

const (
	trustName       = ownPrefix + "trust"
	trustDir        = "/etc/dodo/trust"
	trustAnnotation = "dodo/ca"
)

// leadToIssuer makes a pod resolve its environment's issuer, and trust it beside
// what its image trusts. The CA rides in an annotation, so no object must come first.
func leadToIssuer(template map[string]any, issuer store.Issuer) {
	pod := mapAt(template, "spec")
	mapAt(template, "metadata", "annotations")[trustAnnotation] = issuer.CA
	appendTo(pod, "hostAliases", "ip", map[string]any{"ip": issuer.Address.String(), "hostnames": []any{issuer.Host}})
	var files []any
	for _, name := range []string{"ca.crt", openSSLName(issuer.CA)} {
		files = append(files, map[string]any{"path": name, "fieldRef": map[string]any{"apiVersion": "v1", "fieldPath": "metadata.annotations['" + trustAnnotation + "']"}})
	}
	appendTo(pod, "volumes", "name", map[string]any{"name": trustName, "downwardAPI": map[string]any{"items": files}})
	for _, container := range containersOf(pod) {
		appendTo(container, "volumeMounts", "mountPath", map[string]any{"name": trustName, "mountPath": trustDir, "readOnly": true})
		appendTo(container, "env", "name", map[string]any{"name": "SSL_CERT_DIR", "value": "/etc/ssl/certs:" + trustDir})
		appendTo(container, "env", "name", map[string]any{"name": "NODE_EXTRA_CA_CERTS", "value": trustDir + "/ca.crt"})
	}
}

// appendTo adds an item to a list, unless the chart has one with the same key.
func appendTo(parent map[string]any, list, key string, item map[string]any) {
	if !slices.ContainsFunc(mapsIn(parent[list]), func(other map[string]any) bool { return other[key] == item[key] }) {
		items, _ := parent[list].([]any)
		parent[list] = append(items, item)
	}
}

// openSSLName is the only file name under which OpenSSL looks for a CA in a
// folder: a hash of its subject, with each part in lower-case UTF-8.
func openSSLName(ca string) string {
	var canonical bytes.Buffer
	if block, _ := pem.Decode([]byte(ca)); block != nil {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			for _, part := range cert.Subject.Names {
				set, _ := asn1.MarshalWithParams([]subjectPart{{part.Type, strings.ToLower(fmt.Sprint(part.Value))}}, "set") // it was parsed from DER
				canonical.Write(set)
			}
		}
	}
	sum := sha1.Sum(canonical.Bytes())
	return fmt.Sprintf("%08x.0", binary.LittleEndian.Uint32(sum[:]))
}

type subjectPart struct {
	Type  asn1.ObjectIdentifier
	Value string `asn1:"utf8"`
}
