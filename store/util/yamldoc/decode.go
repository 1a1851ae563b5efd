package yamldoc

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"dodo/store/util/text"
)

// Decode fills the struct or Values that out points to. It refuses unknown
// keys and values of the wrong type.
func (d *Doc) Decode(out any) error {
	if err := d.checkType(d.root(), reflect.TypeOf(out).Elem(), "the file"); err != nil {
		return err
	}
	if err := d.root().Decode(out); err != nil {
		return d.errorAt(0, "%v", err)
	}
	return nil
}

func (d *Doc) checkType(n *yaml.Node, t reflect.Type, name string) error {
	n = resolve(n)
	if n.Tag == "!!null" {
		return nil
	}
	switch t.Kind() {
	case reflect.Interface:
		return nil
	case reflect.Pointer:
		return d.checkType(n, t.Elem(), name)
	case reflect.Struct, reflect.Map:
		if n.Kind != yaml.MappingNode {
			return d.errorAt(n.Line, "%s must hold indented lines of the form `key: value`", name)
		}
		if t != reflect.TypeFor[Values]() && countKeys(n) > maxKeys {
			return d.errorAt(n.Line, "%s has more than the limit of %d keys", name, maxKeys)
		}
		return d.checkKeys(n, t)
	case reflect.Slice:
		if n.Kind != yaml.SequenceNode {
			return d.errorAt(n.Line, "%s must be a list, each item starting with `- `", name)
		}
		for _, item := range n.Content {
			if err := d.checkType(item, t.Elem(), "an item of "+name); err != nil {
				return err
			}
		}
		return nil
	}
	if n.Kind != yaml.ScalarNode || !fits(n, t) {
		want := map[reflect.Kind]string{reflect.String: "text", reflect.Bool: "true or false"}[t.Kind()]
		return d.errorAt(n.Line, "%s must be %s", name, cmp.Or(want, "a whole number"))
	}
	return nil
}

func fits(n *yaml.Node, t reflect.Type) bool { return n.Decode(reflect.New(t).Interface()) == nil }

// maxKeys is for mappings that the library decodes, as it compares each key with every other. It is as many as
// a commit can have files, so an app can still name every secret.
const maxKeys = 20000

// countKeys counts those of a mapping, and those that its merge keys bring.
func countKeys(n *yaml.Node) (keys int) {
	n = resolve(n)
	for i, item := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode, i%2 == 1 && n.Content[i-1].Tag == "!!merge":
			keys += countKeys(item)
		case i%2 == 0:
			keys++
		}
	}
	return keys
}

func (d *Doc) checkKeys(n *yaml.Node, t reflect.Type) error {
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		field, valid := fieldType(t, key.Value)
		if key.Tag == "!!merge" {
			continue
		}
		if field == nil {
			return d.errorAt(key.Line, "unknown key %q%s", key.Value, text.Suggest(key.Value, valid)).
				hint("the keys here are %s", strings.Join(valid, ", "))
		}
		if err := d.checkType(n.Content[i+1], field, key.Value); err != nil {
			return err
		}
	}
	return nil
}

func fieldType(t reflect.Type, key string) (found reflect.Type, valid []string) {
	if t.Kind() == reflect.Map {
		return t.Elem(), nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "" || name == "-" {
			continue
		}
		valid = append(valid, name)
		if name == key {
			found = field.Type
		}
	}
	return found, valid
}

// Values are a chart's values, typed as Helm would type them.
type Values map[string]any

// UnmarshalYAML implements yaml.Unmarshaler.
func (v *Values) UnmarshalYAML(n *yaml.Node) error {
	*v, _ = helmValue(n).(map[string]any)
	return nil
}

// Integer is a number that is written as `!!int 80`, to tell it from a plain one.
type Integer int64

// MarshalYAML implements yaml.Marshaler.
func (i Integer) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.TaggedStyle, Tag: "!!int", Value: fmt.Sprint(int64(i))}, nil
}

// Float is a whole number that is written as `!!float 80`.
type Float int64

// MarshalYAML implements yaml.Marshaler.
func (f Float) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.TaggedStyle, Tag: "!!float", Value: fmt.Sprint(int64(f))}, nil
}

// MarshalJSON writes a point, so that the number is read back as a float64.
func (f Float) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, "%d.0", int64(f)), nil }

// oldBooleans are those of YAML 1.1, which Helm reads.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func helmValue(n *yaml.Node) any { return valueOf(n, helmScalar) }

// Plain returns the file's content as YAML 1.2 has it, where yes and no are text. So is a number that would not be
// printed as it is written, such as 1.10 or 007.
func (d *Doc) Plain() map[string]any {
	top, _ := valueOf(d.root(), plainScalar).(map[string]any)
	return top
}

func plainScalar(n *yaml.Node) any {
	var v any
	if err := n.Decode(&v); err != nil {
		return n.Value
	}
	switch v.(type) {
	case nil, bool:
		return v
	case int, float64:
		if fmt.Sprint(v) == n.Value {
			return v
		}
	}
	return n.Value
}

func valueOf(n *yaml.Node, scalar func(*yaml.Node) any) any {
	n = resolve(n)
	switch n.Kind {
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = valueOf(item, scalar)
		}
		return list
	case yaml.MappingNode:
		m := map[string]any{}
		for i := 0; i < len(n.Content); i += 2 {
			if key, value := n.Content[i], valueOf(n.Content[i+1], scalar); key.Tag == "!!merge" {
				fillIn(m, value)
			} else {
				m[key.Value] = value
			}
		}
		return m
	}
	return scalar(n)
}

func helmScalar(n *yaml.Node) any {
	if b, ok := oldBooleans[n.Value]; ok && n.Style == 0 {
		return b
	}
	if n.Tag == "!!timestamp" {
		return n.Value
	}
	var v any
	if err := n.Decode(&v); err != nil {
		return n.Value
	}
	if f, ok := v.(float64); ok && (math.IsInf(f, 0) || math.IsNaN(f)) {
		return n.Value
	}
	if i, ok := v.(int); ok && n.Style&yaml.TaggedStyle != 0 {
		return Integer(i)
	}
	if f, ok := v.(float64); ok && n.Style&yaml.TaggedStyle != 0 && f == float64(int32(f)) {
		return Float(f)
	}
	return v
}

// fillIn gives m the keys that it lacks from a mapping, or from a list of them.
func fillIn(m map[string]any, from any) {
	switch from := from.(type) {
	case []any:
		for _, item := range from {
			fillIn(m, item)
		}
	case map[string]any:
		for key, value := range from {
			if _, ok := m[key]; !ok {
				m[key] = value
			}
		}
	}
}

// Text returns the text of a top-level value, as it is written.
func (d *Doc) Text(key string) string {
	if _, value := child(d.root(), key); value != nil {
		return resolve(value).Value
	}
	return ""
}

// Mapping returns a value of Plain as one, or nil.
func Mapping(value any) map[string]any {
	m, _ := value.(map[string]any)
	return m
}

// List returns a value of Plain as one. A single value is a list of one.
func List(value any) []any {
	if items, isList := value.([]any); isList || value == nil {
		return items
	}
	return []any{value}
}
