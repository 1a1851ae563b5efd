// Package deploytest has the manifests and assertions that the tests of deploy's packages share.
package deploytest

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
)

// Home is the namespace of every Manifest.
var Home = kube.Namespace{Env: "home", ID: "id1"}

// Manifest parses YAML documents.
func Manifest(t *testing.T, documents ...string) *manifest.Manifest {
	t.Helper()
	list, err := object.Parse(strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	return manifest.New(Home, list)
}

// Object parses one YAML document.
func Object(t *testing.T, document string) *unstructured.Unstructured {
	t.Helper()
	return Manifest(t, document).All()[0]
}

// WantRefusal checks that err names a cause or, with no cause, that it is nil.
func WantRefusal(t *testing.T, input string, err error, cause string) {
	t.Helper()
	if cause == "" && err != nil || cause != "" && (err == nil || !strings.Contains(err.Error(), cause)) {
		t.Errorf("%s\ngot:  %v\nwant: %q", input, err, cause)
	}
}

// Service is named web, and has the port http.
func Service(annotations string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {%s}},
		spec: {selector: {a: b}, ports: [{name: http, port: 80}]}}`, annotations)
}

// Ingress leads a host to the port http of a Service.
func Ingress(host, service, annotations string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, annotations: {%s}},
		spec: {rules: [{host: %q, http: {paths: [{path: /, backend: {service: {name: %s, port: {name: http}}}}]}}]}}`,
		annotations, host, service)
}

// StatefulSet is named db, and has the claim template data.
func StatefulSet(replicas int, container, claim string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: %d,
		template: {spec: {containers: [{%s}]}}, volumeClaimTemplates: [{metadata: {name: data}, spec: {%s}}]}}`,
		replicas, container, claim)
}

// Requesting is the spec of a claim.
func Requesting(size string) string { return "resources: {requests: {storage: " + size + "}}" }
