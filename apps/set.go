package apps

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"dodo/store/util/yamldoc"
)

// Setter types the text of each --set of one command, by a chart's schema and defaults.
type Setter struct {
	schema   *Schema
	defaults func() map[string]any
}

// Setter returns one for the chart.
func (c *Chart) Setter() Setter { return Setter{c.Inputs, sync.OnceValue(c.defaultValues)} }

var (
	// As under Helm, a list is {a,b}, and a backslash makes a comma or a brace part of an item.
	listForm   = regexp.MustCompile(`(?s)^\{((?:\\.|[^\\}])*)\}$`)
	listItem   = regexp.MustCompile(`(?s)((?:\\.|[^\\,])*),`)
	itemEscape = regexp.MustCompile(`\\([,{}])`)

	helmEscape       = regexp.MustCompile(`\\[,.={}\[\]]`)
	secondAssignment = regexp.MustCompile(`(^|[^\\]),[A-Za-z_][\w./\\\[\]-]*=`)
)

// Value returns what KEY=raw sets at path. Unlike with Helm, a comma never starts another assignment.
func (s Setter) Value(path []string, raw string) any {
	want := s.schema.typeAt(path)
	if slices.Equal(want, typeList{"string"}) || slices.Equal(want, typeList{"string", "null"}) && raw != "null" {
		return raw
	}
	if json.Valid([]byte(raw)) {
		return s.jsonValue(path, want, raw)
	}
	inner := listForm.FindStringSubmatch(raw)
	if inner == nil {
		return untyped(raw)
	}
	list := []any{}
	for _, item := range listItem.FindAllStringSubmatch(inner[1]+",", -1) {
		list = append(list, s.Value(append(slices.Clip(path), "[0]"), itemEscape.ReplaceAllString(item[1], "$1")))
	}
	return list
}

// jsonValue reads JSON as such only where the chart takes it: elsewhere it is as likely to be a file's text.
func (s Setter) jsonValue(path []string, want typeList, raw string) any {
	plain := untyped(raw)
	if _, isText := plain.(string); !isText {
		return plain
	}
	if len(want) == 0 {
		want = typeOf(valueAt(s.defaults(), path))
	}
	takesList, takesMapping := slices.Contains(want, "array"), slices.Contains(want, "object")
	switch {
	case raw == "{}" && takesList && !takesMapping:
		return []any{}
	case takesList, takesMapping, slices.Contains(want, "number"), len(want) == 0 && (raw == "{}" || raw == "[]"):
		return parseJSON(raw)
	}
	return raw
}

// parseJSON types JSON as a values file would. What a file could not hold stays text.
func parseJSON(raw string) any {
	doc, err := yamldoc.Parse("", []byte("v: "+raw))
	if err != nil {
		return raw
	}
	var values yamldoc.Values
	if err := doc.Decode(&values); err != nil {
		return raw
	}
	return values["v"]
}

// typeOf names the type of a default, where that says how to read a --set.
func typeOf(value any) typeList {
	switch value.(type) {
	case map[string]any:
		return typeList{"object"}
	case []any:
		return typeList{"array"}
	case string:
		return typeList{"string"}
	}
	return nil
}

// untyped reads text as helm --set does.
func untyped(raw string) any {
	if n, err := strconv.ParseInt(raw, 10, 64); err == nil && strconv.FormatInt(n, 10) == raw {
		return n
	}
	switch strings.ToLower(raw) {
	case "true":
		return true
	case "false":
		return false
	case "null":
		return nil
	}
	return raw
}

// Note says where the value that a --set has become may not be what a user of Helm meant. It never quotes the value.
func (s Setter) Note(path []string, value any) string {
	key := SpellKey(path)
	if mapping, ok := value.(map[string]any); ok && len(mapping) == 0 {
		if kept, _ := valueAt(s.defaults(), path).(map[string]any); len(kept) > 0 {
			return fmt.Sprintf("the chart's own keys under %s stay, as under Helm; --set %[1]s=null removes them", key)
		}
	}
	switch typed, _ := value.(string); {
	case json.Valid([]byte(typed)):
	case secondAssignment.MatchString(typed):
		return fmt.Sprintf("all after %s= is one value, though Helm would start another at its comma; "+
			"if you meant several, give each its own --set", key)
	case helmEscape.MatchString(typed):
		return fmt.Sprintf("the value of %s keeps its backslash, though Helm would drop it; "+
			"dodo needs none, as a comma is part of the value", key)
	case listForm.MatchString(typed):
		return fmt.Sprintf("the value of %s is text, braces and all, though Helm would make a list of it; "+
			"if you meant one, set %[1]s[0], %[1]s[1] and so on", key)
	}
	return ""
}

// Knows reports whether the chart has a default or a type for path.
func (s Setter) Knows(path []string) bool {
	return len(s.schema.typeAt(path)) > 0 || Has(s.defaults(), path)
}
