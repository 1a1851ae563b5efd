// Package object reads, names and edits Kubernetes objects of any kind, in their unstructured form.
// It never talks to a cluster.
package object

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"dodo/store"
)

// Identify returns the name under which dodo records an object.
func Identify(obj *unstructured.Unstructured) store.Object {
	return store.Object{
		APIVersion: obj.GetAPIVersion(),
		Kind:       obj.GetKind(),
		Namespace:  obj.GetNamespace(),
		Name:       obj.GetName(),
	}
}

// KindOf returns a recorded object's group, version and kind.
func KindOf(o store.Object) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
}

// Find returns the index of the same object in list, whatever its version, or -1.
func Find(list []store.Object, o store.Object) int {
	return slices.IndexFunc(list, func(other store.Object) bool {
		sameName := other.Name == o.Name && other.Namespace == o.Namespace
		return sameName && KindOf(other).GroupKind() == KindOf(o).GroupKind()
	})
}

// FromConfigs converts apply configurations, which hold only the fields that are set.
func FromConfigs(configs ...any) (list []*unstructured.Unstructured) {
	for _, config := range configs {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(config)
		if err != nil {
			panic(fmt.Sprintf("convert %T: %v", config, err))
		}
		list = append(list, &unstructured.Unstructured{Object: content})
	}
	return list
}

// As converts an object's content, or a part of it, to a type of the Kubernetes API.
func As[T any](content map[string]any) (*T, error) {
	typed := new(T)
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed)
	return typed, err
}

// JSON encodes a value that came from JSON.
func JSON(v any) []byte {
	data, _ := json.Marshal(v) // what was decoded can be encoded
	return data
}

// Digest is a short hash, for names and annotations.
func Digest(parts ...[]byte) string {
	h := sha256.New()
	for _, part := range parts {
		h.Write(part)
	}
	return hex.EncodeToString(h.Sum(nil)[:10])
}
