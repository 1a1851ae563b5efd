package apply

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"dodo/deploy/kube"
)

// fieldsOf gathers the fields that some of an object's managers own.
func fieldsOf(obj *unstructured.Unstructured, chosen func(metav1.ManagedFieldsEntry) bool) *fieldpath.Set {
	all := fieldpath.NewSet()
	for _, entry := range obj.GetManagedFields() {
		if !chosen(entry) || entry.FieldsV1 == nil {
			continue
		}
		set := fieldpath.NewSet()
		if err := set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
			continue // what cannot be read is nobody's
		}
		all = all.Union(set)
	}
	return all
}

// yieldToControllers removes from want the fields that a controller has taken.
func yieldToControllers(want, live *unstructured.Unstructured) {
	taken := fieldsOf(live, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != kube.FieldManager && !kube.IsManualEntry(e)
	})
	for path := range taken.Leaves().Difference(fieldsOf(live, kube.IsOwnEntry)).All() {
		without(want.Object, path)
	}
}

// removeHandAdded removes from live what someone has added by hand, except to
// its metadata, where finalizers and people's notes are.
func removeHandAdded(live, want *unstructured.Unstructured) (removed bool) {
	byHand := fieldsOf(live, kube.IsManualEntry)
	byOthers := fieldsOf(live, func(e metav1.ManagedFieldsEntry) bool { return !kube.IsManualEntry(e) })
	for path := range byHand.Difference(byOthers).All() {
		if top := path[0].FieldName; top == nil || *top == "metadata" || *top == "status" {
			continue
		}
		if _, wanted := without(want.DeepCopy().Object, path); !wanted {
			_, found := without(live.Object, path)
			removed = removed || found
		}
	}
	return removed
}

// without returns node with what is at path removed, and whether that was there.
func without(node any, path fieldpath.Path) (_ any, found bool) {
	step := path[0]
	switch node := node.(type) {
	case map[string]any:
		if step.FieldName == nil {
			break
		}
		below, ok := node[*step.FieldName]
		if ok && len(path) > 1 {
			node[*step.FieldName], ok = without(below, path[1:])
		} else {
			delete(node, *step.FieldName)
		}
		return node, ok
	case []any:
		i := slices.IndexFunc(node, func(item any) bool { return isItem(item, step) })
		if i < 0 {
			break
		}
		if len(path) == 1 {
			return slices.Delete(node, i, i+1), true
		}
		node[i], found = without(node[i], path[1:])
	}
	return node, found
}

func isItem(item any, step fieldpath.PathElement) bool {
	if step.Value != nil {
		return value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, ok := item.(map[string]any)
	if !ok || step.Key == nil {
		return false
	}
	// A part of the key that is left out, such as a port's protocol, has its default.
	return !slices.ContainsFunc(*step.Key, func(part value.Field) bool {
		have, ok := fields[part.Name]
		return ok && !value.Equals(part.Value, value.NewValueInterface(have))
	})
}
