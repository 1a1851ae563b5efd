package unsplit

import (
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"dodo/deploy/render"
)

// parse returns the objects that a release's manifest puts in the cluster.
func (a applier) parse(manifest io.Reader) ([]*unstructured.Unstructured, error) {
	list, err := parseManifest(manifest)
	return a.adaptIngresses(list), err
}

func parseManifest(manifest io.Reader) (list []*unstructured.Unstructured, err error) {
	for decoder := yaml.NewYAMLToJSONDecoder(manifest); ; {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return list, nil
		} else if err != nil {
			return nil, err
		}
		if list, err = appendDecoded(list, raw.Raw); err != nil {
			return nil, err
		}
	}
}

// appendDecoded adds an object, or the items of a List.
func appendDecoded(list []*unstructured.Unstructured, data []byte) ([]*unstructured.Unstructured, error) {
	if len(data) == 0 {
		return list, nil
	}
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, data)
	switch decoded := decoded.(type) {
	case *unstructured.Unstructured:
		list = append(list, decoded)
	case *unstructured.UnstructuredList:
		for i := range decoded.Items {
			list = append(list, &decoded.Items[i])
		}
	}
	return list, err
}

func decodeAll(rendered []render.Object) (list []*unstructured.Unstructured, err error) {
	for _, o := range rendered {
		if list, err = appendDecoded(list, o.JSON); err != nil {
			return nil, fmt.Errorf("%s: %w", o.Template, err)
		}
	}
	return list, nil
}
