package apps

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"dodo/store/util/yamldoc"
)

// Schema is the part of a JSON schema that describes inputs to people.
type Schema struct {
	Type        typeList           `json:"type"`
	Description string             `json:"description"`
	Enum        []any              `json:"enum"`
	Pattern     string             `json:"pattern"`
	Required    []string           `json:"required"`
	Properties  map[string]*Schema `json:"properties"`
	Items       *Schema            `json:"items"`
	Others      *Schema            `json:"additionalProperties"`
}

type typeList []string

func (t *typeList) UnmarshalJSON(data []byte) error {
	var one string
	if err := json.Unmarshal(data, &one); err == nil {
		*t = typeList{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(t))
}

func (s *Schema) typeAt(path []string) typeList { return s.at(path).Type }

// at returns an empty schema for a value that has none.
func (s *Schema) at(path []string) *Schema {
	for _, step := range path {
		_, isItem := yamldoc.Index(step)
		switch {
		case isItem:
			s = s.Items
		case s.Properties[step] != nil:
			s = s.Properties[step]
		default:
			s = s.Others
		}
		if s == nil {
			return &Schema{}
		}
	}
	return s
}

// Input is one value that a user can set.
type Input struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Default  any    `json:"default"`
	Required bool   `json:"required"`
	// Generated means that dodo makes a secret for it.
	Generated   bool   `json:"generated"`
	Choices     []any  `json:"choices,omitempty"`
	Description string `json:"description"`
}

// defaultValues reads the chart's values.yaml. Rendering reports one that is broken.
func (c *Chart) defaultValues() map[string]any {
	var defaults yamldoc.Values
	if doc, err := yamldoc.Parse("values.yaml", c.defaults); err == nil {
		_ = doc.Decode(&defaults) // any mapping will do
	}
	return defaults
}

// ListInputs describes the chart's inputs, in order of name.
func (c *Chart) ListInputs() []Input {
	inputs := c.Inputs.list("", c.defaultValues())
	for i, input := range inputs {
		inputs[i].Generated = c.Generate[input.Name] != ""
		inputs[i].Required = input.Required && !inputs[i].Generated
	}
	// dodo fills these in itself.
	return slices.DeleteFunc(inputs, func(input Input) bool {
		return c.Generate[strings.TrimSuffix(input.Name, "Public")] != "" && !input.Generated
	})
}

func (s *Schema) list(prefix string, defaults map[string]any) []Input {
	inputs, required := []Input{}, map[string]bool{}
	for _, name := range s.Required {
		required[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		switch p := s.Properties[name]; {
		case p == nil:
		case len(p.Properties) > 0 || p.Properties != nil && p.Type == nil:
			below, _ := defaults[name].(map[string]any)
			inputs = append(inputs, p.list(prefix+name+".", below)...)
		default:
			inputs = append(inputs, Input{
				Name: prefix + name, Type: strings.Join(p.Type, "|"), Default: defaults[name], Choices: p.Enum,
				Required: required[name] && defaults[name] == nil, Description: p.Description,
			})
		}
	}
	return inputs
}
