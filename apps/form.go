package apps

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// FieldKind says how a field is best filled in.
type FieldKind string

// The kinds of field. A flag is a choice of true and false.
const (
	TextField   FieldKind = "text"
	LongField   FieldKind = "long"
	NumberField FieldKind = "number"
	ChoiceField FieldKind = "choice"
	FlagField   FieldKind = "flag"
)

// Field is one input, with its value as --set would spell it.
type Field struct {
	Name, Description, Value string
	Kind                     FieldKind
	Choices                  []string
	Required                 bool
	// Notation is how a person writes it on a page.
	Notation Notation
	isText   bool
	// pattern is what a text must match, and example one that does.
	pattern, example string
}

// Form is an app's settings, for the portal and the dashboard, which show them all at once.
type Form struct {
	Source, Version, Description string
	Name                         string
	// Installed means that the form changes an app that exists.
	Installed bool
	// IsCompose means that the app is a compose file.
	IsCompose bool
	// Revision is the hash of the one that the form was filled from. A new app has one if it finds kept data.
	Revision string
	Fields   []Field
	// Network, Auth and Groups are as in the app's file. Auth is empty for an app with no website.
	Network, Auth string
	Groups        []string
	// CanExpose means that the app has no website, and may get one. Expose is the port for that.
	CanExpose bool
	Expose    string
}

// FormOf makes a chart's form, filled from an app's file or else with the defaults. It leaves out secrets.
func FormOf(c *Chart, spec Spec) Form {
	form := Form{
		Source:      spec.Source,
		Version:     c.Version,
		Description: c.Description,
		Network:     cmp.Or(spec.Network, Public),
		Groups:      spec.Groups,
		IsCompose:   c.Compose != nil,
	}
	if len(spec.WebsitesWith(c)) > 0 {
		form.Auth = cmp.Or(spec.Auth, c.Auth, AuthOff)
	} else {
		form.CanExpose = form.IsCompose || spec.Source == ImageChart
	}
	for _, in := range c.ListInputs() {
		path, err := ParseKey(in.Name)
		if err != nil || in.Generated || spec.Secrets[in.Name] != "" || strings.Contains(in.Name, "=") {
			continue
		}
		if in.Name == "image" && (spec.Build != nil || spec.Image != nil) {
			continue // dodo fills it in
		}
		example := spell(in.Default)
		if value := valueAt(map[string]any(spec.Values), path); value != nil {
			in.Default = value
		}
		field, schema := fieldOf(in), c.Inputs.at(path)
		field.Notation, field.pattern, field.example = schema.notation(), schema.Pattern, example
		form.Fields = append(form.Fields, field)
	}
	return form
}

func fieldOf(in Input) Field {
	f := Field{
		Name:        in.Name,
		Description: in.Description,
		Value:       spell(in.Default),
		Kind:        TextField,
		Required:    in.Required,
		isText:      strings.Contains(in.Type, "string"),
	}
	for _, choice := range in.Choices {
		f.Choices = append(f.Choices, spell(choice))
	}
	switch {
	case len(f.Choices) > 0:
		f.Kind = ChoiceField
		if !slices.Contains(f.Choices, f.Value) {
			f.Choices = slices.Insert(f.Choices, 0, f.Value)
		}
	case in.Type == "boolean":
		f.Kind, f.Value, f.Choices = FlagField, fmt.Sprint(in.Default == true), []string{"false", "true"}
	case in.Type == "integer" || in.Type == "number":
		f.Kind = NumberField
	case in.Type == "object" || in.Type == "array" || strings.ContainsAny(f.Value, "\n<") || len(f.Value) > 60:
		f.Kind = LongField
	}
	return f
}

func spell(value any) string {
	if s, ok := value.(string); ok || value == nil {
		return s
	}
	spelled, _ := json.Marshal(value) // it came from YAML, typed for JSON
	return string(spelled)
}

// Clone returns a form that can be filled in without changing f.
func (f Form) Clone() Form {
	f.Fields, f.Groups = slices.Clone(f.Fields), slices.Clone(f.Groups)
	return f
}

// Assignments returns KEY=VALUE for each field that differs from the form that it was cloned from.
func (f Form) Assignments(before Form) (list []string) {
	for i, field := range f.Fields {
		if field.Value == before.Fields[i].Value {
			continue
		}
		if field.Value == "" && !field.isText {
			field.Value = "null"
		}
		list = append(list, field.Name+"="+field.Value)
	}
	return list
}
