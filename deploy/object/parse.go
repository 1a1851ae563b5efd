package object

import (
	"errors"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Parse reads the objects of a stream of YAML documents.
func Parse(documents io.Reader) ([]*unstructured.Unstructured, error) {
	var list []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(documents)
	for {
		var raw runtime.RawExtension
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return list, nil
		}
		if err != nil {
			return nil, err
		}
		list, err = AppendDecoded(list, raw.Raw)
		if err != nil {
			return nil, err
		}
	}
}

// AppendDecoded adds an object, or the items of a List.
func AppendDecoded(list []*unstructured.Unstructured, data []byte) ([]*unstructured.Unstructured, error) {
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
