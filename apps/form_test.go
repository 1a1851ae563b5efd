package apps

import (
	"fmt"
	"slices"
	"testing"
)

func chartWithInputs(t *testing.T) *Chart {
	return chartOf(t,
		"dodo.yaml", "websites: [{port: 80}]\nauth: optional\ngenerate: {key: ssh-key}",
		"values.yaml", "title: Wiki\ndb: {copies: 1}\nlabels: {a: b}",
		"values.schema.json", `{"required": ["title", "token", "key"], "properties": {
			"title": {"type": "string"}, "token": {"type": "string"}, "debug": {"type": "boolean"},
			"key": {"type": "string"}, "keyPublic": {"type": "string"}, "labels": {"type": "object"},
			"theme": {"enum": ["light", "dark"]}, "db": {"properties": {"copies": {"type": "integer"}}}}}`)
}

func TestOnlyAnInputWithNoOtherSourceIsRequired(t *testing.T) {
	var names, required []string
	for _, input := range chartWithInputs(t).ListInputs() {
		names = append(names, input.Name)
		if input.Required {
			required = append(required, input.Name)
		}
	}
	if got := fmt.Sprint(names, required); got != "[db.copies debug key labels theme title token] [token]" {
		t.Errorf("got %s", got)
	}
}

func TestAFormShowsAllButSecretsAndSetsWhatWasChanged(t *testing.T) {
	chart, file := chartWithInputs(t), fileOf(t, "values: {db: {copies: 3}}\nsecrets: {token: my-token}")
	before := FormOf(chart, file.Spec)
	var fields []string
	for _, f := range before.Fields {
		fields = append(fields, fmt.Sprintf("%s %s=%s %q", f.Kind, f.Name, f.Value, f.Choices))
	}
	want := []string{
		`number db.copies=3 []`,
		`flag debug=false ["false" "true"]`,
		`long labels={"a":"b"} []`,
		`choice theme= ["" "light" "dark"]`,
		`text title=Wiki []`,
	}
	if !slices.Equal(fields, want) || before.Network != Public || before.Auth != "optional" {
		t.Fatalf("got %q in %+v", fields, before)
	}
	if own, inherited := file.Value(chart, "db.copies"), file.Value(chart, "title"); own != "3" || inherited != "Wiki" {
		t.Errorf("the values are %q and %q", own, inherited)
	}

	after := before.Clone()
	after.Fields[0].Value, after.Fields[1].Value, after.Fields[4].Value = "", "true", ""
	if got := after.Assignments(before); !slices.Equal(got, []string{"db.copies=null", "debug=true", "title="}) {
		t.Errorf("got %q", got)
	}
}
