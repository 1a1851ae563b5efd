package object

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// MapAt returns the mapping at path, and makes it if there is none.
func MapAt(m map[string]any, path ...string) map[string]any {
	for _, key := range path {
		next, ok := m[key].(map[string]any)
		if !ok {
			next = map[string]any{}
			m[key] = next
		}
		m = next
	}
	return m
}

// MapsIn returns the mappings in a list.
func MapsIn(list any) (maps []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if m, ok := item.(map[string]any); ok {
			maps = append(maps, m)
		}
	}
	return maps
}

// StringAt returns the string at path, or "".
func StringAt(m map[string]any, path ...string) string {
	s, _, _ := unstructured.NestedString(m, path...)
	return s
}

// AmountAt reads a quantity, or returns 0.
func AmountAt(m map[string]any, path ...string) float64 {
	value, _, _ := unstructured.NestedFieldNoCopy(m, path...)
	quantity, _ := resource.ParseQuantity(fmt.Sprint(value))
	return quantity.AsApproximateFloat64()
}

// FormatBytes writes an amount as a chart would: 2Gi, or 2G.
func FormatBytes(n float64) string {
	bytes, format := int64(min(n, 1<<62)), resource.BinarySI
	if bytes%(1<<20) != 0 {
		format = resource.DecimalSI
	}
	return resource.NewQuantity(bytes, format).String()
}
