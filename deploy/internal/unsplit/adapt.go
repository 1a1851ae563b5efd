package unsplit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// adaptIngresses fits a chart's own Ingresses to the shared Traefik: they get
// its class and the environment's certificate, and each backend a twin Service
// whose name no other environment can share (see ownName). It returns the
// objects with those Services added.
func (a applier) adaptIngresses(list []*unstructured.Unstructured) []*unstructured.Unstructured {
	if a.space == System {
		return list
	}
	chart, adapted := previewOf(a.space, list), slices.Clone(list)
	for i, obj := range list {
		if obj.GetKind() != "Ingress" {
			continue
		}
		obj = obj.DeepCopy()
		adapted[i] = obj
		spec, annotations := mapAt(obj.Object, "spec"), mapAt(obj.Object, "metadata", "annotations")
		delete(annotations, "kubernetes.io/ingress.class")
		spec["ingressClassName"], annotations[routerAnnotation+"tls"] = a.ingress().Class, "true"
		if len(mapsIn(spec["tls"])) == 0 {
			spec["tls"] = []any{map[string]any{}}
		}
		for _, tls := range mapsIn(spec["tls"]) {
			if name, _ := tls["secretName"].(string); name == "" {
				tls["secretName"] = tlsSecret
			}
		}
		for _, rule := range mapsIn(spec["rules"]) {
			http, _ := rule["http"].(map[string]any)
			for _, path := range mapsIn(http["paths"]) {
				twin := a.redirect(chart, path)
				if twin != nil && !slices.ContainsFunc(adapted, func(o *unstructured.Unstructured) bool { return o.GetName() == twin.GetName() }) {
					adapted = append(adapted, twin)
				}
			}
		}
	}
	return adapted
}

// redirect points a path at the twin of its Service, and returns that. It
// leaves alone what it cannot follow, which the admission policy then refuses.
func (a applier) redirect(chart *Preview, path map[string]any) *unstructured.Unstructured {
	found, _, _ := unstructured.NestedFieldNoCopy(path, "backend", "service")
	service, _ := found.(map[string]any)
	name, _ := service["name"].(string)
	if name == "" {
		return nil
	}
	port := mapAt(service, "port")["number"]
	if port == nil {
		port = mapAt(service, "port")["name"]
	}
	backend, err := chart.Backend(name, fmt.Sprint(port), string(corev1.ProtocolTCP))
	if err != nil {
		return nil
	}
	if !a.tweaks.ServiceAnnotations {
		backend.Annotations = nil
	}
	twinName := strings.TrimPrefix(a.space.ownName(a.app, fmt.Sprint(name, ":", backend.Port)), ownPrefix)
	service["name"], service["port"] = twinName, map[string]any{"number": int64(backend.Port)}
	return objects(backend.service(a.space, twinName, backend.Port))[0]
}

// URLs are the addresses of the chart's own Ingresses.
func (p *Preview) URLs() (urls []string) {
	for _, obj := range p.objects {
		spec, _ := obj.Object["spec"].(map[string]any)
		for _, rule := range mapsIn(spec["rules"]) {
			host, _ := rule["host"].(string)
			http, _ := rule["http"].(map[string]any)
			for _, path := range mapsIn(http["paths"]) {
				prefix, _ := path["path"].(string)
				if url := "https://" + host + strings.TrimSuffix(prefix, "/"); obj.GetKind() == "Ingress" && !slices.Contains(urls, url) {
					urls = append(urls, url)
				}
			}
		}
	}
	return urls
}
