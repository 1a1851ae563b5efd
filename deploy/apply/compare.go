package apply

import (
	"fmt"
	"maps"
	"slices"

	"dodo/deploy/object"
)

// FieldChange is one field that is not as it should be. The values are JSON,
// and empty where the field is absent.
type FieldChange struct {
	Path string `json:"path"`
	Want string `json:"want,omitempty"`
	Have string `json:"have,omitempty"`
}

// bookkeeping changes without anybody's doing.
var bookkeeping = []string{"status", "metadata.managedFields", "metadata.resourceVersion", "metadata.generation"}

func compare(path string, want, have any) (changes []FieldChange) {
	wantMap, isMap := want.(map[string]any)
	haveMap, alsoMap := have.(map[string]any)
	wantList, isList := want.([]any)
	haveList, alsoList := have.([]any)
	switch {
	case slices.Contains(bookkeeping, path):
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
	case asJSON(want) != asJSON(have):
		changes = append(changes, FieldChange{path, asJSON(want), asJSON(have)})
	}
	return changes
}

func asJSON(v any) string {
	if v == nil {
		return ""
	}
	return string(object.JSON(v))
}
