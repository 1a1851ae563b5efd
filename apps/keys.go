package apps

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

var (
	keyStep = regexp.MustCompile(`^((?:\\.|[^.\[\]\\])+)((?:\[\d{1,4}\])*)(\.|$)`)
	escaped = regexp.MustCompile(`\\(.)`)
	escaper = strings.NewReplacer(`\`, `\\`, ".", `\.`, "[", `\[`, "]", `\]`)
)

// ParseKey splits a key such as a.b[0].c into steps. A backslash escapes a dot.
func ParseKey(key string) (path []string, err error) {
	for rest := key; ; {
		m := keyStep.FindStringSubmatch(rest)
		if m == nil {
			return nil, errs.Invalid.Errorf("%q is not a valid key", text.Shorten(key, 60)).
				Hint(`write it like image.tag, hosts[0] or labels.a\.b`)
		}
		path = append(path, escaped.ReplaceAllString(m[1], "$1"))
		path = append(path, strings.Fields(strings.ReplaceAll(m[2], "]", "] "))...)
		if len(path) > yamldoc.MaxDepth {
			return nil, errs.Limit.Errorf("the key %q is nested deeper than the limit of %d levels",
				text.Shorten(key, 60), yamldoc.MaxDepth)
		}
		rest = rest[len(m[0]):]
		if m[3] == "" {
			return path, nil
		}
	}
}

// Put returns values with value at path. It may change values in place.
func Put(values any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	if i, isItem := yamldoc.Index(path[0]); isItem {
		list, _ := values.([]any)
		list = append(list, make([]any, max(0, i+1-len(list)))...)
		list[i] = Put(list[i], path[1:], value)
		return list
	}
	m, _ := values.(map[string]any)
	if m == nil {
		m = map[string]any{}
	}
	m[path[0]] = Put(m[path[0]], path[1:], value)
	return m
}

// With is Put for a path of keys, and leaves values as they are.
func With(values map[string]any, path []string, value any) map[string]any {
	changed := map[string]any{}
	maps.Copy(changed, values)
	if len(path) > 1 {
		below, _ := values[path[0]].(map[string]any)
		value = With(below, path[1:], value)
	}
	changed[path[0]] = value
	return changed
}

// Has reports whether values hold anything at path.
func Has(values any, path []string) bool { return valueAt(values, path) != nil }

func valueAt(values any, path []string) any {
	for _, step := range path {
		list, _ := values.([]any)
		m, _ := values.(map[string]any)
		if i, isItem := yamldoc.Index(step); isItem && i < len(list) {
			values = list[i]
		} else {
			values = m[step]
		}
	}
	return values
}

// Padding counts the empty items with which Put would fill lists up to those that path names.
func Padding(values any, path []string) (items int) {
	for _, step := range path {
		if i, isItem := yamldoc.Index(step); isItem {
			list, _ := values.([]any)
			items += max(0, i-len(list))
		}
		values = valueAt(values, []string{step})
	}
	return items
}

// KeysAt lists the keys of the mapping at path.
func KeysAt(values map[string]any, path []string) []string {
	mapping, _ := valueAt(values, path).(map[string]any)
	return slices.Sorted(maps.Keys(mapping))
}

// leafOf follows path through mappings. A leaf is any value, even null, but a mapping that has keys.
func leafOf(values map[string]any, path []string) (leaf any, ok bool) {
	for _, step := range path {
		leaf, ok = values[step]
		values, _ = leaf.(map[string]any)
	}
	return leaf, ok && len(values) == 0
}

// IsLeaf reports whether values have a leaf at path.
func IsLeaf(values map[string]any, path []string) bool {
	_, ok := leafOf(values, path)
	return ok
}

// Take removes the leaf at path, with the mappings that this empties, and returns it.
func Take(values map[string]any, path []string) any {
	leaf, ok := leafOf(values, path)
	if !ok {
		return nil
	}
	below, _ := values[path[0]].(map[string]any)
	Take(below, path[1:])
	if len(below) == 0 {
		delete(values, path[0])
	}
	return leaf
}

// SpellKey undoes ParseKey.
func SpellKey(path []string) (key string) {
	for _, step := range path {
		if _, isItem := yamldoc.Index(step); !isItem {
			step = "." + escaper.Replace(step)
		}
		key += step
	}
	return strings.TrimPrefix(key, ".")
}
