package ingress

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
)

// Adapter fits a chart's own Ingresses to the shared Traefik.
type Adapter struct {
	Class     string
	Namespace kube.Namespace
	App       string
	// ServiceAnnotations gives the stand-ins the Traefik annotations of their Services.
	ServiceAnnotations bool
}

// Adapt gives a tenant's Ingresses Traefik's class and the environment's certificate, and each
// backend a stand-in Service whose name no other environment can share (see kube.Namespace.OwnName).
// It returns the objects with those Services added.
func (a Adapter) Adapt(list []*unstructured.Unstructured) []*unstructured.Unstructured {
	if a.Namespace == kube.System {
		return list
	}
	chart, adapted := manifest.New(a.Namespace, list), slices.Clone(list)
	for i, obj := range list {
		if obj.GetKind() != "Ingress" {
			continue
		}
		adapted[i] = obj.DeepCopy()
		a.setClassAndTLS(adapted[i])
		for _, path := range paths(adapted[i]) {
			standIn := a.redirect(chart, path)
			sameName := func(other *unstructured.Unstructured) bool { return other.GetName() == standIn.GetName() }
			if standIn != nil && !slices.ContainsFunc(adapted, sameName) {
				adapted = append(adapted, standIn)
			}
		}
	}
	return adapted
}

func (a Adapter) setClassAndTLS(ingress *unstructured.Unstructured) {
	spec, annotations := object.MapAt(ingress.Object, "spec"), object.MapAt(ingress.Object, "metadata", "annotations")
	delete(annotations, "kubernetes.io/ingress.class")
	spec["ingressClassName"], annotations[routerAnnotation+"tls"] = a.Class, "true"
	if len(object.MapsIn(spec["tls"])) == 0 {
		spec["tls"] = []any{map[string]any{}}
	}
	for _, tls := range object.MapsIn(spec["tls"]) {
		if object.StringAt(tls, "secretName") == "" {
			tls["secretName"] = TLSSecret
		}
	}
}

// paths yields each path of an Ingress, after its host.
func paths(ingress *unstructured.Unstructured) iter.Seq2[string, map[string]any] {
	return func(yield func(string, map[string]any) bool) {
		spec, _ := ingress.Object["spec"].(map[string]any)
		for _, rule := range object.MapsIn(spec["rules"]) {
			http, _ := rule["http"].(map[string]any)
			for _, path := range object.MapsIn(http["paths"]) {
				if !yield(object.StringAt(rule, "host"), path) {
					return
				}
			}
		}
	}
}

// redirect points a path at the stand-in of its Service, and returns that. It
// leaves alone what it cannot follow, which the admission policy then refuses.
func (a Adapter) redirect(chart *manifest.Manifest, path map[string]any) *unstructured.Unstructured {
	name := object.StringAt(path, "backend", "service", "name")
	if name == "" {
		return nil
	}
	service := object.MapAt(path, "backend", "service")
	port := object.MapAt(service, "port")["number"]
	if port == nil {
		port = object.MapAt(service, "port")["name"]
	}
	backend, err := FindBackend(chart, name, fmt.Sprint(port), string(corev1.ProtocolTCP))
	if err != nil {
		return nil
	}
	if !a.ServiceAnnotations {
		backend.Annotations = nil
	}
	standIn := strings.TrimPrefix(a.Namespace.OwnName(a.App, fmt.Sprint(name, ":", backend.Port)), kube.OwnPrefix)
	service["name"], service["port"] = standIn, map[string]any{"number": int64(backend.Port)}
	return object.FromConfigs(backend.service(a.Namespace, standIn, backend.Port))[0]
}

// URLs are the addresses of a chart's own Ingresses.
func URLs(m *manifest.Manifest) (urls []string) {
	for _, obj := range m.All() {
		if obj.GetKind() != "Ingress" {
			continue
		}
		for host, path := range paths(obj) {
			url := "https://" + host + strings.TrimSuffix(object.StringAt(path, "path"), "/")
			if !slices.Contains(urls, url) {
				urls = append(urls, url)
			}
		}
	}
	return urls
}
