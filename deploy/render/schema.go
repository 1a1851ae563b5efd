package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"helm.sh/helm/v3/pkg/chart"

	"dodo/store/util/text"
)

const maxBadValues = 10

// checkValues validates values against the schemas of a chart and its subcharts.
func checkValues(ch *chart.Chart, values map[string]any) error {
	// This one is dodo's, and no schema need allow for it.
	values = maps.Clone(values)
	delete(values, "dodo")
	bad, err := badValues(ch, values, nil)
	if err != nil || len(bad) == 0 {
		return err
	}
	slices.SortStableFunc(bad, func(a, b BadValue) int { return slices.Compare(a.Path, b.Path) })
	return &Error{Values: bad[:min(len(bad), maxBadValues)]}
}

func badValues(ch *chart.Chart, values map[string]any, at []string) (bad []BadValue, err error) {
	if len(ch.Schema) > 0 {
		compiler, schema, err := compile(ch.Schema)
		if err != nil {
			return nil, fmt.Errorf("values.schema.json of %s: %w", ch.Name(), err)
		}
		if refusal, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
			bad = explain(compiler, refusal, at)
		}
	}
	for _, sub := range ch.Dependencies() {
		subValues, _ := values[sub.Name()].(map[string]any)
		more, err := badValues(sub, subValues, append(slices.Clone(at), sub.Name()))
		if err != nil {
			return nil, err
		}
		bad = append(bad, more...)
	}
	return bad, nil
}

// elsewhere stands for any schema outside the chart. It allows every value.
type elsewhere struct{}

func (elsewhere) Load(string) (any, error) { return true, nil }

func compile(source []byte) (*jsonschema.Compiler, *jsonschema.Schema, error) {
	const url = "chart:///values.schema.json"
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, nil, err
	}
	dropOutsideReferences(doc)
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(elsewhere{})
	if err := compiler.AddResource(url, doc); err != nil {
		return nil, nil, err
	}
	schema, err := compiler.Compile(url)
	return compiler, schema, err
}

// dropOutsideReferences removes references that point into another document,
// as a pointer into what elsewhere returns would not compile.
func dropOutsideReferences(doc any) {
	switch doc := doc.(type) {
	case []any:
		for _, item := range doc {
			dropOutsideReferences(item)
		}
	case map[string]any:
		if ref, ok := doc["$ref"].(string); ok && strings.Index(ref, "#") > 0 {
			delete(doc, "$ref")
		}
		for _, item := range doc {
			dropOutsideReferences(item)
		}
	}
}

var typeNames = map[string]string{
	"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false",
	"object": "a mapping", "array": "a list", "null": "empty",
}

func explain(compiler *jsonschema.Compiler, e *jsonschema.ValidationError, at []string) (bad []BadValue) {
	add := func(cause string, below ...string) {
		bad = append(bad, BadValue{Path: slices.Concat(at, e.InstanceLocation, below), Cause: cause})
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Type:
		var want []string
		for _, name := range k.Want {
			want = append(want, typeNames[name])
		}
		cause := fmt.Sprintf("must be %s, not %s", strings.Join(want, " or "), typeNames[k.Got])
		if slices.Contains(k.Want, "string") && (k.Got == "number" || k.Got == "boolean") {
			cause += "; put it in quotes"
		}
		add(cause)
	case *kind.AdditionalProperties:
		var valid []string
		if schema, err := compiler.Compile(e.SchemaURL); err == nil {
			valid = slices.Sorted(maps.Keys(schema.Properties))
		}
		choices := text.Shorten(strings.Join(valid, ", "), 300)
		slices.Sort(k.Properties)
		for _, name := range k.Properties[:min(len(k.Properties), maxBadValues)] {
			add(fmt.Sprintf("is unknown%s; the values here are %s", text.Suggest(name, valid), choices), name)
		}
	case *kind.Required:
		for _, name := range k.Missing {
			add("is required", name)
		}
	case *kind.Enum:
		choices, _ := json.Marshal(k.Want) // they came from JSON
		add(fmt.Sprintf("must be one of %s", choices))
	case *kind.Minimum:
		add("must be at least " + k.Want.RatString())
	case *kind.Maximum:
		add("must be at most " + k.Want.RatString())
	case *kind.Pattern:
		add(describePattern(k.Want))
	case *kind.Format:
		add("must be a valid " + k.Want)
	case *kind.AnyOf, *kind.OneOf:
		add("fits none of the forms that the chart's schema allows")
	default:
		for _, cause := range e.Causes {
			bad = append(bad, explain(compiler, cause, at)...)
		}
		if len(e.Causes) == 0 {
			add("is refused by the chart's schema: " + k.LocalizedString(message.NewPrinter(language.English)))
		}
	}
	return bad
}

func withoutNulls(values map[string]any) map[string]any {
	left := map[string]any{}
	for key, value := range values {
		if below, isMapping := value.(map[string]any); isMapping {
			left[key] = withoutNulls(below)
		} else if value != nil {
			left[key] = value
		}
	}
	return left
}

func describePattern(pattern string) string {
	if strings.Contains(pattern, "Mi|Gi") {
		return "must be a size such as 512Mi or 2Gi"
	}
	return "must match " + pattern
}
