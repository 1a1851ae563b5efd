package unsplit

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// handManagers are the tools with which people edit a cluster. Any other
// manager is taken for a controller, because a fight with one never ends.
var handManagers = regexp.MustCompile(`(?i)^(kubectl|helm$|k9s|oc$|(free|open)?lens|headlamp|rancher|dashboard|mozilla|node-fetch|curl|openapi-generator|python|go-http-client|unknown$)`)

func isOwn(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// isByHand leaves out kubectl rollout restart, as undoing that restarts again.
func isByHand(entry metav1.ManagedFieldsEntry) bool {
	return handManagers.MatchString(entry.Manager) && entry.Manager != "kubectl-rollout" && entry.Subresource != "status"
}

// fieldsOf gathers the fields that some of an object's managers own.
func fieldsOf(obj *unstructured.Unstructured, chosen func(metav1.ManagedFieldsEntry) bool) *fieldpath.Set {
	all := fieldpath.NewSet()
	for _, entry := range obj.GetManagedFields() {
		set := fieldpath.NewSet()
		if chosen(entry) && entry.FieldsV1 != nil && set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) == nil {
			all = all.Union(set)
		}
	}
	return all
}

// yieldToControllers removes from want the fields that a controller has taken.
func yieldToControllers(want, live *unstructured.Unstructured) {
	taken := fieldsOf(live, func(e metav1.ManagedFieldsEntry) bool { return e.Manager != fieldManager && !isByHand(e) })
	for path := range taken.Leaves().Difference(fieldsOf(live, isOwn)).All() {
		without(want.Object, path)
	}
}

// removeHandAdded removes from live what someone has added by hand, except to
// its metadata, where finalizers and people's notes are.
func removeHandAdded(live, want *unstructured.Unstructured) (removed bool) {
	byHand := fieldsOf(live, isByHand)
	for path := range byHand.Difference(fieldsOf(live, func(e metav1.ManagedFieldsEntry) bool { return !isByHand(e) })).All() {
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
		if i >= 0 && len(path) == 1 {
			return slices.Delete(node, i, i+1), true
		} else if i >= 0 {
			node[i], found = without(node[i], path[1:])
		}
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

// FieldChange is one field that is not as it should be. The values are JSON,
// and empty where the field is absent.
type FieldChange struct {
	Path string `json:"path"`
	Want string `json:"want,omitempty"`
	Have string `json:"have,omitempty"`
}

var bookkeeping = map[string]bool{"status": true, "metadata.managedFields": true, "metadata.resourceVersion": true, "metadata.generation": true}

func compare(path string, want, have any) (changes []FieldChange) {
	wantMap, isMap := want.(map[string]any)
	haveMap, alsoMap := have.(map[string]any)
	wantList, isList := want.([]any)
	haveList, alsoList := have.([]any)
	switch {
	case bookkeeping[path]:
	case (isMap || want == nil) && (alsoMap || have == nil):
		keys := slices.AppendSeq(slices.Collect(maps.Keys(wantMap)), maps.Keys(haveMap))
		slices.Sort(keys)
		if path != "" {
			path += "."
		}
		for _, key := range slices.Compact(keys) {
			changes = append(changes, compare(path+key, wantMap[key], haveMap[key])...)
		}
	case isList && alsoList && len(wantList) == len(haveList):
		for i := range wantList {
			changes = append(changes, compare(fmt.Sprintf("%s[%d]", path, i), wantList[i], haveList[i])...)
		}
	case spell(want) != spell(have):
		changes = append(changes, FieldChange{path, spell(want), spell(have)})
	}
	return changes
}

func spell(v any) string {
	if v == nil {
		return ""
	}
	return string(toJSON(v))
}
