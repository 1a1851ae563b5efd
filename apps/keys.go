package apps

import (
	"fmt"
	"regexp"
	"strings"

	"dodo/store/text"
	"dodo/store/yamldoc"
)

var (
	keyStep = regexp.MustCompile(`^((?:\\.|[^.\[\]\\])+)((?:\[\d{1,4}\])*)(\.|$)`)
	escaped = regexp.MustCompile(`\\(.)`)
)

// ParseKey splits a key such as a.b[0].c into steps. A backslash escapes a dot.
func ParseKey(key string) (path []string, err error) {
	for rest := key; ; {
		m := keyStep.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf(`%q is not a valid key; write it like image.tag, hosts[0] or labels.a\.b`, text.Shorten(key, 60))
		}
		path = append(path, escaped.ReplaceAllString(m[1], "$1"))
		path = append(path, strings.Fields(strings.ReplaceAll(m[2], "]", "] "))...)
		if rest = rest[len(m[0]):]; m[3] == "" {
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

// SpellKey undoes ParseKey.
func SpellKey(path []string) (key string) {
	for _, step := range path {
		if _, isItem := yamldoc.Index(step); !isItem {
			step = "." + strings.NewReplacer(`\`, `\\`, ".", `\.`, "[", `\[`, "]", `\]`).Replace(step)
		}
		key += step
	}
	return strings.TrimPrefix(key, ".")
}
