package apply

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/object"
)

// stamp returns obj as it is sent: in its namespace, patched, with dodo's labels on it
// and on what it makes, and with a hash of it all.
func (a Applier) stamp(obj *unstructured.Unstructured, mapping *meta.RESTMapping) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	obj.SetNamespace(a.Namespace.Place(obj.GetNamespace(), mapping))
	delete(obj.Object, "status")
	unstructured.RemoveNestedField(obj.Object, "metadata", "creationTimestamp")

	a.label(obj.Object)
	if path, hasPods := object.PodTemplatePath(obj.GetKind()); hasPods {
		template := object.MapAt(obj.Object, path...)
		a.patch(obj, template)
		a.label(template)
	}
	switch obj.GetKind() {
	case "StatefulSet":
		for _, template := range object.ClaimTemplates(obj) {
			a.label(template)
		}
	case "Secret":
		encodeStringData(obj.Object)
	}
	hash := object.Digest(object.JSON(obj.Object))
	object.MapAt(obj.Object, "metadata", "annotations")[kube.HashAnnotation] = hash
	return obj
}

func (a Applier) label(content map[string]any) {
	labels := object.MapAt(content, "metadata", "labels")
	labels[kube.EnvLabel] = a.Namespace.Label()
	if a.App != "" {
		labels[kube.AppLabel] = a.App
	}
}

// encodeStringData turns a Secret's stringData into data. If the API server did, nobody would own that.
func encodeStringData(secret map[string]any) {
	plain, ok := secret["stringData"].(map[string]any)
	if !ok {
		return
	}
	for key, value := range plain {
		if s, ok := value.(string); ok {
			object.MapAt(secret, "data")[key] = base64.StdEncoding.EncodeToString([]byte(s))
			delete(plain, key)
		}
	}
	if len(plain) == 0 {
		delete(secret, "stringData")
	}
}
